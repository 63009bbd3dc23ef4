"""Gradient descent for one network. It runs in short pieces, between which a caller may stop."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cascade import _cpu
from cascade.backends.cpu.backend import select_instruction_set
from cascade.model.networks import Layer
from cascade.training.networks.poses import Poses
from cascade.training.networks.recipe import Design
from cascade.training.networks.sheets import Sheet
from cascade.training.networks.weights import Weights, rounded, untrained, with_classes

STEPS_AT_ONCE = 10  # about a tenth of a second on one thread
WARM_UP, HOLD = 20, 0.4  # the rates rise for these steps, and fall after this share of all
NO_CANDIDATES = np.empty((0, 5), np.float32)


class Descent:
    """Learns from the sheets, and from `candidates`: rows of a sheet's number and four edges.

    It starts from a copy of the `earlier` weights, if there are any. Those may know fewer classes.
    """

    def __init__(
        self,
        design: Design,
        sheets: Sequence[Sheet],
        poses: Poses,
        n_steps: int,
        random: np.random.Generator,
        candidates: NDArray[np.float32] = NO_CANDIDATES,
        earlier: Weights | None = None,
    ) -> None:
        select_instruction_set()
        self.channels = channels = sheets[0].levels[0].shape[2]
        self.design, self.n_steps, self.n_done = design, n_steps, 0
        self._n_classes = 0 if design.is_dense else len(poses.keeping_class)
        start = earlier or untrained(design.shapes, channels, design.first_odds, random)
        self.weights = with_classes(start, self._n_classes)
        self._seed = int(random.integers(1 << 48))
        self._native = _cpu.Trainer(
            self.weights, design.side, channels, design.is_dense, design.batch
        )
        allowed = poses.allowed if design.is_dense else poses.for_naming
        recipe = np.array(design.recipe, np.float32)
        self._native.show(sheets, candidates, recipe, allowed, poses.keeping_class)

    @property
    def is_done(self) -> bool:
        return self.n_done == self.n_steps

    def go_on(self, threads: int) -> None:
        """Takes the next few steps. The threads do not change the result."""
        steps = np.arange(self.n_done, min(self.n_done + STEPS_AT_ONCE, self.n_steps))
        shares = np.minimum((steps + 1) / WARM_UP, (1 - steps / self.n_steps) / (1 - HOLD)).clip(
            0, 1
        )
        rates = np.outer(shares, (self.design.muon_rate, self.design.adam_rate))
        self._native.learn(rates.astype(np.float32), self._seed + self.n_done, threads)
        self.n_done += len(steps)

    def layers(self, say: float = 1) -> tuple[Layer, ...]:
        return rounded(self.weights, self._n_classes, say)
