"""Merges boxes as cv2's `minNeighbors` does."""

import math
import operator
from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascade import _cpu
from cascade.errors import CascadeError, WrongTypeError, check_type

EPS = 0.2  # what detectMultiScale groups with
_LARGEST_VALUE = 2**28


# Each group's mean box (x, y, w, h), number of hits and best score. Nothing is clipped.
Groups = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]


def group_hits_at_each(
    boxes: NDArray[np.int32], scores: NDArray[np.float64], settings: Sequence[int], eps: float = EPS
) -> list[Groups]:
    """The groups for ascending values of `min_neighbors`, at little more than the cost of one."""
    boxes = np.ascontiguousarray(boxes, np.int32)
    scores = np.ascontiguousarray(scores, np.float64)
    positive = [min(setting, len(boxes)) for setting in settings if setting > 0]
    unmerged = [(boxes, np.ones(len(boxes), np.int32), scores)] * (len(settings) - len(positive))
    return unmerged + (_cpu.group(boxes, scores, positive, eps) if positive else [])


def group_hits(
    boxes: NDArray[np.int32], scores: NDArray[np.float64], min_neighbors: int, eps: float = EPS
) -> Groups:
    return group_hits_at_each(boxes, scores, [min_neighbors], eps)[0]


def group_rectangles(
    rects: ArrayLike, group_threshold: int, eps: float = EPS
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """`cv2.groupRectangles`: the mean of each group of over `group_threshold` similar rectangles.

    `rects` is N x 4 integers: x, y, width, height. Returns the K x 4 means and the K groups' sizes.
    A threshold of 0 or less returns the rectangles as they are.
    """
    check_type("group_threshold", group_threshold, Integral, "a whole number")
    check_type("eps", eps, Real, "a number")
    given = np.asarray(rects)
    if given.shape in ((0,), (0, 4)):
        given = np.empty((0, 4), np.int32)
    if given.ndim != 2 or given.shape[1] != 4:
        raise CascadeError(f"rects must be N x 4 (x, y, width, height), not of shape {given.shape}")
    if given.dtype.kind not in "iu":
        raise WrongTypeError(f"rects must hold integers, not {given.dtype}; round and convert them")
    if given.size and max(-int(given.min()), int(given.max())) > _LARGEST_VALUE:
        raise CascadeError(f"the values in rects must lie within ±{_LARGEST_VALUE}")
    if not 0 <= eps < math.inf:
        raise CascadeError(f"eps must be a finite number of at least 0, not {eps}")
    boxes, counts, _ = group_hits(
        given.astype(np.int32), np.zeros(len(given)), operator.index(group_threshold), eps
    )
    return boxes, counts
