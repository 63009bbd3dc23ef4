"""From surveyed pictures to the window and the crops, with warnings about doubtful ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.boxes import Box
from cascade.data.crops import cut_crop
from cascade.data.notices import Notices
from cascade.data.survey import OpenedImage, map_images, pixel_digest
from cascade.data.value import Crop
from cascade.errors import CascadeError
from cascade.media.images import read_alpha
from cascade.progress import Note, Warn
from cascade.units import Size, count, format_size

FILLS_PICTURE = 0.9  # a box with this share of the area marks a crop, not an object in a scene
MAX_STRETCH = 1.5
HARMLESS_SHARE = 0.01  # of the positives; every stage gives up about as many
MAX_ENLARGEMENT = 4


class Cut(NamedTuple):
    """What one picture gave."""

    crops: list[Crop]
    transparent: bool
    n_pixels: int


def object_boxes(image: OpenedImage) -> tuple[Box, ...]:
    return ((0, 0, *image.size),) if image.picture.boxes is None else image.picture.boxes


def _fills(box: Box, size: Size) -> bool:
    return box[2] * box[3] >= FILLS_PICTURE * size[0] * size[1]


def is_scene(image: OpenedImage) -> bool:
    """Whether the picture has anything to show but the object."""
    boxes = image.picture.boxes
    if boxes is None:
        return False
    return not any(_fills(box, image.size) for box in boxes + image.picture.ignored)


def _cut(image: OpenedImage, window: Size) -> Cut:
    name, boxes = image.picture.name, object_boxes(image)
    if not boxes:
        return Cut([], False, 0)
    pixels = image.pixels()
    crops = [cut_crop(name, pixels, box, not _fills(box, image.size), window) for box in boxes]
    alpha = read_alpha(name)  # None for arrays and samples, whose names have no such ending
    transparent = alpha is not None and any(
        (alpha[max(y, 0) : y + h, max(x, 0) : x + w] < 255).any() for x, y, w, h in boxes
    )
    return Cut(crops, transparent, pixels.size)


def _groups(images: list[OpenedImage], cuts: list[Cut]) -> list[int]:
    """A number for each picture, shared by pictures that have the same pixels in a crop."""
    leader = list(range(len(images)))

    def root(index: int) -> int:
        while leader[index] != index:
            index = leader[index]
        return index

    first_with: dict[bytes, int] = {}
    for index, (image, cut) in enumerate(zip(images, cuts, strict=True)):
        in_boxes = [pixel_digest(crop.pixels) for crop in cut.crops] if image.picture.boxes else []
        for digest in (image.digest, *in_boxes):
            one, other = root(first_with.setdefault(digest, index)), root(index)
            leader[max(one, other)] = min(one, other)
    numbers: dict[int, int] = {}
    return [
        numbers.setdefault(root(index), len(numbers)) if cut.crops else -1
        for index, cut in enumerate(cuts)
    ]


def _examples(names: list[str]) -> str:
    return ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")


def _warn_of_boxes(images: list[OpenedImage], window: Size, notices: Notices) -> None:
    """Crops are stretched to the window. Boxes in scenes are widened, which does no such harm."""
    boxes = [(image, box) for image in images for box in object_boxes(image)]
    sides = np.array([(*box[2:], *image.size) for image, box in boxes], np.float64)
    scales = sides[:, :2] / window

    def named(indices: NDArray[np.int64]) -> str:
        some = (boxes[index] for index in indices[:4])
        return _examples([f"{image.picture.name} ({format_size(box[2:])})" for image, box in some])

    stretch = scales.max(axis=1) / scales.min(axis=1)
    is_crop = sides[:, :2].prod(axis=1) >= FILLS_PICTURE * sides[:, 2:].prod(axis=1)
    if len(stretched := np.flatnonzero(is_crop & (stretch > MAX_STRETCH + 1e-9))):
        worst = stretched[np.argsort(-stretch[stretched], kind="stable")]
        notices.progress(
            (Warn if len(stretched) > HARMLESS_SHARE * len(boxes) else Note)(
                f"{count(len(stretched), 'positive')} must be stretched over {MAX_STRETCH} times "
                f"to fit the {format_size(window)} window, worst first: {named(worst)}. "
                "Crop each to the object, or give boxes."
            )
        )
    if len(specks := np.flatnonzero(scales.max(axis=1) * MAX_ENLARGEMENT < 1)):
        notices.progress(
            Warn(
                f"{count(len(specks), 'positive')} must be enlarged over {MAX_ENLARGEMENT} times "
                f"to fill the {format_size(window)} window: {named(specks)}. "
                "Remove them, or give a smaller --size."
            )
        )


def _warn_of_transparency(cuts: list[Cut], notices: Notices) -> None:
    transparent = [cut.crops[0].name for cut in cuts if cut.transparent]
    if transparent:
        notices.progress(
            Warn(
                f"transparent pixels in {count(len(transparent), 'positive')} "
                f"({_examples(transparent)}): the colour under the transparency is learned. "
                "Paste them on backgrounds first, or give one of them alone as --pos."
            )
        )


def vec_window(images: list[OpenedImage]) -> Size | None:
    """The size of the samples from .vec files, if there are any."""
    examples = {image.size: image.picture.name for image in reversed(images) if image.from_vec}
    if len(examples) > 1:
        sizes = " and ".join(f"{name} is {format_size(size)}" for size, name in examples.items())
        raise CascadeError(f"the .vec files differ: {sizes}. Give files of one size.")
    return next(iter(examples), None)


def cut_crops(
    images: list[OpenedImage], window: Size, threads: int, notices: Notices
) -> list[Crop]:
    """Every object of the pictures, in their order."""
    cuts = list(
        map_images(
            lambda image: _cut(image, window),
            images,
            len(images),
            lambda cut: cut.n_pixels,
            "Cutting out positives",
            threads,
            notices.progress,
        )
    )
    _warn_of_boxes(images, window, notices)
    _warn_of_transparency(cuts, notices)
    return [
        Crop(crop.name, crop.pixels, crop.box, crop.in_scene, group)
        for cut, group in zip(cuts, _groups(images, cuts), strict=True)
        for crop in cut.crops
    ]
