"""The unit of scanning: a grid of windows in one level of one image's pyramid."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Ints = NDArray[np.int32]


class Tiles:
    """A list of tiles, held as records of `Tile` in ext/core/model.hpp. The fields are views."""

    def __init__(self, records: ArrayLike) -> None:
        self.records: _Ints = np.ascontiguousarray(records, np.int32).reshape(-1, 8)
        self.image: _Ints = self.records[:, 0]  # an index into the scan's images
        self.level_size: _Ints = self.records[:, 1:3]  # what that image is resized to
        self.origin: _Ints = self.records[:, 3:5]  # x and y of the first window in the level
        self.grid: _Ints = self.records[:, 5:7]  # windows across and down
        self.step: _Ints = self.records[:, 7]  # pixels from one window to the next

    @classmethod
    def of(
        cls,
        image: ArrayLike,
        level_size: ArrayLike,
        origin: ArrayLike,
        grid: ArrayLike,
        step: ArrayLike,
    ) -> Self:
        """There is a row of `origin` per tile. The other fields may be given once for all."""
        tiles = cls(np.empty((np.size(origin) // 2, 8), np.int32))
        tiles.image[:], tiles.level_size[:], tiles.origin[:] = image, level_size, origin
        tiles.grid[:], tiles.step[:] = grid, step
        return tiles

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.records for part in parts]))

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, which: slice | NDArray[Any]) -> Self:
        """A copy of those tiles."""
        if isinstance(which, slice):
            return type(self)(self.records[which].copy())
        # Several times as fast as indexing.
        indices = np.flatnonzero(which) if which.dtype == bool else which
        return type(self)(self.records.take(indices, axis=0))

    def window_counts(self) -> NDArray[np.int64]:
        return self.grid[:, 0].astype(np.int64) * self.grid[:, 1]
