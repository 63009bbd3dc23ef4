from pathlib import Path

import cv2
import numpy as np
import pytest

import cascade
from cascade.detection.parts import are_parts

FACE = (100, 100, 90, 90)


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        ([], []),
        ([FACE, (120, 120, 30, 30)], [False, True]),
        ([(120, 120, 30, 30), FACE], [False, False]),  # the small one is the better
        ([FACE, (110, 110, 60, 60)], [False, False]),  # NMS's own rule decides at this size
        ([FACE, (168, 120, 30, 30), (170, 120, 30, 30)], [False, True, False]),
        ([FACE, (0, 0, 30, 30)], [False, False]),
    ],
)
def test_parts(boxes, expected):
    assert are_parts(np.array(boxes, np.int32).reshape(-1, 4)).tolist() == expected


def test_the_bundled_model_gives_the_astronaut_one_box():
    image = cv2.imread(str(Path(__file__).parents[2] / "samples/test.jpg"), cv2.IMREAD_GRAYSCALE)
    detector = cascade.Detector(Path(cascade.__file__).parent / "model/face.xml")
    ((x, y, w, h),) = detector.detect(image).boxes
    assert x < 190 < 265 < x + w
    assert y < 90 < 160 < y + h
