from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import cascade
from cascade.cli.model_files import BUNDLED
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


@pytest.fixture
def astronaut():
    return cv2.imread(str(Path(__file__).parents[2] / "samples/test.jpg"), cv2.IMREAD_GRAYSCALE)


def test_the_astronaut_gets_the_best_box_and_her_features_get_none(astronaut, monkeypatch):
    model = cascade.load(BUNDLED)
    # The first stages alone also fire on eyes and the like.
    detector = cascade.Detector(replace(model, stages=model.stages[:6]), threshold=-np.inf)
    boxes = detector.detect(astronaut).boxes
    x, y, w, h = boxes[0]
    assert x < 190 < 265 < x + w
    assert y < 90 < 160 < y + h
    assert not are_parts(boxes).any()
    monkeypatch.setattr("cascade.detection.detector.are_parts", lambda b: np.zeros(len(b), bool))
    assert are_parts(detector.detect(astronaut).boxes).any()


def test_the_bundled_model_gives_the_astronauts_face_one_box(astronaut):
    found = cascade.Detector(BUNDLED).detect(astronaut)
    (x, y, w, h), *others = found.boxes
    assert x < 190 < 265 < x + w
    assert y < 90 < 160 < y + h
    assert len(others) <= 1  # the default threshold allows an occasional false box
    assert not any(x < a + c / 2 < x + w and y < b + d / 2 < y + h for a, b, c, d in others)
