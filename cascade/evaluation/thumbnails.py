"""Small pictures of boxes in their surroundings, for the report's galleries."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np

from cascade.boxes import Box
from cascade.data.scene import Scene
from cascade.media.images import Colour

SIDE = 160
CONTEXT = 0.7  # added to the box's longer side, in its shorter ones
_GREEN, _RED = (85, 200, 40), (50, 60, 240)


def thumbnails(items: Sequence[tuple[Scene, Box]], *, false: bool) -> list[str]:
    """A data URL for each item. Objects are framed in green, and a `false` box in red."""
    urls = [""] * len(items)
    for scene in dict.fromkeys(scene for scene, _ in items):
        image = scene.colour()
        for index, (other, box) in enumerate(items):
            if other is scene:
                frames = [(found, _GREEN) for found in (scene.objects if false else [box])]
                urls[index] = _thumbnail(image, box, [*frames, (box, _RED)] if false else frames)
    return urls


def _thumbnail(image: Colour, box: Box, frames: Sequence[tuple[Box, tuple[int, int, int]]]) -> str:
    x, y, w, h = box
    side = max(w, h) + round(CONTEXT * min(w, h))
    left, top = x + (w - side) // 2, y + (h - side) // 2
    shift = np.array([[1, 0, -left], [0, 1, -top]], np.float64)
    around = cv2.warpAffine(image, shift, (side, side), borderValue=(128, 128, 128))
    smoothing = cv2.INTER_AREA if side > SIDE else cv2.INTER_LINEAR
    picture = cv2.resize(around, (SIDE, SIDE), interpolation=smoothing)
    for (x, y, w, h), colour in frames:
        corners = np.array([[x - left, y - top], [x + w - left, y + h - top]]) * SIDE // side
        first, last = corners.tolist()
        cv2.rectangle(picture, first, last, colour, 2)
    _, jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()
