"""Frames that are scanned together give what each gives alone."""

from dataclasses import replace

import numpy as np
import pytest
from random_models import generated_picture, random_model
from random_networks import random_refiner

import cascade
from cascade.detection import scan
from cascade.detection.scan import Record, Scales, Scan

SCAN = Scan(random_model(0, "lbp"), "cpu", 2)
SIZES = [(60, 50), (60, 50), (10, 10), (400, 400), (31, 90), (60, 50)]
FRAMES = [generated_picture(np.random.default_rng(0), *size, "noise") for size in SIZES]


def as_lists(results):
    return [[part.tolist() for part in found] for found in results]


def test_a_batch_gives_the_hits_and_the_merged_boxes_of_each_frame():
    assert as_lists(SCAN.many(FRAMES, Scales())) == as_lists(map(SCAN.hits, FRAMES))
    detector = cascade.Detector(SCAN.model, threshold=0)
    with pytest.warns(cascade.CascadeWarning, match="smaller than the model's window"):
        assert as_lists(detector.detect_many(FRAMES)) == as_lists(map(detector.detect, FRAMES))


def test_a_source_may_reuse_its_buffer_and_fail_late():
    def source():
        buffer = np.empty_like(FRAMES[0])
        for shift in range(3):
            buffer[:] = np.roll(FRAMES[0], shift)
            yield buffer
        raise OSError("unplugged")

    results = SCAN.many(source(), Scales())
    expected = [SCAN.hits(np.roll(FRAMES[0], shift)) for shift in range(3)]
    assert as_lists(next(results) for _ in range(3)) == as_lists(expected)
    with pytest.raises(OSError, match="unplugged"):
        next(results)


def test_the_limit_on_hits_holds_per_frame_unless_they_are_taken_in_parts(monkeypatch):
    small, large = SCAN.hits(FRAMES[0]), SCAN.hits(FRAMES[3])
    monkeypatch.setattr(scan, "MAX_HITS", len(small.scores))
    results = SCAN.many(FRAMES, Scales())
    assert as_lists([next(results)]) == as_lists([small])
    with pytest.raises(cascade.CascadeError, match="which is the limit"):
        list(results)
    parts = []
    next(SCAN.fill([Record(FRAMES[3], Scales(), take=parts.append)], 1))
    assert as_lists([map(np.concatenate, zip(*parts, strict=True))]) == as_lists([large])


def test_a_refiner_sees_each_frame_of_a_source_that_reuses_its_buffer():
    def source():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame
            yield buffer

    frames = list(np.random.default_rng(0).integers(0, 256, (4, 50, 60, 3), np.uint8))
    detector = cascade.Detector(replace(SCAN.model, refiner=random_refiner()), threshold=0)
    expected = as_lists(map(detector.detect, frames))
    assert as_lists(detector.detect_many(source())) == expected and expected[0][0]
