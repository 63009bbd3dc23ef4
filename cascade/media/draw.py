"""`cascade.draw`: boxes and their captions on a picture."""

import math
import os
from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade.errors import check_type
from cascade.files import PathLike
from cascade.media.images import Colour, read_colour, to_colour, to_grey

GREEN, BLACK = (80, 255, 0), (0, 0, 0)
MAX_LABELS = 200  # more would hide the picture


@runtime_checkable
class Found(Protocol):
    """What is drawn of a `Detections`."""

    @property
    def boxes(self) -> NDArray[np.int32]: ...
    @property
    def scores(self) -> NDArray[np.float64]: ...
    @property
    def labels(self) -> Sequence[str] | None: ...


def draw(image: NDArray[Any] | PathLike, found: Found) -> Colour:
    """A BGR copy of the image, with a box and a caption for each detection."""
    check_type("found", found, Found, "a Detections, as Detector.detect gives")
    if isinstance(image, str | os.PathLike):
        pixels = read_colour(image)
    else:
        to_grey(image)  # refuses what is no image
        pixels = to_colour(image).copy()
    draw_boxes(pixels, found)
    return pixels


def draw_boxes(pixels: Colour, found: Found) -> None:
    height, width = pixels.shape[:2]
    line = max(1, round(math.sqrt(width * height) / 300))
    font, font_size, stroke = cv2.FONT_HERSHEY_SIMPLEX, 0.25 + 0.13 * line, max(1, line // 3)
    boxes = np.rint(found.boxes).astype(int).tolist()
    for x, y, w, h in boxes:
        cv2.rectangle(pixels, (x, y), (x + w - 1, y + h - 1), GREEN, line)
    # The best are labelled last, so that nothing covers them.
    for index in np.argsort(found.scores, kind="stable")[-MAX_LABELS:]:
        label = f"{found.scores[index]:.1f}".removesuffix(".0")
        (text_width, text_height), _ = cv2.getTextSize(label, font, font_size, stroke)
        label_width, label_height = text_width + 2 * line + 2, text_height + 2 * line + 2
        x, y = boxes[index][:2]
        left, top = max(0, min(x - line // 2, width - label_width)), max(0, y - label_height)
        cv2.rectangle(pixels, (left, top, label_width, label_height), GREEN, cv2.FILLED)
        origin = (left + line + 1, top + line + text_height)
        cv2.putText(pixels, label, origin, font, font_size, BLACK, stroke, cv2.LINE_AA)
