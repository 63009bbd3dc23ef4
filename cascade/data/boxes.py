"""From boxes as people label them to whole pixels that lie in the image."""

import math
from collections.abc import Sequence

from cascade.boxes import Box
from cascade.data.listed import Annotation, ListedImage
from cascade.data.notices import Notices
from cascade.errors import CascadeError
from cascade.media.images import read_orientation
from cascade.units import Size, format_size

MAX_OVERHANG = 0.1  # of the box's side
MAX_COORDINATE = 1e9  # the readers refuse more, so that every box fits in 32 bits


def is_coordinate(value: float) -> bool:
    return abs(value) <= MAX_COORDINATE  # false for NaN too


def refuse_fractions(values: Sequence[float], where: str) -> None:
    """For the formats whose boxes are in pixels."""
    if all(0 <= v <= 1 for v in values) and not all(v.is_integer() for v in values):
        raise CascadeError(
            f"{where}: the box's values all lie within 0..1, so they look like YOLO's "
            "fractions. Give pixels, or pass the YOLO data set itself."
        )


def upright_labels(image: ListedImage, size: Size, notices: Notices) -> ListedImage:
    """Turns the labels that were drawn on the stored pixels, which an EXIF tag turns to `size`."""
    on_its_side = image.labelled_size == size[::-1] != size
    if not image.is_file or not (image.as_stored or on_its_side):
        return image
    orientation = read_orientation(image.name)
    swapped, across, down = (
        orientation >= 5,
        orientation in (2, 3, 6, 7),
        orientation in (3, 4, 7, 8),
    )
    if image.labelled_size and size != size[::-1] and swapped != on_its_side:
        return image
    if on_its_side and not image.as_stored:
        said = f"{image.name} was labelled before its EXIF tag turned it. Turning its boxes too."
        notices.warn("images labelled before their EXIF turn", said)

    def upright(annotation: Annotation) -> Annotation:
        x, y, w, h = _in_pixels(annotation, size[::-1] if swapped else size)
        x, y, w, h = (y, x, h, w) if swapped else (x, y, w, h)
        box = (size[0] - x - w if across else x, size[1] - y - h if down else y, w, h)
        return annotation._replace(box=box, relative=False)

    boxes = tuple(map(upright, image.annotations or ()))
    return image._replace(
        annotations=boxes, labelled_size=size if on_its_side else image.labelled_size
    )


def _in_pixels(annotation: Annotation, size: Size) -> Box:
    scales = size * 2 if annotation.relative else (1, 1, 1, 1)
    x, y, w, h = (
        math.floor(v * scale + 0.5) for v, scale in zip(annotation.box, scales, strict=True)
    )
    return x, y, w, h


def _overhangs(start: int, side: int, image_side: int) -> bool:
    beyond = max(-start, start + side - image_side)
    return beyond > max(MAX_OVERHANG * side, 1) or beyond >= side  # 1: rounding alone gives that


def _part_inside(box: Box, size: Size) -> Box:
    x, y, w, h = box
    left, top = max(x, 0), max(y, 0)
    return left, top, min(x + w, size[0]) - left, min(y + h, size[1]) - top


def settle_boxes(
    annotations: tuple[Annotation, ...], size: Size, notices: Notices
) -> tuple[tuple[Box, ...], tuple[Box, ...], tuple[str, ...]]:
    """The sorted objects and ignored regions of an image of this size, and the objects' classes."""
    objects: list[tuple[Box, str]] = []
    ignored: list[Box] = []
    for annotation in annotations:
        x, y, w, h = _in_pixels(annotation, size)
        said = f"{annotation.where}: the box {x} {y} {w} {h}"
        if w == 0 or h == 0:
            notices.skip("boxes of zero size", f"{said} has zero size (a stray click?).")
            continue
        box = (min(x, x + w), min(y, y + h), abs(w), abs(h))
        if w < 0 or h < 0:
            notices.warn(
                "boxes of negative size",
                f"{said} has a negative size. Using the rectangle between its two corners.",
            )
        if _overhangs(box[0], box[2], size[0]) or _overhangs(box[1], box[3], size[1]):
            if not annotation.ignored:
                notices.skip(
                    "boxes outside their image",
                    f"{said} lies more than a tenth outside its {format_size(size)} image.",
                )
            inside = _part_inside(box, size)
            if min(inside[2:]) > 0:
                ignored.append(inside)
        elif annotation.ignored:
            ignored.append(box)
        else:
            objects.append((box, annotation.label))
    objects = sorted(set(objects))  # a box that is given twice counts once
    boxes, labels = tuple(box for box, _ in objects), tuple(label for _, label in objects)
    return boxes, tuple(sorted(set(ignored))), labels
