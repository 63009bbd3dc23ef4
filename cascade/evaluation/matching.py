"""Which reported box found which object."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cascade.boxes import Box, areas, intersections, overlaps

Boxes = NDArray[np.integer] | Sequence[Box]
FALSE, IGNORED = -1, -2
# An ignored region may be a crowd, far larger than any box in it, so IoU alone would not do.
IGNORED_COVER = 0.5


def match(
    boxes: Boxes,
    objects: Boxes,
    ignored: Boxes,
    min_iou: float,
    same_class: NDArray[np.bool_] | bool = True,
) -> NDArray[np.int64]:
    """For each box, the object that it found, or FALSE or IGNORED.

    Boxes choose in their order, each the free object that it overlaps most. So a second box on
    an object is false, and dropping boxes from the end does not change the others' results.
    `same_class` is [box, object], and says which pairs may match.
    """
    result = np.full(len(boxes), FALSE, np.int64)
    if len(ignored):
        covered = intersections(boxes, ignored) >= IGNORED_COVER * areas(boxes)[:, None]
        result[(covered | (overlaps(boxes, ignored) >= min_iou)).any(axis=1)] = IGNORED
    if not len(objects):
        return result
    iou = overlaps(boxes, objects) * same_class
    for box in np.flatnonzero((iou >= min_iou).any(axis=1)):
        best = iou[box].argmax()
        if iou[box, best] >= min_iou:
            result[box] = best
            iou[:, best] = -1
    return result
