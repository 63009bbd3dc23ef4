"""Cutting objects out of their pictures, and showing them through the window."""

import math
from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade import _cpu
from cascade.data.listed import Rectangle
from cascade.data.value import Crop
from cascade.media.images import Grey
from cascade.units import Size

SURROUNDINGS = 0.25  # kept on each side of the widened box, for jitter and margins
MAX_DETAIL = 3  # crops keep at most this many pixels per window pixel, along a side


def widened(box: Rectangle, shape: Size) -> Rectangle:
    """The smallest region of that shape around the box, about the same centre."""
    x, y, w, h = box
    wide, high = max(w, h * shape[0] / shape[1]), max(h, w * shape[1] / shape[0])
    return x - (wide - w) / 2, y - (high - h) / 2, wide, high


def resized(pixels: Grey, size: Size) -> Grey:
    """Resize as opencv_createsamples does on x86-64, with the same result on any processor."""
    (height, width, *channels), (new_width, new_height) = pixels.shape, size
    if new_width > width or new_height > height:
        return cast("Grey", cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR_EXACT))
    # cv2 sums in integers if it finds both ratios whole, and it computes them in this way.
    if (1 / (new_width / width)).is_integer() and (1 / (new_height / height)).is_integer():
        return cast("Grey", cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    result = np.empty((new_height, new_width, *channels), np.uint8)
    _cpu.shrink(np.atleast_3d(np.ascontiguousarray(pixels)), np.atleast_3d(result))
    return result


def cut_padded(
    pixels: Grey, left: int, top: int, width: int, height: int, mirrored: bool = False
) -> Grey:
    """A part of the pixels. Beyond them, their edge repeats, or they go on as a mirror image."""
    for axis, lines in enumerate((np.arange(top, top + height), np.arange(left, left + width))):
        period = 2 * pixels.shape[axis]
        taken = np.minimum(lines % period, (-1 - lines) % period) if mirrored else lines
        pixels = pixels.take(taken, axis, mode="clip")
    return pixels


def cut_crop(
    name: str, pixels: Grey, box: Rectangle, in_scene: bool, window: Size, group: int = 0
) -> Crop:
    """The object with its surroundings."""
    height, width = pixels.shape
    x, y, w, h = widened(box, window) if in_scene else box
    if in_scene or box != (0, 0, width, height):
        left, top = (max(math.floor(v), 0) for v in (x - w * SURROUNDINGS, y - h * SURROUNDINGS))
        right, bottom = math.ceil(x + w * (1 + SURROUNDINGS)), math.ceil(y + h * (1 + SURROUNDINGS))
        pixels = pixels[top:bottom, left:right].copy()  # a view would keep the whole scene alive
        height, width = pixels.shape
        box = (box[0] - left, box[1] - top, box[2], box[3])
    if w <= MAX_DETAIL * window[0] or h <= MAX_DETAIL * window[1]:
        return Crop(name, pixels, box, in_scene, group)
    # One scale for both sides, or the trainer's turns would shear the object.
    scale = MAX_DETAIL * max(window[0] / w, window[1] / h)
    small = resized(pixels, (max(round(width * scale), 1), max(round(height * scale), 1)))
    scale_x, scale_y = small.shape[1] / width, small.shape[0] / height
    box = (box[0] * scale_x, box[1] * scale_y, box[2] * scale_x, box[3] * scale_y)
    return Crop(name, small, box, in_scene, group)


def framed(crop: Crop, window: Size, margin: Size = (0, 0)) -> Rectangle:
    """The part of `crop.pixels` that the window shows. It may reach beyond them.

    The object fills the window but for `margin` window pixels on each side.
    """
    inner = (window[0] - 2 * margin[0], window[1] - 2 * margin[1])
    x, y, w, h = widened(crop.box, inner) if crop.in_scene else crop.box
    beside, above = margin[0] * w / inner[0], margin[1] * h / inner[1]
    return x - beside, y - above, w + 2 * beside, h + 2 * above


def _whole_pixels(start: float, length: float) -> tuple[int, int]:
    first = math.floor(start + 0.5)
    return first, max(math.floor(start + length + 0.5), first + 1)


def _shown(pixels: Grey, region: Rectangle) -> Grey:
    """The region, with the edge pixels repeated where it leaves the array."""
    height, width = pixels.shape
    if region == (0, 0, width, height):
        return pixels
    left, right = _whole_pixels(region[0], region[2])
    top, bottom = _whole_pixels(region[1], region[3])
    return cut_padded(pixels, left, top, right - left, bottom - top)


def patches(crops: Sequence[Crop], window: Size, margin: Size = (0, 0)) -> NDArray[np.uint8]:
    """The crops as the trainer sees them: [crop, y, x]."""
    result = np.empty((len(crops), window[1], window[0]), np.uint8)
    for index, crop in enumerate(crops):
        result[index] = resized(_shown(crop.pixels, framed(crop, window, margin)), window)
    return result
