"""Makes scenes of single objects, each shown at a random size and place in a cell of its own."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.boxes import Box
from cascade.data.crops import cut_padded, resized, widened
from cascade.data.scene import Object, Scene
from cascade.units import Size

Pixels = NDArray[np.uint8]

# The side of a cell, then the least and largest object, in windows.
PLAIN, PASTED = (3, 1.2, 2.4), (5, 1.1, 3.0)
FADE = 0.3  # of a pasted object's side: over this distance its surroundings fade into the backdrop


class _Cell(NamedTuple):
    source: Scene
    shown: Box  # the part of the source; it may reach beyond the picture
    box: Box  # the object within the cell


def _along(
    frame: Sequence[float], box: Sequence[float], side: int, cell: int, zoom: float, place: float
) -> tuple[int, int, int, int]:
    """On one axis, the start and length of the pixels shown, and of the box in the cell."""
    scale = side * zoom / frame[1]
    room = cell / scale
    start = round(frame[0] + frame[1] - room + (room - frame[1]) * place)
    return start, math.ceil(room), round((box[0] - start) * scale), max(round(box[1] * scale), 1)


def _cell(shown: Object, window: Size, size: Size, pose: Sequence[float]) -> _Cell:
    (scene, box, _), (zoom, across, down) = shown, pose
    frame = box if scene.boxes is None else widened(box, window)  # crops are stretched
    left, width, x, w = _along(frame[::2], box[::2], window[0], size[0], zoom, across)
    top, height, y, h = _along(frame[1::2], box[1::2], window[1], size[1], zoom, down)
    return _Cell(scene, (left, top, width, height), (x, y, w, h))


def _opacity(start: int, length: int, side: int) -> NDArray[np.float64]:
    ends = (start - FADE * length, start, start + length, start + (1 + FADE) * length)
    return np.asarray(np.interp(np.arange(side) + 0.5, ends, (0, 1, 1, 0)))


def _draw(
    cells: list[_Cell], size: Size, whole: Box, backdrop: Scene | None, in_colour: bool
) -> Pixels:
    read = Scene.colour if in_colour else Scene.grey
    canvas = np.zeros((whole[3], whole[2], 3)[: 2 + in_colour], np.uint8)
    if backdrop:
        canvas[:] = cut_padded(read(backdrop), *whole, True)
    for index, (source, shown, (x, y, w, h)) in enumerate(cells):
        row, column = divmod(index, whole[2] // size[0])
        under = canvas[row * size[1] :, column * size[0] :][: size[1], : size[0]]
        pixels = resized(cut_padded(read(source), *shown, backdrop is not None), size)
        if backdrop:
            opacity = np.outer(_opacity(y, h, size[1]), _opacity(x, w, size[0]))
            opacity = opacity[..., None] if in_colour else opacity
            pixels = (pixels * opacity + under * (1 - opacity) + 0.5).astype(np.uint8)
        under[:] = pixels
    return canvas


def mosaics(
    objects: Sequence[Object],
    per_scene: int,
    window: Size,
    random: np.random.Generator,
    backdrops: Sequence[Scene] = (),
) -> list[Scene]:
    """Scenes that show the objects, and that are drawn on demand.

    With `backdrops`, each object fades into one, so that no seam tells a network where it is.
    Without, the cells' seams are no real background, so all but the objects is marked as ignored.
    """
    side, least, largest = PASTED if backdrops else PLAIN
    size = (side * window[0], side * window[1])
    poses = random.uniform((least, 0.4, 0.4), (largest, 0.6, 0.6), (len(objects), 3)).tolist()
    all_cells = [_cell(each, window, size, pose) for each, pose in zip(objects, poses, strict=True)]
    scenes = []
    for first in range(0, len(objects), per_scene):
        cells = all_cells[first : first + per_scene]
        columns = math.ceil(math.sqrt(len(cells)))
        extent = (columns * size[0], math.ceil(len(cells) / columns) * size[1])
        boxes = tuple(
            (index % columns * size[0] + x, index // columns * size[1] + y, w, h)
            for index, (_, _, (x, y, w, h)) in enumerate(cells)
        )
        backdrop, left, top = None, 0, 0
        if backdrops:
            backdrop = backdrops[int(random.integers(len(backdrops)))]
            left, top = random.integers(np.subtract(backdrop.size, extent).clip(0) + 1).tolist()
        draw = partial(_draw, cells, size, (left, top, *extent), backdrop)
        ignored = () if backdrop else ((0, 0, *extent),)
        labels = tuple(each.label for each in objects[first : first + per_scene])
        grey, colour, name = partial(draw, False), partial(draw, True), cells[0].source.name
        scenes.append(Scene(name, extent, b"", grey, colour, boxes, ignored, labels))
    return scenes
