"""Mixes of blue, green and red that may show the objects better than grey does."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cascade.data.scene import Scene
from cascade.model.structure import CHANNEL_UNIT, Channel
from cascade.threads import blas_on_one_thread
from cascade.training.split import Split

Floats = NDArray[np.float64]

MOST_IMAGES = 200
PIXELS_PER_BOX, PIXELS_PER_BACKGROUND = 60, 1500
# Objects are rare, and with equal weights the boundary would take in every near hue.
BACKGROUND_WEIGHTS = (3, 30)
OBJECT_LEVEL = 160  # what a typical object pixel becomes
MOST_WEIGHT = 8  # beyond it a mix shows mostly noise


def _some(images: Sequence[Scene]) -> Sequence[Scene]:
    return images[:: max(math.ceil(len(images) / MOST_IMAGES), 1)]


def _pixels(split: Split, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Colours from the middle of the objects, and from everywhere else."""
    objects, others = [np.empty((0, 3))], [np.empty((0, 3))]
    for image, has_objects in (
        *((image, True) for image in _some(split.scenes)),
        *((image, False) for image in _some(split.backgrounds)),
    ):
        colour = image.colour()
        for box in image.objects if has_objects else ():
            points = box[:2] + random.uniform(0.2, 0.8, (PIXELS_PER_BOX, 2)) * box[2:]
            x, y = points.clip(0, np.subtract(image.size, 1)).astype(int).T
            objects.append(colour[y, x].astype(np.float64))
        if not (has_objects and image.is_crop):
            x, y = random.integers(image.size, size=(PIXELS_PER_BACKGROUND, 2)).T
            free = np.ones(len(x), bool)
            for left, top, w, h in image.regions:
                free &= (x < left) | (x >= left + w) | (y < top) | (y >= top + h)
            others.append(colour[y, x][free].astype(np.float64))
    return np.concatenate(objects), np.concatenate(others)


def _logistic(objects: Floats, others: Floats, background_weight: float) -> Floats:
    """The weights of B, G, R and 1, by Newton's method."""
    rows = np.column_stack(
        [np.vstack([objects, others]) / 255, np.ones(len(objects) + len(others))]
    )
    is_object = np.arange(len(rows)) < len(objects)
    weights = np.where(is_object, 1 / len(objects), background_weight / len(others))
    ridge, fit = np.diag([1e-4, 1e-4, 1e-4, 1e-9]), np.zeros(4)
    for _ in range(25):
        chance = 0.5 + 0.5 * np.tanh(rows @ fit / 2)
        gradient = rows.T @ (weights * (chance - is_object)) + ridge @ fit
        fit -= np.linalg.solve((rows.T * weights * chance * (1 - chance)) @ rows + ridge, gradient)
    return fit / (255, 255, 255, 1)


def _mix(direction: Floats, dark: float, light: float) -> Channel | None:
    """The mix that makes `dark` along the direction 0, and `light` the objects' level."""
    if not light > dark:
        return None
    gain = min(OBJECT_LEVEL / (light - dark), MOST_WEIGHT / float(np.abs(direction).max()))
    values = np.rint(np.append(direction, -dark) * gain * CHANNEL_UNIT).astype(int).tolist()
    return Channel(*values) if any(values[:3]) else None


@blas_on_one_thread()
def candidate_channels(split: Split, random: np.random.Generator) -> list[Channel]:
    """None if either side is grey: colour would then tell the folders apart, not the things.

    The first keeps the whole picture visible. The others turn all but the objects' colours black.
    """
    objects, others = _pixels(split, random)
    if not (np.ptp(objects, axis=1).any() and np.ptp(others, axis=1).any()):
        return []
    fits = [_logistic(objects, others, weight)[:3] for weight in BACKGROUND_WEIGHTS]
    mixes = [
        _mix(fit, float(np.quantile(others @ fit, share)), float(np.median(objects @ fit)))
        for fit, share in ((fits[0], 0.01), (fits[0], 0.9), (fits[1], 0.98))
    ]
    return list(dict.fromkeys(filter(None, mixes)))
