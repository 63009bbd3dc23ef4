"""Turns the pictures that were read into scenes that a detector can be measured on."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from cascade.data.scene import Scene
from cascade.errors import CascadeError
from cascade.progress import Progress, Warn
from cascade.units import count

SURROUNDINGS = 0.25  # added on each side of a crop, so that windows can lie around the object


def image_hash(scene: Scene) -> int:
    """What a model records of a training image."""
    return zlib.crc32(scene.digest) >> 1


def as_truth(scenes: Sequence[Scene], progress: Progress) -> list[Scene]:
    """The scenes, each with boxes. Their `labels` are empty unless some box names a class."""
    if crops := [scene.name for scene in scenes if scene.boxes is None]:
        progress(
            Warn(
                f"{count(len(crops), 'image')} without labels, such as {crops[0]}: each is taken "
                "as a crop of one object. False boxes, and so the recommended settings, need "
                "labelled scenes."
            )
        )
    if not any(scene.objects for scene in scenes):
        raise CascadeError(
            f"the labels of {scenes[0].name} and the other images hold no object, so there is "
            "nothing to find. Give labels with at least one box."
        )
    return list(map(_with_boxes, scenes))


def _with_boxes(scene: Scene) -> Scene:
    if scene.boxes is not None:
        return (
            scene
            if any(scene.labels)
            else replace(scene, labels=(), read_grey=scene.grey, cached=None)
        )
    beside, above = (round(SURROUNDINGS * side) for side in scene.size)
    grey, colour = (partial(_padded, read, beside, above) for read in (scene.grey, scene.colour))
    size = (scene.size[0] + 2 * beside, scene.size[1] + 2 * above)
    return Scene(scene.name, size, scene.digest, grey, colour, ((beside, above, *scene.size),))


def _padded(read: Callable[[], NDArray[np.uint8]], beside: int, above: int) -> NDArray[np.uint8]:
    pixels = read()
    return np.pad(pixels, ((above, above), (beside, beside), (0, 0))[: pixels.ndim], mode="edge")
