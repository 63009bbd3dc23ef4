"""`cascade.draw`: boxes and their captions on a picture."""

import math
import os
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, runtime_checkable

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade.errors import check_type
from cascade.files import PathLike
from cascade.media.captions import BGR, paint_caption
from cascade.media.images import Colour, read_colour, to_colour, to_grey

# Light enough for black text. The first is for boxes without a class.
PALETTE: tuple[BGR, ...] = (
    *((80, 255, 0), (255, 110, 255), (0, 150, 255), (255, 240, 0), (0, 245, 255), (100, 90, 255)),
    *((255, 150, 90), (255, 255, 255), (210, 190, 255), (255, 150, 190), (130, 180, 0)),
    *((110, 160, 200), (200, 255, 190), (170, 170, 170), (0, 180, 170), (255, 215, 180)),
)
MOST_CAPTIONS = 200  # more would hide the picture
LONGEST_NAME = 30


@runtime_checkable
class Found(Protocol):
    """What is drawn of a `Detections`."""

    @property
    def boxes(self) -> NDArray[np.int32]: ...
    @property
    def scores(self) -> NDArray[np.float64]: ...
    @property
    def labels(self) -> Sequence[str] | None: ...
    @property
    def ids(self) -> Sequence[int] | None: ...


def draw(image: NDArray[Any] | PathLike, found: Found) -> Colour:
    """A BGR copy of the image with the boxes. A caption has the track's id, class and score."""
    check_type("found", found, Found, "a Detections, as Detector.detect gives")
    if isinstance(image, str | os.PathLike):
        pixels = read_colour(image)
    else:
        to_grey(image)  # refuses what is no image
        pixels = to_colour(image).copy()
    draw_boxes(pixels, found, {})
    return pixels


def draw_boxes(pixels: Colour, found: Found, colours: dict[str, BGR]) -> None:
    """`colours` holds those of the classes drawn so far, and gets the new ones.

    A box that is a label, and no detection, has NaN for its score.
    """
    line = max(1, round(math.sqrt(pixels.shape[0] * pixels.shape[1]) / 300))
    boxes = np.rint(found.boxes).astype(int).tolist()
    names = [str(label) for label in found.labels or ()]
    _add_colours(colours, names)
    painted = [colours[name] for name in names] or [PALETTE[0]] * len(boxes)
    for (x, y, w, h), colour in zip(boxes, painted, strict=True):
        cv2.rectangle(pixels, (x, y), (x + w - 1, y + h - 1), colour, line)
    # The best get their captions last, so that nothing covers them.
    for index in np.argsort(found.scores, kind="stable")[-MOST_CAPTIONS:]:
        words = [f"#{found.ids[index]}"] if found.ids else []
        words += [names[index][:LONGEST_NAME]] if names else []
        words += [] if math.isnan(score := found.scores[index]) else [_score_text(score)]
        if not words:
            continue
        x, y = boxes[index][:2]
        paint_caption(pixels, " ".join(words), (x - line // 2, y), painted[index], line, above=True)


def _score_text(score: float) -> str:
    return f"{score:.2f}" if abs(score) < 1 else f"{score:.1f}".removesuffix(".0")


def _add_colours(colours: dict[str, BGR], names: Iterable[str]) -> None:
    """A name picks its colour, the same in every picture, unless another class has taken it."""
    for name in sorted(set(names) - colours.keys()):
        first = zlib.crc32(name.encode(errors="replace")) % len(PALETTE)
        choices = PALETTE[first:] + PALETTE[:first]
        colours[name] = min(choices, key=list(colours.values()).count)
