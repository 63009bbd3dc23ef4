"""A stage's value cache: as many blocks of features as fit, and the rest computed when needed."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cascade.backends.memory import feature_bytes
from cascade.backends.protocol import SPILL_SLOT, Block, Booster
from cascade.model.features import FeatureRows, FeatureSpace

MOST_BLOCK_FEATURES = 1 << 16
LEAST_BLOCK_FEATURES = 64
SPILL_BLOCK_BYTES = 16 << 20  # a block that is not kept should still be in L3 when it is searched
MOST_LISTED_FEATURES = 1 << 19


class FeaturePool:
    """The features that a stage may use: all of a space, or those with the given numbers."""

    def __init__(
        self,
        space: FeatureSpace,
        numbers: NDArray[np.int64] | None = None,
        listed: FeatureRows | None = None,
    ) -> None:
        self.space, self._numbers, self._listed = space, numbers, listed
        if listed is None and len(self) <= MOST_LISTED_FEATURES:
            self._listed = self.rows(np.arange(len(self)))

    def sample(self, size: int, random: np.random.Generator) -> "FeaturePool":
        """That many of a whole space's features; all of them for a size of 0."""
        if not 0 < size < len(self):
            return self
        numbers = np.sort(random.choice(len(self), size, replace=False))
        return FeaturePool(
            self.space, numbers, None if self._listed is None else self._listed[numbers]
        )

    def __len__(self) -> int:
        return len(self.space if self._numbers is None else self._numbers)

    def rows(self, positions: NDArray[np.int64]) -> FeatureRows:
        if self._listed is not None:
            return self._listed[positions]
        return self.space.rows(positions if self._numbers is None else self._numbers[positions])


class ValueCache:
    def __init__(self, booster: Booster, n_samples: int, pool: FeaturePool, n_bytes: int) -> None:
        self._booster, self._pool = booster, pool
        per_feature = feature_bytes(pool.space, n_samples)
        room = n_bytes // per_feature
        self._spill_size = max(
            LEAST_BLOCK_FEATURES, min(room // 2, SPILL_BLOCK_BYTES // per_feature)
        )
        self._n_kept = len(pool) if len(pool) <= room else max(0, room - self._spill_size)
        self._blocks = [
            booster.fill(pool.rows(self._between(None, first, self._block_end(first))), slot)
            for slot, first in enumerate(range(0, self._n_kept, MOST_BLOCK_FEATURES))
        ]

    def candidates(
        self, picks: NDArray[np.int64] | None
    ) -> Iterator[tuple[Block, NDArray[np.int32]]]:
        """Blocks and their rows, for the ascending `picks` or all the pool."""
        for slot, block in enumerate(self._blocks):
            first = slot * MOST_BLOCK_FEATURES
            if len(chosen := self._between(picks, first, self._block_end(first))):
                yield block, (chosen - first).astype(np.int32)
        size = self._spill_size
        span = size * (1 if picks is None else len(self._pool) // len(picks))
        for first in range(self._n_kept, len(self._pool), span):
            chosen = self._between(picks, first, first + span)
            for start in range(0, len(chosen), size):
                features = self._pool.rows(chosen[start : start + size])
                block = self._booster.fill(features, SPILL_SLOT)
                yield block, np.arange(len(features), dtype=np.int32)

    def _block_end(self, first: int) -> int:
        return min(first + MOST_BLOCK_FEATURES, self._n_kept)

    def _between(self, picks: NDArray[np.int64] | None, first: int, end: int) -> NDArray[np.int64]:
        if picks is None:
            return np.arange(first, min(end, len(self._pool)))
        return picks[picks.searchsorted(first) : picks.searchsorted(end)]
