"""Positives from a single picture: copies of it, turned, lit and pasted on the backgrounds."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade.data.crops import SURROUNDINGS, resized, widened
from cascade.data.scene import Object, Scene
from cascade.errors import CascadeError
from cascade.media.images import Grey
from cascade.progress import Progress, Step
from cascade.units import Size

N_COPIES = 2000
MAX_BACKGROUNDS = 200  # each one used may have to be decoded again
DETAIL = 2  # pixels of a copy per window pixel
MAX_TURN = math.radians(20)
MAX_CORNER_SHIFT = 0.05  # of the side: a mild perspective
CONTRAST = (0.55, 1.15)
MAX_BRIGHTNESS = 30
MAX_SHADING = 20  # grey levels from the middle to an edge
MAX_BLUR = 0.6  # in window pixels
MAX_NOISE = 6

Floats = NDArray[np.float32]


class Cutout(NamedTuple):
    """A picture trimmed to its opaque part."""

    name: str
    grey: Grey
    alpha: Grey

    @property
    def size(self) -> Size:
        return self.grey.shape[1], self.grey.shape[0]


def cut_out(name: str, grey: Grey, alpha: Grey | None) -> Cutout:
    if alpha is None:
        return Cutout(name, grey, np.full_like(grey, 255))
    if alpha.shape != grey.shape:
        raise CascadeError(f"{name} is transparent and stored sideways. Save it again upright.")
    if not alpha.any():
        raise CascadeError(f"{name} is wholly transparent. Give a picture of the object.")
    x, y, w, h = cv2.boundingRect((alpha > alpha.max() // 2).astype(np.uint8))
    return Cutout(name, grey[y : y + h, x : x + w].copy(), alpha[y : y + h, x : x + w].copy())


def _layers(cutout: Cutout, size: Size) -> Floats:
    """[y, x, (grey times opacity, opacity)]: in this form hidden colours cannot leak into edges."""
    weighted = cast("Grey", cv2.multiply(cutout.grey, cutout.alpha, scale=1 / 255))
    opacity = resized(cutout.alpha, size) / 255
    return np.dstack([resized(weighted, size), opacity]).astype(np.float32)


def _posed(layers: Floats, canvas: Size, random: np.random.Generator) -> Floats:
    """The layers turned and tilted about the middle of the canvas."""
    size = np.array(layers.shape[1::-1])
    corners = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]) * size
    moved = corners + random.uniform(-MAX_CORNER_SHIFT, MAX_CORNER_SHIFT, (4, 2)) * size
    angle = random.uniform(-MAX_TURN, MAX_TURN)
    moved = moved @ [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
    source, target = corners + (size - 1) / 2, moved + (np.array(canvas) - 1) / 2
    matrix = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
    return cast("Floats", cv2.warpPerspective(layers, matrix, canvas))


def _backdrop(background: Grey, canvas: Size, random: np.random.Generator) -> Grey:
    height, width = background.shape
    largest = min(width / canvas[0], height / canvas[1], 4)
    zoom = largest * random.uniform(0.25, 1)
    w, h = max(int(canvas[0] * zoom), 1), max(int(canvas[1] * zoom), 1)
    x, y = random.integers(width - w + 1), random.integers(height - h + 1)
    return resized(background[y : y + h, x : x + w], canvas)


def _photographed(posed: Floats, backdrop: Grey, random: np.random.Generator) -> Grey:
    weighted, opacity = posed[..., 0], posed[..., 1]
    height, width = backdrop.shape
    contrast = random.uniform(*CONTRAST)
    across, down = random.uniform(-MAX_SHADING, MAX_SHADING, 2)
    light = np.linspace(-across, across, width) + np.linspace(-down, down, height)[:, None]
    light += 128 * (1 - contrast) + random.uniform(-MAX_BRIGHTNESS, MAX_BRIGHTNESS)
    scene = weighted * contrast + light * opacity + backdrop * (1 - opacity)
    blurred = cv2.GaussianBlur(scene, (7, 7), random.uniform(0.1, MAX_BLUR * DETAIL))
    # Many copies get almost no noise, since LBP tells flat paint from noisy paint.
    noise = random.standard_normal(scene.shape, np.float32) * MAX_NOISE * random.random() ** 2
    return cast("Grey", np.clip(blurred + noise + 0.5, 0, 255).astype(np.uint8))


def synthesise(
    cutout: Cutout, backgrounds: Sequence[Scene], window: Size, seed: int, progress: Progress
) -> list[Object]:
    """The copies. The box of each is where the picture would lie if it were not turned."""
    scale = DETAIL * window[0] / widened((0, 0, *cutout.size), window)[2]
    w, h = (max(round(side * scale), 1) for side in cutout.size)
    layers = _layers(cutout, (w, h))
    width, height = (math.ceil(side * DETAIL * (1 + 2 * SURROUNDINGS)) for side in window)
    box = ((width - w) / 2, (height - h) / 2, w, h)
    random = np.random.default_rng(seed)
    chosen = random.permutation(len(backgrounds))[:MAX_BACKGROUNDS]
    copies: dict[int, Object] = {}
    for turn, index in enumerate(chosen):
        background = backgrounds[index].grey()
        for number in range(turn, N_COPIES, len(chosen)):  # so that any first few are varied
            posed = _posed(layers, (width, height), random)
            pixels = _photographed(posed, _backdrop(background, (width, height), random), random)
            name, read = f"{cutout.name}, copy {number + 1}", partial(np.asarray, pixels)
            copies[number] = Object(Scene(name, (width, height), b"", read, boxes=()), box, number)
        progress(Step("Making positives", len(copies), N_COPIES))
    return [copies[number] for number in range(N_COPIES)]
