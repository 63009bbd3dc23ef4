"""The sizes of object to look for in a frame. export/runtime/detect.h has the same rules in C."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.model.networks import LEAST_SIZE, LEVEL_LEAST, Proposer, size_of
from cascade.model.value import Cascade
from cascade.units import Size

NO_LIMIT = (0, 0)


def scene_side_of(model: Cascade) -> int:
    """The longer side of the frames that the model's sizes are meant for.

    Release 0.1.0 did not record it. Its largest size, twice its largest object, stands in for it.
    """
    return model.scene_side or max(model.sizes[1] if model.sizes else (1,))


class Sizes(NamedTuple):
    """The sizes that a caller asked for. Where it asked for none, the model's own apply.

    Those serve two cases at once. A smaller frame may be the same view, so its least objects are
    smaller too. A larger frame may be the same view or a wider one, so its largest objects grow,
    and its least ones stay.
    """

    model: Cascade
    least: Size | None = None
    largest: Size | None = None
    enlarge: float = 1

    def _own(self, least: int, largest: int, frame: Size | None) -> tuple[int, int]:
        side = scene_side_of(self.model)
        actual = max(frame) if frame else side
        least = round(least * min(actual, side) // side / self.enlarge)
        return least, min(largest * max(actual, side) // side, 1 << 20)

    def for_stumps(self, frame: Size | None = None) -> tuple[Size, Size]:
        """The least and the largest, with 0 for no limit. The model's yield to those asked for."""
        own = zip(*(self.model.sizes or (NO_LIMIT, NO_LIMIT)), strict=True)
        (least_width, most_width), (least_height, most_height) = (
            self._own(least, largest, frame) for least, largest in own
        )
        low, high = (
            self.least or (least_width, least_height),
            self.largest or (most_width, most_height),
        )
        if all(high) and (low[0] > high[0] or low[1] > high[1]):
            return self.least or NO_LIMIT, self.largest or NO_LIMIT
        return low, high

    def were_asked_for(self, sides: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which of these widths and heights lie within the limits that the caller set."""
        largest = self.largest if self.largest and all(self.largest) else np.inf
        return np.asarray(((sides >= (self.least or NO_LIMIT)) & (sides <= largest)).all(axis=1))

    def for_proposer(self, proposer: Proposer, frame: Size) -> tuple[int, int]:
        """The least and the largest in the enlarged frame, as `size_of` measures them."""
        least, largest = self._own(proposer.least, proposer.largest, frame)
        if self.largest:
            largest = size_of(*self.largest) if all(self.largest) else max(frame)
            least = min(least, largest // 2)
        if self.least:
            least = size_of(*self.least) or min(least, LEVEL_LEAST)
            largest = largest if self.largest or least < largest else max(frame)
        least, largest = (round(min(size, 1 << 18) * self.enlarge) for size in (least, largest))
        return max(least, LEAST_SIZE), largest
