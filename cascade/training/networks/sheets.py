"""Sheets: the scenes as the networks learn from them, decoded and shrunk to the detail they need.

All sheets together have a fixed size, so that `--memory` does not change the model. A scene that
is larger than its share gives several small sheets, most of them around its objects.
"""

import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade.boxes import as_rows
from cascade.data.classes import class_key
from cascade.data.scene import Scene
from cascade.detection.networks import with_channels
from cascade.errors import CascadeError
from cascade.model.networks import LEVEL_LEAST, size_of
from cascade.prefetch import map_ahead

UNKNOWN_CLASS, IGNORED = -1, -2
ALL_PIXELS = 160_000_000  # of the sheets' first levels
DECODED_PIXELS = 24_000_000  # of the scenes that are open at once
DETAIL = 56  # an object of this size has two pixels for each of a refiner's patch
PART_SIDES = (96, 320)
WHOLE = 0.65  # an object of which a part shows less is ignored there

Pixels = NDArray[np.uint8]  # [y, x, channel]


class Sheet(NamedTuple):
    """The trainer reads these in this order: see ext/cpu/networks/trainer.cpp."""

    levels: list[Pixels]  # each half the size of the one before
    edges: NDArray[np.float32]  # [box, (left, top, right, bottom)]
    labels: NDArray[np.int32]  # a class's number, UNKNOWN_CLASS or IGNORED
    least: float  # the sizes that detection looks for, in the sheet's pixels
    largest: float


