"""Opens every image once, to learn its size and content and to check its labels against it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TypeVar, cast

import cv2

from cascade.data.boxes import settle_boxes, upright_labels
from cascade.data.listed import ListedImage
from cascade.data.notices import Notices
from cascade.data.scene import Scene, pixel_digest
from cascade.errors import CascadeError
from cascade.media.images import Grey
from cascade.prefetch import collect_ahead, map_ahead
from cascade.progress import Progress, Step
from cascade.units import format_size

Item = TypeVar("Item")
Result = TypeVar("Result")
Attempt = tuple[Grey, bytes] | str  # the pixels and their digest, or why there are none

# Below this many pixels an image costs mostly Python, and threads only wait for each other.
THREADED_PIXELS = 100 * 100
PIXELS_AT_ONCE = 128 << 20  # bounds the memory when many threads meet large photos
STEP_EVERY = 256
THUMBNAIL = (16, 16)


def map_images(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    pixels_of: Callable[[Result], int],
    label: str,
    threads: int,
    progress: Progress,
) -> Iterator[Result]:
    """`work` of each item, in order. Few results wait at a time, so images do not pile up."""

    def depth(result: Result) -> int:
        n_pixels = pixels_of(result)
        threaded = threads > 1 and n_pixels >= THREADED_PIXELS
        return min(2 * threads, PIXELS_AT_ONCE // n_pixels) if threaded else 0

    for done, result in enumerate(map_ahead(work, items, threads, depth)):
        if done % STEP_EVERY == 0 or pixels_of(result) >= THREADED_PIXELS:
            progress(Step(label, done, len(items)))
        yield result
    progress(Step(label, len(items), len(items)))


def _open(entry: ListedImage) -> Attempt:
    try:
        pixels = entry.read()
    except CascadeError as error:
        return str(error)
    return pixels, pixel_digest(pixels)


def _pixel_count(opened: Attempt) -> int:
    return 0 if isinstance(opened, str) else opened[0].size


def opening_ahead(
    entries: Sequence[ListedImage], room: int
) -> AbstractContextManager[list[Attempt]]:
    """Opens the first entries on another thread, until the block ends or `room` is used up.

    Small crops keep only one core busy, so the backgrounds can be decoded at the same time.
    """

    def attempts(room: int) -> Iterator[Attempt]:
        for entry in entries:
            if room <= 0:
                return
            yield (opened := _open(entry))
            room -= _pixel_count(opened)

    return collect_ahead(attempts(room))


def _read_again(entry: ListedImage, digest: bytes) -> Grey:
    if pixel_digest(pixels := entry.read()) != digest:
        raise CascadeError(
            f"{entry.name} has changed since it was first read. "
            "Leave the images as they are until the run ends."
        )
    return pixels


def survey(
    entries: Sequence[ListedImage],
    label: str,
    room: int,
    threads: int,
    notices: Notices,
    ahead: Sequence[Attempt] = (),
) -> list[Scene]:
    """The entries that can be used, with as many of their pixels as fit in `room` bytes."""
    usable = []
    rest = map_images(_open, entries[len(ahead) :], _pixel_count, label, threads, notices.progress)
    for entry, opened in zip(entries, itertools.chain(ahead, rest), strict=True):
        if isinstance(opened, str):
            notices.skip("unreadable images", opened)
            continue
        pixels, digest = opened
        size = (pixels.shape[1], pixels.shape[0])
        entry = upright_labels(entry, size, notices)
        if entry.labelled_size is not None and entry.labelled_size != size:
            notices.skip(
                "images of another size than their labels say",
                f"{entry.name} is {format_size(size)}, but was {format_size(entry.labelled_size)} "
                "when it was labelled. Label it again, or restore the image.",
            )
            continue
        read = partial(_read_again, entry, digest)
        scene = Scene(entry.name, size, digest, read, entry.read_bgr)
        scene.split, scene.from_vec = entry.split, entry.from_vec
        if entry.annotations is not None:
            scene.boxes, scene.ignored, scene.labels = settle_boxes(
                entry.annotations, size, notices
            )
            if not scene.is_crop:
                small = cv2.resize(pixels, THUMBNAIL, interpolation=cv2.INTER_AREA)
                scene.thumbnail = cast("Grey", small)
        if pixels.size <= room:
            scene.cached, room = pixels, room - pixels.size
        usable.append(scene)
    notices.fold()
    return usable
