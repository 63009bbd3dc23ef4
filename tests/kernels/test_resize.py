import platform

import cv2
import numpy as np
import pytest

from cascade.backends.cpu.backend import oriented
from cascade.backends.tiles import Tiles
from cascade.data.crops import resized
from cascade.training.mining.tiles import ORIENTATIONS, oriented_boxes


def test_levels_equal_cv2s_exact_resize(backend):
    random = np.random.default_rng(0)
    for _ in range(150):
        image = random.integers(0, 256, np.exp(random.uniform(0, 6.5, 2)).astype(int), np.uint8)
        height, width = (
            np.maximum(image.shape / np.exp(random.uniform(-0.3, 3.5, 2)), 1).astype(int).tolist()
        )
        x, y = int(random.integers(width)), int(random.integers(height))
        tile = Tiles.of(0, (width, height), (x, y), 1, 1)
        expected = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)
        np.testing.assert_array_equal(
            backend.cut([image], tile, (width - x, height - y))[0], expected[y:, x:]
        )


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="cv2 differs elsewhere")
@pytest.mark.parametrize("channels", [(), (3,)])
def test_shrinking_equals_cv2s_on_x86(channels):
    random = np.random.default_rng(0)
    sizes = [random.integers(1, 40, 2) for _ in range(400)]
    ratios = [*random.uniform(1, 9, (300, 2)), *random.choice([1, 1.5, 2, 3, 49], (100, 2))]
    for size, ratio in zip(sizes, ratios, strict=True):
        width, height = (size * ratio).astype(int)
        image = random.integers(0, 256, (height, width + 1, *channels), np.uint8)[:, 1:]
        expected = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA)
        np.testing.assert_array_equal(resized(image, size.tolist()), expected)


def test_a_tile_outside_its_level_is_refused(backend):
    with pytest.raises(ValueError, match="outside its level"):
        backend.cut([np.zeros((9, 9), np.uint8)], Tiles.of(0, (9, 9), (4, 0), 1, 1), (6, 6))


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_boxes_turn_with_their_image(orientation):
    image = np.zeros((20, 30), np.uint8)
    image[3:8, 5:16] = 200
    turned = oriented(image, orientation)
    box = oriented_boxes(np.array([[5, 3, 11, 5]]), (30, 20), orientation)[0]
    assert tuple(box) == cv2.boundingRect((turned != turned[0, 0]).astype(np.uint8))
