"""The three ways in which opencv_createsamples makes samples."""

from collections.abc import Iterator
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cascade.data.boxes import settle_boxes
from cascade.data.crops import patches
from cascade.data.formats.lists import FORM, listed_images
from cascade.data.listed import ListedImage
from cascade.data.notices import Notices
from cascade.data.sources import SourceReader
from cascade.data.value import Crop
from cascade.errors import CascadeError
from cascade.files import write_atomically
from cascade.legacy.distort import Cutout, Distortion, background_windows
from cascade.media.images import Grey, encoded
from cascade.progress import Step
from cascade.units import Size, format_size

DEFAULT_FILL = 0.7  # of its background: the largest pasted copy, unless a scale is given


def _pixels(entry: ListedImage, notices: Notices) -> Grey | None:
    try:
        return entry.read()
    except CascadeError as error:
        notices.skip("unreadable images", str(error))
        return None


def cut_boxes(info: Path, window: Size, limit: int, notices: Notices) -> NDArray[np.uint8]:
    """The first boxes of an info file, in its order, stretched to the window."""
    entries = listed_images(info, notices)
    if entries[0].annotations is None:
        raise CascadeError(f"{info} lists images without boxes. {FORM}")
    samples = list(islice(_box_samples(entries, window, notices), limit))
    notices.fold()
    if not samples:
        raise CascadeError(f"{info} gives no usable box. Label the objects, or see the warnings.")
    return np.stack(samples)


def _box_samples(entries: list[ListedImage], window: Size, notices: Notices) -> Iterator[Grey]:
    for done, entry in enumerate(entries):
        notices.progress(Step("Cutting", done, len(entries)))
        if not entry.annotations or (grey := _pixels(entry, notices)) is None:
            continue
        for annotation in entry.annotations:  # one at a time, or they would come back sorted
            boxes, _, _ = settle_boxes((annotation,), (grey.shape[1], grey.shape[0]), notices)
            yield from patches([Crop(entry.name, grey, box, False, 0) for box in boxes], window)


class RandomBackgrounds:
    """Yields the listed images at random, for ever. One that is of no use is tried only once."""

    def __init__(self, path: str, window: Size, rng: np.random.Generator, notices: Notices) -> None:
        self._entries = SourceReader("neg", notices).entries([path])
        self._path, self._window, self._rng, self._notices = path, window, rng, notices
        self.listed = len(self._entries)

    def __iter__(self) -> Iterator[Grey]:
        while self._entries:
            index = int(self._rng.integers(len(self._entries)))
            entry = self._entries[index]
            grey = _pixels(entry, self._notices)
            if grey is not None and self._holds_window(entry.name, grey):
                yield grey
            else:
                del self._entries[index]
        self._notices.fold()
        raise CascadeError(
            f"{self._path} names no readable image of at least {format_size(self._window)}. "
            "Backgrounds should be whole scenes without the object."
        )

    def _holds_window(self, name: str, grey: Grey) -> bool:
        size = grey.shape[1], grey.shape[0]
        if size[0] >= self._window[0] and size[1] >= self._window[1]:
            return True
        self._notices.skip(
            "backgrounds smaller than the window",
            f"{name} is {format_size(size)}, smaller than the {format_size(self._window)} window.",
        )
        return False


class Copier:
    """Makes distorted copies of one picture."""

    def __init__(
        self, cutout: Cutout, distortion: Distortion, window: Size, seed: int, notices: Notices
    ) -> None:
        self._cutout, self._distortion, self._window = cutout, distortion, window
        self._rng = np.random.default_rng(seed % 2**32)
        self._notices = notices

    def samples(self, n: int, background_list: str | None, plain: int) -> NDArray[np.uint8]:
        """Window-sized copies, on parts of the listed images or else on the `plain` grey."""
        grounds: Iterator[Grey] = repeat(np.full(self._window[::-1], plain, np.uint8))
        if background_list is not None:
            images = RandomBackgrounds(background_list, self._window, self._rng, self._notices)
            grounds = chain.from_iterable(background_windows(i, self._window) for i in images)
        samples = np.empty((n, *self._window[::-1]), np.uint8)
        for index, ground in enumerate(islice(grounds, n)):
            self._notices.progress(Step("Distorting", index, n))
            samples[index] = self._cutout.paste(ground, self._distortion, self._rng, whole=False)
        self._notices.fold()
        return samples

    def write_scenes(self, n: int, background_list: str, info: Path, max_scale: float) -> int:
        """Whole backgrounds with a copy in each, beside their info file. Returns how many."""
        images = RandomBackgrounds(background_list, self._window, self._rng, self._notices)
        total, lines = min(n, images.listed), []
        for number, image in enumerate(islice(images, total), 1):
            self._notices.progress(Step("Pasting", number, total))
            x, y, w, h = self._place(image, max_scale)
            scene, box = image.copy(), np.s_[y : y + h, x : x + w]
            scene[box] = self._cutout.paste(scene[box], self._distortion, self._rng, whole=True)
            name = f"{number:04}_{x:04}_{y:04}_{w:04}_{h:04}.jpg"
            write_atomically(info.parent / name, encoded(name, scene))
            lines.append(f"{name} 1 {x} {y} {w} {h}\n")
        self._notices.fold()
        write_atomically(info, "".join(lines).encode())
        return total

    def _place(self, image: Grey, max_scale: float) -> tuple[int, int, int, int]:
        height, width = image.shape
        room = min(width / self._window[0], height / self._window[1])
        largest = max(DEFAULT_FILL * room, 1) if max_scale < 0 else min(max_scale, room)
        scale = self._rng.uniform(1, largest)
        w, h = (int(side * scale) for side in self._window)
        x, y = (int(self._rng.uniform(0.1, 0.8) * free) for free in (width - w, height - h))
        return x, y, w, h
