"""Black text on a coloured ground. OpenCV's font has only ASCII, so Pillow writes the rest."""

import contextlib
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from cascade.media.images import Colour, Grey

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont

BGR = tuple[int, int, int]

# Pillow finds these in the system's font folders: Linux's, then Windows', then macOS's.
FONTS = (
    *("DejaVuSans.ttf", "NotoSans-Regular.ttf", "NotoSansCJK-Regular.ttc", "wqy-zenhei.ttc"),
    *("arial.ttf", "msyh.ttc", "malgun.ttf", "Nirmala.ttf"),
    *("Arial Unicode.ttf", "Hiragino Sans GB.ttc"),
)


def paint_caption(
    pixels: Colour, text: str, corner: Sequence[int], ground: BGR, line: int, above: bool = False
) -> int:
    """Paints below `corner`, or `above` it, within the picture. Returns the caption's height.

    `line` is the thickness of the picture's lines, which sets the size of the text.
    """
    ink = _ink("".join(letter if letter.isprintable() else "?" for letter in text), line)
    ink = ink[: pixels.shape[0], : pixels.shape[1]]
    height, width = ink.shape
    left = max(0, min(corner[0], pixels.shape[1] - width))
    top = max(0, min(corner[1] - height * above, pixels.shape[0] - height))
    pixels[top : top + height, left : left + width] = (1 - ink[..., None] / 255) * ground
    return int(height)


@lru_cache(maxsize=256)
def _ink(text: str, line: int) -> Grey:
    """How much the text covers each pixel of its caption."""
    face, scale, stroke = cv2.FONT_HERSHEY_SIMPLEX, 0.25 + 0.13 * line, max(1, line // 3)
    (_, rise), drop = cv2.getTextSize("Ag", face, scale, stroke)
    baseline, margin = rise + line + 1, line + 1
    font = None if text.isascii() else _font_for(frozenset(text) - set("0123456789"))
    if font is None:
        text = text.encode("ascii", "backslashreplace").decode()  # names stay distinct
        (width, _), _ = cv2.getTextSize(text, face, scale, stroke)
        ink = np.zeros((baseline + drop + 1, width + 2 * margin), np.uint8)
        cv2.putText(ink, text, (margin, baseline), face, scale, (255,), stroke, cv2.LINE_AA)
        return ink
    from PIL import Image, ImageDraw

    font = font.font_variant(size=round(1.25 * rise))
    page = Image.new("L", (round(font.getlength(text)) + 2 * margin, baseline + drop + 1))
    ImageDraw.Draw(page).text((margin, baseline), text, 255, font, anchor="ls")
    return np.asarray(page)


@lru_cache(maxsize=256)
def _font_for(letters: frozenset[str]) -> "FreeTypeFont | None":
    """The first font that has all these letters."""
    from PIL import ImageFont

    for name in FONTS:
        with contextlib.suppress(OSError):
            font = ImageFont.truetype(name, 16)
            missing = bytes(font.getmask("\uffff"))  # no font has this one
            if all(bytes(font.getmask(letter)) != missing for letter in letters - {" "}):
                return font
    return None
