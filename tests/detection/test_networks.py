"""The refiner's run: its kernels against NumPy, and the candidates that the stumps give it."""

import dataclasses
import pickle
import shutil
import subprocess
import warnings
from pathlib import Path

import cv2
import numpy as np
import pytest
from random_networks import convolved, random_refiner, refined_face_model, sampled

import cascade
from cascade import _cpu
from cascade.boxes import overlaps
from cascade.detection import scan
from cascade.detection.networks import RefinerRun, distinct_edges
from cascade.errors import CascadeWarning
from cascade.model.networks import CERTAIN, Layer, Refiner

ROOT = Path(__file__).parents[2]
PHOTO = cv2.resize(cv2.imread(str(ROOT / "samples/test.jpg")), (200, 180))
COLOUR = cv2.add(PHOTO, np.random.default_rng(0).integers(0, 40, PHOTO.shape, np.uint8))
GREY = cv2.cvtColor(COLOUR, cv2.COLOR_BGR2GRAY)


def random_hits(n, seed=0):
    random = np.random.default_rng(seed)
    corners, sides = random.integers(-15, 170, (n, 2)), random.integers(18, 90, (n, 2))
    return np.hstack([corners, sides]).astype(np.int32), random.integers(0, 50, n).astype(float)


def as_candidates(boxes, totals=None):
    boxes = np.array(boxes, np.int32).reshape(-1, 4)
    candidates = np.zeros((len(boxes), 9), np.int32)
    candidates[:, :4] = 16 * np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    candidates[:, 7] = -np.arange(len(boxes)) if totals is None else totals
    candidates[:, 8] = 256
    return candidates


def refine(refiner, pixels, boxes, totals=None, threads=1):
    """Rows of x, y, w, h, confidence and label."""
    found = RefinerRun(refiner, threads).detect(pixels, as_candidates(boxes, totals))
    labels = [refiner.classes.index(name) for name in found.labels or ()] or [0] * len(found)
    return np.column_stack([found.boxes, found.scores * CERTAIN, labels]).astype(int)


