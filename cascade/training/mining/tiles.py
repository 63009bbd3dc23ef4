"""Chooses the windows of one round of mining: tiles spread evenly over images and scales."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.backends.protocol import MIRRORED, NEGATED, TRANSPOSED, UPSIDE_DOWN
from cascade.backends.tiles import Tiles
from cascade.detection.scales import step_at
from cascade.units import Size

SCALE_FACTOR = 1.1  # the detector's default
STRETCH = 0.1  # of each side, so that a second pass over an image meets other windows
# The CPU scans a strip of this width at a time; larger tiles would be no faster.
MOST_TILE_COLUMNS, MOST_TILE_ROWS = 256, 128

# Passes begin with the views that are most like what a detector meets.
_TURNS = (0, MIRRORED, UPSIDE_DOWN, MIRRORED | UPSIDE_DOWN)
ORIENTATIONS = tuple(
    turn | more for more in (0, TRANSPOSED, NEGATED, TRANSPOSED | NEGATED) for turn in _TURNS
)


class Levels(NamedTuple):
    """The pyramid levels of several images, a row each, in the order of the images."""

    image: NDArray[np.int64]
    size: NDArray[np.int64]
    origin: NDArray[np.int64]  # the first window
    positions: NDArray[np.int64]  # windows across and down
    step: NDArray[np.int64]

    @property
    def windows(self) -> int:
        return int(self.positions[:, 0] @ self.positions[:, 1])


def levels_of(sizes: NDArray[np.int64], window: Size, random: np.random.Generator) -> Levels:
    """The detector's levels, but at a random scale in between, stretch and offset per image."""
    n_levels = 2 + int(
        math.log(max((sizes / window).min(axis=1).max(), 1)) / math.log(SCALE_FACTOR)
    )
    first = 1 + (SCALE_FACTOR - 1) * random.random((len(sizes), 1))
    scales = first * np.cumprod([1.0] + [SCALE_FACTOR] * (n_levels - 1))
    stretch = 1 + STRETCH * random.uniform(-1, 1, (len(sizes), 1, 2))
    level_sizes = np.rint(sizes[:, None] * stretch / scales[:, :, None]).astype(np.int64)
    # Shrinking must not lose an image of just the window's size.
    level_sizes[:, 0] = np.maximum(level_sizes[:, 0], window)
    image, level = np.nonzero(
        (level_sizes[..., 0] >= window[0]) & (level_sizes[..., 1] >= window[1])
    )
    size, step = level_sizes[image, level], step_at(scales[image, level])
    origin = np.minimum(random.integers(0, step[:, None], size.shape), size - window)
    return Levels(image, size, origin, (size - window - origin) // step[:, None] + 1, step)


def choose_tiles(
    levels: Levels, share: float, tile_windows: float, random: np.random.Generator
) -> Tiles:
    """Tiles of about `tile_windows` windows that cover `share` of the levels, in their order."""
    columns = 1
    while (
        columns < MOST_TILE_COLUMNS
        and columns * columns < tile_windows * 4
        and columns * 2 <= tile_windows
    ):
        columns *= 2
    shape = np.array([columns, min(max(int(tile_windows) // columns, 1), MOST_TILE_ROWS)])
    grids = -(levels.positions // -shape)
    counts = grids[:, 0] * grids[:, 1]
    ends = np.cumsum(counts)
    total = int(ends[-1])
    # One tile from each of equal stretches of the list.
    n_chosen = min(math.ceil(total * share), total)
    bounds = np.linspace(0, total, n_chosen + 1).round().astype(np.int64)
    chosen = random.integers(bounds[:-1], bounds[1:])
    level = np.searchsorted(ends, chosen, side="right")
    row, column = np.divmod(chosen - (ends - counts)[level], grids[level, 0])
    first = np.column_stack([column, row]) * shape
    image, size, origin, positions, step = (field.take(level, axis=0) for field in levels)
    extent = np.minimum(shape, positions - first)
    return Tiles.of(image, size, origin + first * step[:, None], extent, step)


def oriented_boxes(boxes: NDArray[np.int64], size: Size, orientation: int) -> NDArray[np.int64]:
    """Where boxes (x, y, w, h) of an image of that size lie once it is turned."""
    turned = boxes.copy()
    for axis, flip in enumerate((MIRRORED, UPSIDE_DOWN)):
        if orientation & flip:
            turned[:, axis] = size[axis] - boxes[:, axis] - boxes[:, 2 + axis]
    return turned[:, [1, 0, 3, 2]] if orientation & TRANSPOSED else turned
