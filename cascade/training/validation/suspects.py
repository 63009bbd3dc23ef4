"""Looks for the object itself among the backgrounds, where it teaches the model to miss it."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cascade.boxes import areas, intersections
from cascade.data.crops import cut_padded, patches, resized
from cascade.data.value import TrainingData
from cascade.detection.detector import Detector
from cascade.errors import CascadeWarning, TooManyHitsError
from cascade.media.images import Grey
from cascade.model.value import Cascade
from cascade.threads import blas_on_one_thread
from cascade.units import Size

IMAGES, MOST_PIXELS = 24, 4_000_000  # a sample is enough to show a fault that matters
BOXES_PER_IMAGE = 3
SHIFT, ZOOMS = 2, (0.85, 0.92, 1, 1.09, 1.18)
OBJECTS_COMPARED = 300
# The later stages have learned to reject what hides in the backgrounds. The first ones have not.
STAGES_SHARE = 0.5
# Smooth shapes correlate this well by chance, whatever the objects are.
LEAST_CORRELATION = 0.82
SLACK = 0.05  # copies of one picture are more alike than the real object is to any of them
LEAST_IMAGES, LEAST_IMAGE_SHARE = 3, 1 / 3  # a tenth of clean scenes hold a look-alike


class Suspects(NamedTuple):
    windows: NDArray[np.uint8]
    images: list[str]  # those that hold one
    n_searched: int


@cache
def _planes(height: int, width: int) -> NDArray[np.float32]:
    y, x = np.mgrid[:height, :width].reshape(2, -1)
    planes = np.array([np.ones(len(x)), x - x.mean(), y - y.mean()], np.float32)
    planes /= np.linalg.norm(planes, axis=1, keepdims=True)
    return planes


def _unit_rows(windows: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Less each window's mean and slope, which would make most smooth windows correlate."""
    planes = _planes(*windows.shape[1:])
    rows = windows.reshape(len(windows), -1).astype(np.float32)
    rows -= rows @ planes.T @ planes
    unit: NDArray[np.float32] = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    return unit


def _windows_near(image: Grey, box: Sequence[int], window: Size) -> NDArray[np.uint8]:
    """A scan's box lies too loosely on an object for pixels to be compared."""
    found = []
    x, y, w, h = box
    padded = (window[0] + 2 * SHIFT, window[1] + 2 * SHIFT)
    for zoom in ZOOMS:
        width, height = (round(side * zoom * w / window[0]) for side in padded)
        left, top = round(x + w / 2 - width / 2), round(y + h / 2 - height / 2)
        small = resized(cut_padded(image, left, top, width, height), padded)
        found.append(sliding_window_view(small, window[::-1]).reshape(-1, *window[::-1]))
    return np.concatenate(found)


def _best_boxes(detector: Detector, image: Grey, avoid: NDArray[np.int64]) -> list[list[int]]:
    try:
        with warnings.catch_warnings(action="ignore", category=CascadeWarning):
            boxes = detector.detect(image).boxes
    except TooManyHitsError:
        return []
    clear = (intersections(boxes, avoid) <= 0.1 * areas(boxes)[:, None]).all(axis=1)
    best: list[list[int]] = boxes[clear][:BOXES_PER_IMAGE].tolist()
    return best


@blas_on_one_thread()
def find_suspects(model: Cascade, data: TrainingData, threads: int) -> Suspects | None:
    """Background windows that look as much like an object as the objects look like each other."""
    crops = data.crops[:: math.ceil(len(data.crops) / OBJECTS_COMPARED)]
    objects = _unit_rows(patches(crops, data.window, model.margin))
    groups = np.array([crop.group for crop in crops])
    among_objects = ((objects @ objects.T) * (groups[:, None] != groups)).max(axis=1)
    least = max(float(np.median(among_objects)) - SLACK, LEAST_CORRELATION)

    stages = model.stages[: math.ceil(STAGES_SHARE * len(model.stages))]
    early = replace(model.without_networks(), stages=stages, margin=(0, 0), channel=None)
    detector = Detector(early, "cpu", threads, threshold=0, keep_parts=True)
    backgrounds, sizes = data.backgrounds, data.backgrounds.sizes.prod(axis=1)
    sample = np.arange(0, len(sizes), math.ceil(len(sizes) / IMAGES))
    sample = sample[: max(LEAST_IMAGES, int((np.cumsum(sizes[sample]) <= MOST_PIXELS).sum()))]
    found, names = [], {}
    for index in sample.tolist():
        image = backgrounds.read(index)
        for box in _best_boxes(detector, image, backgrounds.avoid[index]):
            windows = _windows_near(image, box, data.window)
            likeness = (_unit_rows(windows) @ objects.T).max(axis=1)
            if likeness.max() >= least:
                found.append(windows[likeness.argmax()])
                names[index] = backgrounds.scenes[index].name
    if len(names) < max(min(LEAST_IMAGES, len(sample)), LEAST_IMAGE_SHARE * len(sample)):
        return None
    return Suspects(np.array(found), list(names.values()), len(sample))