def plain_patch(refiner, pixels, box):
    pixel = int(box[2:].sum()) * refiner.context * 256 // (2 * refiner.side)
    taps = min(max(-(pixel * 3 // 4 // -65536), 2), refiner.taps)
    count, places = refiner.side * taps, []
    for low, side in zip(box[:2].tolist(), box[2:].tolist(), strict=True):
        step = side * refiner.context * 256 // count
        places.append((2 * low + side) * 32768 - step * (count - 1) // 2 + step * np.arange(count))
    patch = sampled(pixels, *places, taps)
    centred = patch - int(patch.mean())
    gain = 24 * 256 // (int(np.abs(centred).mean()) + 8)
    return np.clip((centred * gain + 128 >> 8) + 64, 0, 127)


def plain_outputs(refiner, values):
    for layer in refiner.layers:
        scaled = convolved(layer, values)
        values = np.clip(scaled >> 22, 0, 127)
    return scaled.ravel() / 2**22 / 1024


def constant_refiner(odds, shifts=(0, 0, 0, 0), **settings):
    """Says the same of every box."""
    outputs = tuple(round(1024 * value) for value in (odds, *shifts))
    layers = Layer(4, 1, bytes(16), (0,), (1,)), Layer(1, 1, bytes(5), outputs, (1 << 22,) * 5)
    return Refiner(layers, 1, 4, 1, **{"looks": 1} | settings)


@pytest.mark.parametrize("instruction_set", _cpu.instruction_sets())
@pytest.mark.parametrize(
    "how",
    [
        {"taps": 2},
        {"channels": 1, "taps": 4},
        {"shapes": ((3, 1, 5), (5, 3, 17), (2, 2, 33), (1, 1, 9)), "taps": 4},
        {"shapes": ((20, 1, 70),), "taps": 1},
    ],
)
def test_one_look_gives_what_numpy_does(instruction_set, how, monkeypatch):
    monkeypatch.setenv("CASCADE_ISA", instruction_set)
    refiner = random_refiner(1, classes="abc", looks=1, context=350, **how)
    pixels, compared = COLOUR if refiner.sees_colour else GREY, 0
    for box in random_hits(25)[0]:
        odds, *rest = plain_outputs(refiner, plain_patch(refiner, pixels, box))
        shares = np.exp2(rest[4:]) / np.exp2(rest[4:]).sum()
        confidence = shares.max() / (1 + 2**-odds)
        edges = np.r_[box[:2], box[:2] + box[2:]] + rest[:4] * np.tile(box[2:], 2)
        edges = edges.clip(0, (200, 180, 200, 180))
        if confidence > 0.02 and (edges[2:] - edges[:2]).min() > 2:
            ((x, y, w, h, found_confidence, label),) = refine(refiner, pixels, box)
            assert (x, y, x + w, y + h) == pytest.approx(edges, abs=0.65)
            assert found_confidence / CERTAIN == pytest.approx(confidence, abs=0.003)
            assert label == shares.argmax()
            compared += 1
    assert compared >= 15


def test_threads_change_nothing():
    refiner, hits = random_refiner(2, looks=3, support=100), random_hits(300)
    expected = refine(refiner, COLOUR, *hits)
    assert len(np.unique(expected[:, 4])) > 5
    np.testing.assert_array_equal(refine(refiner, COLOUR, *hits, threads=3), expected)


def test_a_grey_refiner_sees_a_colour_picture_as_cv2s_grey():
    refiner, hits = random_refiner(channels=1), random_hits(100)
    np.testing.assert_array_equal(refine(refiner, COLOUR, *hits), refine(refiner, GREY, *hits))


def test_a_candidate_joins_a_better_one_in_nearly_its_place_in_any_order():
    boxes, totals = random_hits(600)[0], np.random.default_rng(1).permutation(600)
    alike = overlaps(boxes, boxes) > 154 / 256
    beaten = (alike & (totals[:, None] < totals)).any(axis=1)
    edges = as_candidates(boxes)[:, :4]
    means = (alike @ edges / alike.sum(axis=1, keepdims=True)).astype(int) / 16
    expected = sorted(means[~beaten].tolist())
    assert 100 < len(expected) < 500
    for order in (np.arange(600), np.argsort(totals), np.argsort(-totals)):
        assert (
            sorted(distinct_edges(as_candidates(boxes[order], totals[order])).tolist()) == expected
        )


def test_each_look_moves_the_box_and_the_picture_clips_it():
    refiner = constant_refiner(0, (-0.5, 0, 0, 0.25), looks=2)
    assert refine(refiner, GREY, (30, 10, 40, 32)).tolist() == [[0, 10, 70, 50, CERTAIN // 2, 0]]


def test_like_boxes_are_averaged_and_weaker_neighbours_go():
    boxes = [(10, 10, 40, 40), (22, 10, 40, 40), (10, 28, 40, 40), (100, 100, 40, 40)]
    assert refine(constant_refiner(1), GREY, boxes)[:, :4].tolist() == [
        [16, 10, 40, 40],
        [100, 100, 40, 40],
    ]
    assert len(refine(constant_refiner(1, overlap=110), GREY, boxes)) == 3


def test_a_box_that_overlaps_a_better_one_loses_odds_by_the_overlap():
    refiner = constant_refiner(4, overlap=154)
    found = [refine(refiner, GREY, [(10, 10, 40, 40), (x, 10, 40, 40)])[:, 4] for x in (33, 27, 24)]
    odds = np.log2(np.array(found) / (CERTAIN - np.array(found)))
    np.testing.assert_allclose(odds, [[4, 4], [4, 1.3], [4, -0.8]], atol=0.1)


@pytest.mark.parametrize(
    ("second", "expected"),
    [((20, 20, 20, 20), 2), ((80, 20, 20, 20), 2), ((81, 20, 20, 20), 4), ((20, 20, 150, 150), 4)],
    ids=["within", "half within", "under half", "around"],
)
def test_a_small_box_within_a_better_one_keeps_a_quarter_of_its_odds(second, expected):
    confidence = refine(constant_refiner(4), GREY, [(10, 10, 80, 80), second])[:, 4]
    np.testing.assert_allclose(
        np.log2(confidence / (CERTAIN - confidence)), [4, expected], atol=0.1
    )


def test_support_adds_to_the_odds():
    found = refine(constant_refiner(0, support=256), GREY, [(10, 10, 40, 40)] * 8)
    assert found[0, 4] / CERTAIN == pytest.approx(4 / 5, abs=0.002)  # eight hits at a half each


@pytest.mark.parametrize("refiner", [constant_refiner(-8), constant_refiner(5, (1, 0, -1, 0))])
def test_unlikely_and_empty_boxes_are_dropped(refiner):
    assert len(refine(refiner, GREY, (10, 10, 40, 40))) == 0


def test_the_detector_refines_unless_told_not_to():
    model = refined_face_model(classes=("cat", "dog"), threshold=0.25)
    detector = cascade.Detector(model, "cpu")
    found = detector.detect(COLOUR)
    assert detector.refines
    assert detector.needs_colour
    assert len(found.labels) == len(found.boxes) > 0
    assert set(found.labels) <= {"cat", "dog"}
    assert 0.25 <= found.scores.min() <= found.scores.max() <= 1
    assert len(cascade.Detector(model, "cpu", threshold=0).detect(COLOUR).boxes) > len(found.boxes)
    assert repr(pickle.loads(pickle.dumps(detector)).detect(COLOUR)) == repr(found)
    for how in ({"refine": False}, {"merge": "group"}):
        plain = cascade.Detector(model, "cpu", **how)
        assert not plain.refines
        assert not plain.needs_colour
        assert repr(plain.detect(COLOUR)) == repr(cascade.Detector(**how).detect(COLOUR))


def test_nms_iou_overrides_the_refiners_own():
    detectors = (cascade.Detector(refined_face_model(), threshold=0, nms_iou=v) for v in (0, None))
    apart, usual = (detector.detect(COLOUR).boxes for detector in detectors)
    assert (
        np.triu(overlaps(apart, apart), 1).max() < 0.15 < np.triu(overlaps(usual, usual), 1).max()
    )


@pytest.mark.parametrize("grey", [GREY, cv2.cvtColor(GREY, cv2.COLOR_GRAY2BGR)])
def test_a_colour_refiner_warns_of_a_grey_picture(grey):
    with pytest.warns(CascadeWarning, match="grey image"):
        assert cascade.Detector(refined_face_model(), threshold=0).detect(grey)
    with warnings.catch_warnings(action="error"):
        assert cascade.Detector(refined_face_model(channels=1), threshold=0).detect(grey)


def test_reach_finds_an_object_that_the_edge_cuts():
    photo = cv2.imread(str(ROOT / "samples/test.jpg"), cv2.IMREAD_GRAYSCALE)
    model = cascade.Detector().model
    x, y, w, h = cascade.Detector().detect(photo).boxes[0]
    cut, visible = photo[:, x + w // 5 :], (0, y, w - w // 5, h)

    def best_overlap(reach):
        refiner = constant_refiner(3, reach=int(reach))
        refiner = dataclasses.replace(refiner, stages=len(model.stages))
        found = cascade.Detector(dataclasses.replace(model, refiner=refiner)).detect(cut)
        return overlaps(found.boxes, visible).max(initial=0)

    assert best_overlap(w // 2) > 0.75 > best_overlap(0)


def crowd_of_faces():
    face = cv2.imread(str(ROOT / "samples/test.jpg"), cv2.IMREAD_GRAYSCALE)[20:210:4, 130:320:4]
    model = cascade.Detector().model
    refiner = dataclasses.replace(constant_refiner(3), stages=len(model.stages))
    return dataclasses.replace(model, refiner=refiner), np.tile(
        cv2.resize(face, (64, 64)), (12, 12)
    )


def test_there_is_no_limit_on_the_objects_in_a_frame():
    model, crowd = crowd_of_faces()
    found = cascade.Detector(model).detect(crowd)
    assert len({(x // 64, y // 64) for x, y in (found.boxes[:, :2] + 16).tolist()}) == 144


def test_hits_that_are_too_many_to_hold_come_in_parts(monkeypatch):
    detector = cascade.Detector(refined_face_model(stages=1), threshold=0)
    expected = detector.detect(COLOUR)
    monkeypatch.setattr(scan, "MAX_HITS", 100)
    assert len(expected) > 10 and all(map(np.array_equal, detector.detect(COLOUR), expected))


@pytest.mark.parametrize("compiler", [("gcc", "-xc", "-std=c99"), ("clang", "-xc++", "-std=c++11")])
@pytest.mark.parametrize("name", ["proposer", "refiner", "hit_grid"])
def test_the_statement_is_freestanding_c_and_cpp(tmp_path, compiler, name):
    if not shutil.which(compiler[0]):
        pytest.skip(f"needs {compiler[0]}")
    source = tmp_path / "use.c"
    source.write_text(f'#include "{ROOT}/cascade/ext/core/networks/{name}.h"\n')
    strict = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-ffreestanding", "-fsyntax-only"]
    subprocess.run([*compiler, *strict, source], check=True)