class ObjectSizes(NamedTuple):
    """In the scenes' pixels, as `size_of` measures them."""

    least: int  # nearly all objects are larger
    largest: int
    halvings: int  # that leave nearly all objects their detail

    @classmethod
    def of(cls, scenes: Iterable[Scene]) -> "ObjectSizes":
        sizes = sorted(size_of(w, h) for scene in scenes for _, _, w, h in scene.boxes or ())
        # A few boxes say little about the range of sizes, so it gets more room.
        least = sizes[len(sizes) // 20] if len(sizes) >= 30 else sizes[0] * 3 // 4
        halvings = max((sizes[len(sizes) // 10] // DETAIL).bit_length() - 1, 0)
        return cls(max(least, 1), sizes[-1] * 5 // 4 + 1, halvings)


def _levels(pixels: Pixels) -> list[Pixels]:
    levels = [pixels]
    while min((last := levels[-1]).shape[:2]) >= LEVEL_LEAST:
        height, width = last.shape[0] // 2, last.shape[1] // 2
        even, how = last[: 2 * height, : 2 * width], cv2.INTER_LINEAR_EXACT
        levels.append(
            with_channels(np.asarray(cv2.resize(even, (width, height), interpolation=how)))
        )
    return levels


def whole_sheet(pixels: Pixels, scene: Scene, classes: Sequence[str], sizes: ObjectSizes) -> Sheet:
    """The scene at its own resolution."""
    numbers = {class_key(name): number for number, name in enumerate(classes)}
    names = scene.labels or ("",) * len(scene.boxes or ())
    labels = [numbers.get(class_key(name), UNKNOWN_CLASS) for name in names]
    boxes = as_rows(scene.regions)
    return Sheet(
        _levels(with_channels(pixels)),
        np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).astype(np.float32),
        np.array(labels + [IGNORED] * len(scene.ignored), np.int32),
        sizes.least,
        sizes.largest,
    )


def halved(sheet: Sheet, times: int) -> Sheet:
    times = min(times, len(sheet.levels) - 1)
    least = max(0.9 * sheet.least / 2**times, min(sheet.least, LEVEL_LEAST))
    largest = max(min(sheet.largest / 2**times, *sheet.levels[times].shape[:2]), least)
    return Sheet(sheet.levels[times:], sheet.edges / 2**times, sheet.labels, least, largest)


def _part(sheet: Sheet, centre: NDArray[np.float64], side: int) -> Sheet:
    size = np.array(sheet.levels[0].shape[1::-1])
    left, top = corner = (centre - side / 2).astype(int).clip(0, (size - side).clip(0))
    pixels = sheet.levels[0][top : top + side, left : left + side].copy()
    edges = (sheet.edges - np.tile(corner, 2)).clip(0, np.tile(pixels.shape[1::-1], 2))
    shown, whole = ((each[:, 2:] - each[:, :2]).prod(axis=1) for each in (edges, sheet.edges))
    labels = np.where(shown >= WHOLE * whole, sheet.labels, IGNORED).astype(np.int32)
    largest = max(min(sheet.largest, side), sheet.least)
    edges = edges[shown > 0].astype(np.float32)
    return Sheet(_levels(pixels), edges, labels[shown > 0], sheet.least, largest)


def _parts(sheet: Sheet, n_pixels: int, random: np.random.Generator) -> Iterator[Sheet]:
    """Two in three lie around an object, where it has about a quarter of their side."""
    side = min(max(math.isqrt(n_pixels // 6), PART_SIDES[0]), PART_SIDES[1])
    objects = random.permutation(sheet.edges[sheet.labels != IGNORED]).astype(np.float64)
    for number in range(max(n_pixels // side**2, 1)):
        if number % 3 < 2 and (index := number - number // 3) < 2 * len(objects):
            near, far = objects[index % len(objects)].reshape(2, 2)
            size = max(far - near)
            centre = (near + far) / 2 + random.uniform(-0.5, 0.5, 2) * size
        else:
            size = 1 / random.uniform(1 / sheet.largest, 1 / sheet.least)
            centre = random.random(2) * sheet.levels[0].shape[1::-1]
        times = min(int(3 * size / side).bit_length(), len(sheet.levels) - 1)
        yield _part(halved(sheet, times), centre / 2**times, side)


def cut(sheet: Sheet, halvings: int, n_pixels: int, random: np.random.Generator) -> list[Sheet]:
    """A whole sheet, shrunk. If it would still have more than `n_pixels`, some parts of it."""
    if math.prod(sheet.levels[0].shape[:2]) >> 2 * halvings <= n_pixels:
        return [halved(sheet, halvings)]
    return list(_parts(sheet, n_pixels, random))


def _share(needs: list[int]) -> int:
    """The most pixels that a scene may keep. What the small ones leave goes to the others."""
    room = ALL_PIXELS
    for number, need in enumerate(sorted(needs)):
        if need * (len(needs) - number) > room:
            return room // (len(needs) - number)
        room -= need
    return max(needs)


class Sheets:
    """The sheets of some scenes. If they need more than `memory`, they lie in a temporary file."""

    def __init__(
        self, scenes: Sequence[Scene], classes: Sequence[str], in_colour: bool, memory: int
    ) -> None:
        self._scenes, self._classes, self._in_colour = scenes, classes, in_colour
        self.sizes = ObjectSizes.of(scenes)
        needs = [scene.n_pixels >> 2 * self.sizes.halvings for scene in scenes]
        self._share = _share(needs)
        n_bytes = sum(min(need, self._share) for need in needs) * (3 if in_colour else 1) * 4 // 3
        self._spills, self._mapped = n_bytes > memory, list[mmap.mmap]()
        self.n_bytes = 0 if self._spills else n_bytes  # of memory
        self.all: list[Sheet] = []

    def read(self, seed: int, threads: int) -> Iterator[int]:
        """Fills `all`, and counts the scenes as it goes."""
        threads = min(threads, DECODED_PIXELS // max(scene.n_pixels for scene in self._scenes))
        numbered = list(enumerate(self._scenes))
        done = map_ahead(lambda pair: self._cut(*pair, seed), numbered, threads * (threads > 1))
        try:
            with tempfile.TemporaryFile() as file:
                for number, sheets in enumerate(done, 1):
                    for sheet in sheets if self._spills else ():
                        file.writelines(level.data for level in sheet.levels)
                        sheet.levels[:] = [
                            np.broadcast_to(np.uint8(0), x.shape) for x in sheet.levels
                        ]
                    self.all += sheets
                    yield number
                if self._spills:
                    file.flush()
                    self._point_into(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        except OSError as error:
            raise CascadeError(
                f"cannot keep the scenes in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space there, or give more --memory."
            ) from None

    def _cut(self, number: int, scene: Scene, seed: int) -> list[Sheet]:
        pixels = scene.colour() if self._in_colour else scene.grey()
        sheet = whole_sheet(pixels, scene, self._classes, self.sizes)
        return cut(sheet, self.sizes.halvings, self._share, np.random.default_rng([seed, number]))

    def _point_into(self, mapped: mmap.mmap) -> None:
        self._mapped, start = [mapped], 0
        for sheet in self.all:
            for number, level in enumerate(sheet.levels):
                sheet.levels[number] = np.ndarray(level.shape, np.uint8, mapped, start)
                start += level.size

    def release(self) -> None:
        """Gives back the memory of what was read from the file, where the system can."""
        for mapped in self._mapped:
            if advice := getattr(mmap, "MADV_DONTNEED", None):
                mapped.madvise(advice)
