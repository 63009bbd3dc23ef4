"""Finds boxes on parts of an object, such as an eye, which are too small for NMS to suppress."""

import numpy as np
from numpy.typing import NDArray

LEAST_SHARE_INSIDE = 0.7
LEAST_AREA_RATIO = 3
MOST_OBJECTS = 200  # whose parts are looked for, so that a flood of boxes costs linear time


def are_parts(boxes: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Of boxes (x, y, w, h), the best first: which lie within a better and much larger one."""
    near, far = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    areas = boxes[:, 2:].prod(axis=1, dtype=np.int64)
    parts = np.zeros(len(boxes), bool)
    for whole in range(min(len(boxes) - 1, MOST_OBJECTS)):
        small = whole + 1 + np.flatnonzero(LEAST_AREA_RATIO * areas[whole + 1 :] <= areas[whole])
        shared = np.minimum(far[small], far[whole]) - np.maximum(near[small], near[whole])
        inside = shared.clip(0).prod(axis=1, dtype=np.int64)
        parts[small[inside >= LEAST_SHARE_INSIDE * areas[small]]] = True
    return parts
