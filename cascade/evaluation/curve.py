"""Objects found against false boxes, as one setting of the detector goes from strict to lax."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

BUDGETS = (0.1, 0.25, 0.5, 1.0)  # false boxes per image
# A few dozen objects give a jagged F1, so training judges each setting with its neighbours.
SMOOTHING = (1, 2, 3, 4, 3, 2, 1)
PLATEAU = 0.003  # smoothed F1s that are this close count as equal


def best_setting(f1: NDArray[np.float64], smoothed: bool = False) -> int:
    """The index of the best F1. Of equal ones the middle is taken, as the safest on new images."""
    if smoothed:
        padded = np.pad(f1, len(SMOOTHING) // 2, mode="edge")
        f1 = sum((w * padded[i : i + len(f1)] for i, w in enumerate(SMOOTHING)), np.zeros(len(f1)))
    plateau = np.flatnonzero(f1 >= f1.max() - smoothed * PLATEAU * sum(SMOOTHING))
    return int(plateau[len(plateau) // 2])


class Point(NamedTuple):
    """The result at one threshold, or at one minNeighbors."""

    setting: float
    found: int
    false_boxes: int
    recall: float
    precision: float
    false_per_image: float

    @property
    def f1(self) -> float:
        both = self.precision + self.recall
        return 2 * self.precision * self.recall / both if both else 0.0


@dataclass(frozen=True)
class Curve:
    objects: int
    images: int
    counts: tuple[tuple[float, int, int], ...]  # setting, found, false boxes; by falling setting

    @classmethod
    def of_scores(
        cls, scores: NDArray[np.float64], correct: NDArray[np.bool_], objects: int, images: int
    ) -> Self:
        """A point per distinct score, since no threshold can part equal ones."""
        values, rank = np.unique(-scores, return_inverse=True)
        found = np.bincount(rank[correct], minlength=len(values)).cumsum()
        false = np.bincount(rank[~correct], minlength=len(values)).cumsum()
        counts = zip((-values).tolist(), found.tolist(), false.tolist(), strict=True)
        return cls(objects, images, tuple(counts))

    def _point(self, setting: float, found: int, false: int) -> Point:
        precision = found / (found + false) if found else 0.0
        return Point(setting, found, false, found / self.objects, precision, false / self.images)

    @property
    def points(self) -> list[Point]:
        return [self._point(*counts) for counts in self.counts]

    def at(self, setting: float) -> Point:
        reached = [(found, false) for value, found, false in self.counts if value >= setting]
        return self._point(setting, *(reached[-1] if reached else (0, 0)))

    def recall_at(self, false_boxes: float) -> float:
        """The best recall of any setting with at most this many false boxes in all."""
        within = [found for _, found, false in self.counts if false <= false_boxes]
        return max(within, default=0) / self.objects

    def miss_at(self, false_per_image: float) -> float:
        within = [point.recall for point in self.points if point.false_per_image <= false_per_image]
        return 1 - max(within, default=0.0)

    @property
    def mean_miss(self) -> float:
        return sum(map(self.miss_at, BUDGETS)) / len(BUDGETS)

    @property
    def average_precision(self) -> float:
        """The area under the best precision that each recall allows, as in PASCAL VOC 2010."""
        pairs = sorted((point.recall, point.precision) for point in self.points)
        recall, precision = np.reshape(pairs, (-1, 2)).T
        best = np.maximum.accumulate(precision[::-1])[::-1]
        return float(np.diff(recall, prepend=0) @ best)

    @property
    def recommended(self) -> Point | None:
        """The setting with the best F1, or None if none finds an object."""
        points = self.points
        f1 = np.array([point.f1 for point in points])
        if not f1.any():
            return None
        index = best_setting(f1)
        best = points[index]
        if isinstance(best.setting, int):
            return best
        laxer = points[index + 1].setting if index + 1 < len(points) else 0.0
        return best._replace(setting=_short_number(laxer, best.setting))


def _short_number(above: float, at_most: float) -> float:
    """A number of few digits near the middle of the interval, for people to type."""
    middle = (above + at_most) / 2
    for digits in range(17):
        rounded = round(middle, digits)
        if abs(rounded - middle) < (at_most - above) / 4:
            return rounded
    return at_most
