"""What a detector found in one image."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascade.errors import CascadeError, wrong_type


class Detections:
    """Boxes, each with a score, and perhaps a class and a track's id.

    It unpacks as `boxes, scores`. Its length is the number of boxes. A mask, a slice, a number or
    a list of numbers selects some of them, as in `found[found.scores > 0.9]`.
    """

    boxes: NDArray[np.int32]  # [n, 4]: x, y, width, height
    scores: NDArray[np.float64]  # [n]
    labels: tuple[str, ...] | None  # None for a model without classes
    ids: tuple[int, ...] | None  # None unless they come from a tracker

    def __init__(
        self,
        boxes: ArrayLike,
        scores: ArrayLike,
        labels: Sequence[str] | None = None,
        ids: Sequence[int] | None = None,
    ) -> None:
        self.boxes, self.scores = _numbers("boxes", boxes), _numbers("scores", scores)
        if self.boxes.shape == (0,):
            self.boxes = np.empty((0, 4), np.int32)
        self.labels, self.ids = _column("labels", labels), _column("ids", ids)
        if self.boxes.ndim != 2 or self.boxes.shape[1] != 4:
            raise CascadeError(
                f"boxes must be N x 4 (x, y, width, height), not of shape {self.boxes.shape}"
            )
        others = (len(column) for column in (self.labels, self.ids) if column is not None)
        if self.scores.shape != (len(self),) or any(length != len(self) for length in others):
            raise CascadeError(
                f"scores, labels and ids must each have {len(self)} items, one a box"
            )

    def __len__(self) -> int:
        return len(self.boxes)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.boxes, self.scores))

    def __getitem__(self, which: slice | ArrayLike) -> Self:
        if not isinstance(which, slice):
            given = np.atleast_1d(which)
            if given.ndim != 1 or (given.size and given.dtype.kind not in "biu"):
                raise wrong_type("a selection", which, "a mask, a slice or whole numbers")
            which = given if given.size else slice(0)
        rows = np.arange(len(self))[which]
        chosen = copy.copy(self)
        chosen.boxes, chosen.scores = self.boxes[rows], self.scores[rows]
        chosen.labels = self.labels and tuple(self.labels[row] for row in rows)
        chosen.ids = self.ids and tuple(self.ids[row] for row in rows)
        return chosen

    def __repr__(self) -> str:
        fields = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"{type(self).__name__}({', '.join(fields)})"


def _numbers(name: str, values: ArrayLike) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "iuf":
        raise wrong_type(name, values, "an array of numbers")
    return array


def _column(name: str, values: Sequence[Any] | None) -> tuple[Any, ...] | None:
    if values is None:
        return None
    if isinstance(values, str) or not np.iterable(values):
        raise wrong_type(name, values, "a list with an item for each box")
    return tuple(values)
