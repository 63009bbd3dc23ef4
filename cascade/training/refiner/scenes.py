"""The scenes that a refiner learns from: labelled pictures, backgrounds, and pasted crops."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade.boxes import as_rows
from cascade.data.classes import class_key
from cascade.data.mosaic import mosaics
from cascade.data.scene import Scene as Picture
from cascade.data.scene import objects_of
from cascade.detection.channel import has_colour, scanned_pixels
from cascade.detection.refine import with_channels
from cascade.media.images import Grey
from cascade.model.value import Cascade

Boxes = NDArray[np.float64]  # [box, (x, y, width, height)]
Pixels = NDArray[np.uint8]  # [y, x, channel]
NO_BOXES = np.empty((0, 4))
UNKNOWN_CLASS = -1

PASTED_PER_SCENE = 16


class Scene(NamedTuple):
    scanned: Grey  # what the cascade sees
    pixels: Pixels  # what the refiner sees
    objects: Boxes = NO_BOXES
    labels: tuple[int, ...] = ()  # for each object, the number of its class
    ignored: Boxes = NO_BOXES


def are_in_colour(pictures: Sequence[Picture]) -> bool:
    """Whether at least half of a sample is."""
    sample = pictures[:: max(1, len(pictures) // 10)]
    return 2 * sum(has_colour(picture.colour()) for picture in sample) >= len(sample)


class SceneReader:
    def __init__(self, model: Cascade, classes: Sequence[str], in_colour: bool) -> None:
        self._model, self._in_colour = model, in_colour
        self._numbers = {class_key(name): number for number, name in enumerate(classes)}

    def read(self, picture: Picture) -> Scene:
        """A picture without boxes is a background."""
        grey = scanned_pixels(picture.decoded(self._model.channel is not None), self._model)
        objects = as_rows(picture.boxes or ())
        pixels = picture.colour() if self._in_colour else with_channels(grey)
        labels = self._labels(picture, len(objects))
        return Scene(grey, pixels, objects, labels, as_rows(picture.ignored))

    def _labels(self, picture: Picture, count: int) -> tuple[int, ...]:
        names = picture.labels or ("",) * count
        return tuple(self._numbers.get(class_key(name), UNKNOWN_CLASS) for name in names)

    def pasted(
        self,
        crops: Sequence[Picture],
        backgrounds: Sequence[Picture],
        count: int,
        random: np.random.Generator,
    ) -> Iterator[Scene]:
        """Scenes that hold about `count` of the crops in all."""
        objects, window = objects_of(crops), (self._model.width, self._model.height)
        chosen = [objects[number] for number in np.resize(random.permutation(len(objects)), count)]
        return map(self.read, mosaics(chosen, PASTED_PER_SCENE, window, random, backgrounds))


def _resized(pixels: Pixels, size: NDArray[np.int64]) -> Pixels:
    how = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_LINEAR
    return with_channels(np.asarray(cv2.resize(pixels, size.tolist(), interpolation=how)))


def shrunk(pixels: Pixels, scale: float) -> Pixels:
    size = np.maximum(np.rint(np.array(pixels.shape[1::-1]) * scale), 1).astype(np.int64)
    return pixels if scale == 1 else _resized(pixels, size)
