"""The proposer's run against NumPy, and detection at any resolution and in any crowd."""

import dataclasses
import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
from random_networks import convolved, proposed_face_model, random_proposer, sampled

import cascade
from cascade import _cpu
from cascade.boxes import overlaps
from cascade.detection.networks import ProposerRun
from cascade.detection.sizes import Sizes
from cascade.model.load import BUNDLED
from cascade.model.networks import CERTAIN

PHOTO = cv2.imread(str(Path(__file__).parents[2] / "samples/test.jpg"))
SMALL = np.ascontiguousarray(PHOTO[30:240:2, 100:370:2])


def plain_candidates(proposer, pixels, size):
    """Rows of four edges and the odds, from one whole level."""
    step, cell = size * 65536 // 20, int(np.prod([layer.stride for layer in proposer.layers]))
    taps = min(max(-(step * 3 // 4 // -65536), 2), 4)
    places = [
        step // taps // 2
        + step // taps * np.arange(-(side * 65536 // -(step * cell)) * cell * taps)
        for side in pixels.shape[1::-1]
    ]
    values = sampled(pixels, *places, taps) >> 1
    for layer in proposer.layers:
        before, after = (layer.kernel - 1) // 2, layer.kernel // 2
        scaled = convolved(layer, np.pad(values, ((before, after), (before, after), (0, 0))))
        values = np.clip(scaled >> 22, 0, 127)
    outputs = np.trunc(scaled / 2**22)
    y, x = np.nonzero(outputs[..., 0] >= proposer.least_odds)
    centres = np.column_stack([x, y, x, y]) * cell + cell / 2
    edges = (centres + [-14, -14, 14, 14] + 28 * outputs[y, x, 1:] / 1024) * step / 65536
    return np.column_stack([edges.clip(0, pixels.shape[1::-1] * 2), outputs[y, x, 0]])


@pytest.mark.parametrize("instruction_set", _cpu.instruction_sets())
@pytest.mark.parametrize(
    ("size", "how"),
    [
        (11, {}),
        (33, {"channels": 1}),
        (70, {"shapes": ((3, 1, 5), (5, 2, 17), (2, 2, 33))}),
        (95, {"shapes": ((1, 2, 40), (8, 1, 3))}),
    ],
)
def test_a_level_gives_what_numpy_does(instruction_set, size, how, monkeypatch):
    monkeypatch.setenv("CASCADE_ISA", instruction_set)
    proposer = random_proposer(3, least_odds=-1500, **how)
    pixels = SMALL if proposer.sees_colour else SMALL[..., 1].copy()
    expected = plain_candidates(proposer, pixels, size)
    expected = expected[(expected[:, 2:4] - expected[:, :2] >= 1).all(axis=1)]
    found = ProposerRun(proposer, 3).candidates(pixels, size, size)
    assert len(expected) > 20
    np.testing.assert_array_equal(found[:, 7], expected[:, 4])
    np.testing.assert_allclose(found[:, :4] / 16, expected[:, :4], atol=0.2)
    np.testing.assert_allclose(
        found[:, 4] / CERTAIN, 1 / (1 + 2 ** (-expected[:, 4] / 1024)), atol=2e-3
    )


def test_levels_are_octaves_up_to_the_largest_size():
    run = ProposerRun(random_proposer(), 1)
    levels = [run.candidates(SMALL, size, size) for size in (15, 30, 60)]
    np.testing.assert_array_equal(run.candidates(SMALL, 15, 61), np.vstack(levels))
    np.testing.assert_array_equal(run.candidates(SMALL, 15, 60), np.vstack(levels[:2]))


def test_threads_and_pickling_change_nothing():
    detector = cascade.Detector(proposed_face_model(), threads=1, threshold=0)
    found = detector.detect(PHOTO)
    assert len(found) > 30
    for other in (
        cascade.Detector(detector.model, threads=5, threshold=0),
        pickle.loads(pickle.dumps(detector)),
    ):
        assert all(map(np.array_equal, other.detect(PHOTO), found))


def test_sizes_that_are_asked_for_bound_the_boxes():
    sizes = {"min_size": (40, 44), "max_size": (70, 66)}
    sides = cascade.Detector(proposed_face_model(), threshold=0, **sizes).detect(PHOTO).boxes[:, 2:]
    assert len(sides) and (sides >= (40, 44)).all() and (sides <= (70, 66)).all()


def test_a_models_sizes_serve_another_resolution_and_a_wider_view():
    model = dataclasses.replace(proposed_face_model(least=60, largest=200), scene_side=640)
    sizes = Sizes(dataclasses.replace(model, sizes=((60, 30), (200, 100))))
    frames = (320, 240), (480, 640), (2560, 1920)
    assert [sizes.for_proposer(model.proposer, frame) for frame in frames] == [
        (30, 200),
        (60, 200),
        (60, 800),
    ]
    assert sizes.for_stumps((320, 240)) == ((30, 15), (200, 100))
    assert sizes.for_stumps((2560, 1920)) == ((60, 30), (800, 400))


@pytest.mark.parametrize("scene_side", [512, None], ids=["recorded", "from 0.1.0"])
def test_the_stumps_find_their_object_at_half_the_resolution(scene_side):
    face = cascade.Detector().detect(PHOTO).boxes[0]
    sizes = (int(0.9 * face[2]),) * 2, (int(1.2 * face[2]) if scene_side else 500,) * 2
    model = dataclasses.replace(cascade.load(BUNDLED), sizes=sizes, scene_side=scene_side)
    for scale in (0.5, 1, 2):
        found = cascade.Detector(model).detect(cv2.resize(PHOTO, None, fx=scale, fy=scale))
        assert overlaps(found.boxes, face * scale).max(initial=0) > 0.6
