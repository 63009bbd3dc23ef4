"""A stage's samples on the CPU."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from cascade import _cpu
from cascade.backends.flat import flatten_rules, round_of
from cascade.backends.protocol import SPILL_SLOT, BoostRules, Candidates, Counts, Pixels, Round
from cascade.model.features import FeatureRows, FeatureSpace

_CACHE_LINE = 64


class Slots:
    """Memory that stage after stage uses, since fresh pages cost as much as filling them."""

    def __init__(self) -> None:
        self._memory: dict[object, Pixels] = {}

    def take(self, slot: object, size: int) -> Pixels:
        if len(self._memory.get(slot, ())) < size:
            self._memory.pop(slot, None)
            memory = np.empty(size + _CACHE_LINE, np.uint8)
            self._memory[slot] = memory[-memory.ctypes.data % _CACHE_LINE :]
        return self._memory[slot][:size]


class CpuBooster:
    def __init__(
        self,
        patches: Pixels,
        counts: Counts,
        scores: NDArray[np.float64],
        space: FeatureSpace,
        rules: BoostRules,
        slots: Slots,
        threads: int,
    ) -> None:
        self._kind, self._slots = space.kind, slots
        self._n_fitted = counts.positives + counts.negatives
        kind, allocate = (space.kind == "haar", space.tilted), partial(slots.take, "integrals")
        self.native = _cpu.Booster(
            patches, counts, scores, *kind, flatten_rules(rules), allocate, threads
        )

    def memory_of(self, slot: int, n_rows: int) -> tuple[Pixels, NDArray[np.int32]]:
        """A block's codes, and its kept histograms."""
        # An odd number of lines per row keeps rows that are read together in different cache sets.
        stride = (math.ceil(self._n_fitted / _CACHE_LINE) | 1) * _CACHE_LINE
        kept_bytes = 4 * _cpu.kept_sum_words(self._kind == "haar")
        memory = self._slots.take(slot, n_rows * (stride + kept_bytes))
        codes, sums = memory[: n_rows * stride], memory[n_rows * stride :].view(np.int32)
        return codes.reshape(n_rows, -1), sums.reshape(n_rows, -1)

    def fill(self, features: FeatureRows, slot: int) -> _cpu.Block:
        codes, sums = self.memory_of(slot, len(features))
        return self.native.fill(features, codes, None if slot == SPILL_SLOT else sums)

    def add_tree(self, candidates: Candidates, rank: int) -> Round | None:
        return round_of(self._kind, self.native.add_tree(candidates, rank))

    def scores(self) -> NDArray[np.float64]:
        return self.native.scores()
