"""The trainer's integer passes against torch's floats, and what its steps depend on."""

import numpy as np
import pytest
from random_networks import convolved

from cascade import _cpu
from cascade.training.networks.descent import Descent
from cascade.training.networks.poses import Poses
from cascade.training.networks.recipe import PROPOSER, REFINER
from cascade.training.networks.sheets import Sheet
from cascade.training.networks.weights import ACTIVATION_UNIT, rounded, untrained, with_classes

BATCH = 16


def torch_pass(torch, weights, patches, is_dense):
    """The outputs and the leaves. Rounding has the gradient of 1, as in the trainer."""

    def round_through(values):
        return values + (values.round() - values).detach()

    values, leaves = torch.from_numpy(patches).double().permute(0, 3, 1, 2), []
    for kernel, stride, *arrays in weights:
        filters, norms = (torch.from_numpy(each).double().requires_grad_() for each in arrays)
        leaves.append((filters, norms))
        steps = filters.detach().abs().amax(0).clamp(min=0.1) / 127
        whole = round_through(filters / steps).reshape(kernel, kernel, values.shape[1], -1)
        padding = ((kernel - 1) // 2, kernel // 2) * 2 if is_dense else (0,) * 4
        padded = torch.nn.functional.pad(values, padding)
        sums = torch.nn.functional.conv2d(padded, whole.permute(3, 2, 0, 1), stride=stride)
        if len(leaves) == len(weights):
            return sums.permute(0, 2, 3, 1) * steps / ACTIVATION_UNIT + norms[1], leaves
        normal = torch.nn.functional.batch_norm(sums, None, None, *norms[:2], training=True, eps=1)
        values = round_through((ACTIVATION_UNIT * normal).clamp(0, 127))
    raise AssertionError


# An activation that rounds the other way changes all that follows it, and in a deep network flips
# some ReLUs. So each pair of layers is tested alone, where the gradients must agree closely.
@pytest.mark.parametrize(
    ("design", "channels", "shapes", "side"),
    [
        (PROPOSER, 3, PROPOSER.shapes[:2], 16),
        (PROPOSER, 1, PROPOSER.shapes[2:4], 38),
        (PROPOSER, 3, ((3, 1, 16), (2, 2, 48)), 6),
        (REFINER, 3, REFINER.shapes[:2], 18),
        (REFINER, 1, REFINER.shapes[-2:], 6),
    ],
)
def test_gradients_are_those_of_torch(backend, design, channels, shapes, side):
    torch = pytest.importorskip("torch")
    random = np.random.default_rng(0)
    weights = with_classes(untrained(shapes, channels, -1, random), 14)
    for layer in weights:
        layer.filters[:] += random.normal(0, 0.02, layer.filters.shape)
        layer.norms[:2] += random.normal(0, 0.4, layer.norms[:2].shape)
    patches = random.integers(0, 128, (BATCH, side, side, channels), np.uint8)
    expected, leaves = torch_pass(torch, weights, patches, design.is_dense)
    outputs = random.normal(size=expected.shape).astype(np.float32)
    expected.backward(torch.from_numpy(outputs).double())

    trainer = _cpu.Trainer(weights, side, channels, design.is_dense, BATCH)
    gradients = trainer.gradients(patches, outputs, 2)

    def error(ours, theirs):
        return np.linalg.norm(ours - theirs.detach().numpy()) / np.linalg.norm(ours)

    assert error(outputs, expected) < 0.002
    for ours, (filters, norms) in zip(gradients, leaves, strict=True):
        assert error(ours[:-2], filters.grad) < 0.01
        assert error(ours[-2:], norms.grad[:2]) < 0.01


def test_the_stored_layers_give_the_outputs_of_training():
    random = np.random.default_rng(1)
    weights = with_classes(untrained(REFINER.shapes, 3, 0.5, random), 2)
    weights[0].norms[0, ::2] *= -1
    weights[-1].filters[:] = random.normal(0, 0.2, weights[-1].filters.shape)
    patches = random.integers(0, 128, (BATCH, REFINER.side, REFINER.side, 3), np.uint8)
    outputs = np.zeros((BATCH, 1, 1, 16), np.float32)
    _cpu.Trainer(weights, REFINER.side, 3, False, BATCH).gradients(patches, outputs, 1)
    units = [np.log(2), 4, 4, 4, 4, np.log(2), np.log(2)]
    for values, expected in zip(patches, outputs, strict=True):
        for layer in rounded(weights, 2):
            scaled = convolved(layer, values)
            values = np.clip(scaled >> 22, 0, 127)
        np.testing.assert_allclose(scaled.ravel() / 2**32 * units, expected.ravel()[:7], atol=0.12)


def sheets(n_classes=2):
    random = np.random.default_rng(2)
    pixels = random.integers(0, 120, (90, 120, 3), np.uint8)
    edges = np.array([[10, 20, 40, 50], [70, 30, 110, 70], [0, 70, 30, 90]], np.float32)
    pixels[20:50, 10:40, 0] = pixels[30:70, 70:110, 2] = 250
    labels = np.array([0, n_classes - 1, -2], np.int32)
    return [Sheet([pixels, pixels[::2, ::2].copy()], edges, labels, 25, 60)]


def descend(design, threads, n_steps=12, n_classes=2, earlier=None):
    design = design._replace(batch=BATCH, recipe=design.recipe._replace(paste=0.5))
    poses, random = Poses(list(range(8)), [255] * n_classes), np.random.default_rng(3)
    descent = Descent(design, sheets(n_classes), poses, n_steps, random, earlier=earlier)
    while not descent.is_done:
        descent.go_on(threads)
    return descent


@pytest.mark.parametrize("design", [PROPOSER, REFINER], ids=lambda design: design.name)
def test_a_seed_gives_the_same_bits_on_any_threads_and_instruction_set(design, monkeypatch):
    results = set()
    for threads, name in enumerate([*_cpu.instruction_sets(), "baseline"], 1):
        monkeypatch.setenv("CASCADE_ISA", name)
        weights = descend(design, threads).weights
        results.add(b"".join(layer.filters.tobytes() + layer.norms.tobytes() for layer in weights))
    assert len(results) == 1


def test_it_goes_on_from_earlier_weights_with_more_classes():
    first = descend(REFINER, 1)
    kept = first.layers()
    idle = descend(REFINER, 1, 0, 20, first.weights).layers()
    assert idle[:-1] == kept[:-1] and len(idle[-1].biases) == 25
    assert idle[-1].weights.startswith(kept[-1].weights)
    further = descend(REFINER, 1, 12, 20, first.weights)
    assert further.weights[-1].norms[1, 24] > further.weights[-1].norms[1, 23]
    assert first.layers() == kept
