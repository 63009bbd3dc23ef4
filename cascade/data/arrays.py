"""Images and labelled scenes that a program passes as arrays."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascade.data.boxes import is_coordinate, refuse_fractions
from cascade.data.listed import Annotation, ListedImage, image_file
from cascade.errors import CascadeError
from cascade.files import PathLike
from cascade.media.images import to_colour, to_grey

LabelledScene = (
    tuple[NDArray[Any] | PathLike, ArrayLike]
    | tuple[NDArray[Any] | PathLike, ArrayLike, Sequence[str | int]]
)
FORM = "A scene is (image, boxes) or (image, boxes, labels), with rows of x, y, width, height."


def is_scene(part: object) -> bool:
    """Whether this is (image, boxes, ...), and not two or three images."""
    if not isinstance(part, tuple | list) or len(part) not in (2, 3):
        return False
    image, boxes = part[:2]
    if not isinstance(image, str | os.PathLike | np.ndarray):
        return False
    if isinstance(boxes, np.ndarray):
        return boxes.size == 0 or (boxes.dtype != np.uint8 and boxes.shape[-1:] == (4,))
    return isinstance(boxes, tuple | list) and not is_scene(boxes)


def from_array(array: NDArray[Any], name: str) -> ListedImage:
    try:
        to_grey(array)
    except CascadeError as error:
        raise CascadeError(f"{name}: {error}") from None
    return ListedImage(name, partial(to_grey, array), read_bgr=partial(to_colour, array))


def from_scene(scene: Sequence[Any], name: str) -> ListedImage:
    if len(scene) not in (2, 3):
        raise CascadeError(f"{name} has {len(scene)} items. {FORM}")
    image, boxes, labels = scene[0], scene[1], scene[2] if len(scene) == 3 else None
    try:
        rows = np.array(boxes, np.float64, ndmin=2)
    except (TypeError, ValueError):
        raise CascadeError(f"{name}: the boxes are not rows of numbers. {FORM}") from None
    if rows.size and rows.shape[1:] != (4,):
        raise CascadeError(f"{name}: the boxes have shape {np.shape(boxes)}. {FORM}")
    rows = rows.reshape(-1, 4)
    names = [""] * len(rows) if labels is None else np.array(labels, str, ndmin=1).tolist()
    if len(names) != len(rows):
        raise CascadeError(f"{name} has {len(rows)} boxes and {len(names)} labels. {FORM}")
    annotations = []
    for index, ((x, y, w, h), label) in enumerate(zip(rows.tolist(), names, strict=True)):
        box, where = (x, y, w, h), f"{name}, box {index}"
        if not all(map(is_coordinate, box)):
            raise CascadeError(f"{where}: {box} are not coordinates. {FORM}")
        refuse_fractions(box, where)
        annotations.append(Annotation(box, where, str(label)))
    is_path = isinstance(image, str | os.PathLike)
    listed = image_file(os.fspath(image)) if is_path else from_array(image, f"{name}[0]")
    return listed._replace(annotations=tuple(annotations))
