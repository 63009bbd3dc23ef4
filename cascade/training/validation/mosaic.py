"""Makes scenes of held-out crops, each shown at a random size and place in a cell of its own."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from cascade.boxes import Box
from cascade.data.crops import cut_padded, resized, widened
from cascade.data.value import Picture
from cascade.evaluation.truth import Scene
from cascade.units import Size

CELL = 3  # windows a side
OBJECT_SIZES = (1.2, 2.4)  # in windows
MOSAICS = 10  # so that some can choose a threshold while the others are measured at it


def _along(
    frame: tuple[float, float], box: tuple[int, int], side: int, zoom: float, place: float
) -> tuple[int, int, int, int]:
    """On one axis, the start and length of the pixels shown, and of the box in the cell."""
    scale = side * zoom / frame[1]
    room = side * CELL / scale
    start = round(frame[0] + frame[1] - room + (room - frame[1]) * place)
    return start, math.ceil(room), round((box[0] - start) * scale), max(round(box[1] * scale), 1)


def _cell(
    picture: Picture, box: Box | None, window: Size, pose: Sequence[float], colour: bool
) -> tuple[NDArray[np.uint8], Box]:
    """The cell and the object's box in it. Beyond the picture, its edge repeats."""
    pixels = picture.colour() if colour else picture.read()
    zoom, across, down = pose
    # A crop is stretched to the window's shape, as in training.
    x, y, w, h = box or (0, 0, pixels.shape[1], pixels.shape[0])
    frame = widened(box, window) if box else (x, y, w, h)
    left, width, x, w = _along(frame[::2], (x, w), window[0], zoom, across)
    top, height, y, h = _along(frame[1::2], (y, h), window[1], zoom, down)
    shown = cut_padded(pixels, left, top, width, height)
    return resized(shown, (CELL * window[0], CELL * window[1])), (x, y, w, h)


def _mosaic(
    objects: Sequence[tuple[Picture, Box | None]],
    poses: NDArray[np.float64],
    window: Size,
    colour: bool,
) -> tuple[NDArray[np.uint8], tuple[Box, ...]]:
    columns = math.ceil(math.sqrt(len(objects)))
    width, height = CELL * window[0], CELL * window[1]
    shape = (math.ceil(len(objects) / columns) * height, columns * width, 3)
    pixels, boxes = np.zeros(shape if colour else shape[:2], np.uint8), []
    for index, ((picture, box), pose) in enumerate(zip(objects, poses.tolist(), strict=True)):
        cell, (x, y, w, h) = _cell(picture, box, window, pose, colour)
        top, left = index // columns * height, index % columns * width
        pixels[top : top + height, left : left + width] = cell
        boxes.append((left + x, top + y, w, h))
    return pixels, tuple(boxes)


def mosaics(pictures: Sequence[Picture], window: Size, random: np.random.Generator) -> list[Scene]:
    """The seams are no background that a detector would meet, so no box here counts as false."""
    objects = [(p, box) for p in pictures for box in (p.boxes if p.boxes is not None else [None])]
    poses = random.uniform(
        (OBJECT_SIZES[0], 0.4, 0.4), (OBJECT_SIZES[1], 0.6, 0.6), (len(objects), 3)
    )
    scenes = []
    for first in range(0, len(objects), size := max(math.ceil(len(objects) / MOSAICS), 1)):
        part = slice(first, first + size)
        draw = cache(partial(_mosaic, objects[part], poses[part], window))
        grey, boxes = draw(False)
        scenes.append(
            Scene(
                objects[first][0].name,
                partial(_pixels_of, draw, False),
                boxes,
                ((0, 0, grey.shape[1], grey.shape[0]),),
                read_colour=partial(_pixels_of, draw, True),
            )
        )
    return scenes


def _pixels_of(
    draw: Callable[[bool], tuple[NDArray[np.uint8], object]], colour: bool
) -> NDArray[np.uint8]:
    return draw(colour)[0]
