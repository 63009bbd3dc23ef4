"""Times a step of each network's training on one thread, beside torch's for the same batch.

    python benchmarks/steps.py

Ours includes drawing the examples, the loss and Muon. torch's is only the two passes and its fused
AdamW, on a batch that is ready.
"""

import numpy as np
import torch
from processes import in_turns

from cascade import _cpu
from cascade.training.networks.descent import STEPS_AT_ONCE, Descent
from cascade.training.networks.poses import Poses
from cascade.training.networks.recipe import PROPOSER, REFINER, Design
from cascade.training.networks.sheets import Sheet

ROUNDS = 15


def _multiplications(design: Design) -> int:
    """Of a step: the forward pass, the filters' gradients, and all inputs' but the picture's."""
    total, side, inputs = 0, design.side, 3
    for number, (kernel, stride, outputs) in enumerate((*design.shapes, (1, 1, 5))):
        side = side // stride if design.is_dense else (side - kernel) // stride + 1
        total += (3 if number else 2) * side * side * kernel * kernel * inputs * outputs
        inputs = outputs
    return total * design.batch


def _torch_steps(design: Design):
    layers, inputs = [], 3
    for kernel, stride, outputs in design.shapes:
        padding = (kernel - 1) // 2 * design.is_dense
        convolution = torch.nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
        layers += [convolution, torch.nn.BatchNorm2d(outputs), torch.nn.ReLU(inplace=True)]
        inputs = outputs
    network = torch.nn.Sequential(*layers, torch.nn.Conv2d(inputs, 5, 1))
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    batch = torch.rand(design.batch, design.side, design.side, 3).permute(0, 3, 1, 2)

    def steps() -> None:
        for _ in range(STEPS_AT_ONCE):
            optimiser.zero_grad()
            network(batch).square().mean().backward()
            optimiser.step()

    return steps


def main() -> None:
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    edges, labels = np.array([[200, 150, 270, 230]], np.float32), np.array([-1], np.int32)
    pictures = random.integers(0, 256, (100, 480, 640, 3), np.uint8)
    sheets = [Sheet([each, each[::2, ::2].copy()], edges, labels, 40, 120) for each in pictures]
    print(f"Instruction set: {_cpu.instruction_set()}\n")
    print("| Network | ms a step | torch's | Times as fast | Billion multiplications a second |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for design in PROPOSER, REFINER:
        descent = Descent(design, sheets, Poses([0, 1], []), ROUNDS * STEPS_AT_ONCE, random)
        times = in_turns(lambda: descent.go_on(1), _torch_steps(design), rounds=ROUNDS)  # noqa: B023
        ours, theirs = (seconds / STEPS_AT_ONCE for seconds in times)
        rate = _multiplications(design) / ours / 1e9
        figures = f"{1e3 * ours:.1f} | {1e3 * theirs:.1f} | {theirs / ours:.1f} | {rate:.0f}"
        print(f"| {design.name} | {figures} |")


if __name__ == "__main__":
    main()
