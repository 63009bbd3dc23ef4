import cv2
import numpy as np
import pytest

import cascade
from cascade.detection.grouping import group_hits, group_hits_at_each


def scattered(count, seed):
    """Clusters of all sizes, many of them inside others."""
    rng = np.random.default_rng(seed)
    sides = np.exp(rng.uniform(1, 5, (count // 5 + 1, 1))) * [1, 1.3]
    centres = np.c_[rng.uniform(-50, 250, sides.shape), sides][rng.integers(len(sides), size=count)]
    return (centres + rng.normal(0, 0.06, (count, 4)) * centres[:, 2:3]).astype(np.int32)


@pytest.mark.skipif(not hasattr(cv2, "groupRectangles"), reason="needs cv2.groupRectangles")
@pytest.mark.parametrize("count", [1, 20, 65, 300, 2000])
@pytest.mark.parametrize("eps", [0, 0.05, 0.2, 0.7])
def test_equals_cv2(count, eps):
    for threshold in (0, 1, 2, 3, 6):
        rects = scattered(count, seed=threshold)
        boxes, counts = cascade.group_rectangles(rects, threshold, eps)
        expected_boxes, expected_counts = cv2.groupRectangles(rects.tolist(), threshold, eps)
        np.testing.assert_array_equal(boxes, np.reshape(expected_boxes, (-1, 4)))
        np.testing.assert_array_equal(counts, np.ravel(expected_counts))


@pytest.mark.parametrize("count", [0, 3, 400])
def test_several_settings_at_once_equal_each_alone(count):
    boxes, scores = scattered(count, seed=1), np.random.default_rng(0).normal(size=count)
    settings = [0, 1, 2, 5, 9, 1000]
    for setting, groups in zip(settings, group_hits_at_each(boxes, scores, settings), strict=True):
        np.testing.assert_equal(groups, group_hits(boxes, scores, setting))


def test_the_mean_rounds_as_in_cv2():
    rects = [(6, 0, 50, 50)] * 7 + [(7, 0, 50, 50)] * 7  # 6.5 would round to 6
    assert cascade.group_rectangles(rects, 1)[0].tolist() == [[7, 0, 50, 50]]


def test_a_group_has_its_best_score():
    boxes = np.array([[0, 0, 20, 20], [90, 0, 20, 20]] * 2 + [[50, 50, 9, 9]], np.int32)
    _, counts, scores = group_hits(boxes, np.array([-3.0, 2, -1, 1, 9]), 1)
    assert counts.tolist() == [2, 2] and scores.tolist() == [-1, 2]


def test_a_model_that_fires_everywhere_gives_one_group():
    x, y = np.divmod(np.arange(500_000), 100)
    rects = np.c_[2 * x, 2 * y, np.full((len(x), 2), 24)]  # the sum of x passes 2^31
    boxes, counts = cascade.group_rectangles(rects, 3)
    assert boxes.tolist() == [[4999, 99, 24, 24]] and counts.tolist() == [len(rects)]


def test_empty_and_bad_input():
    assert cascade.group_rectangles([], 3)[0].shape == (0, 4)
    assert cascade.group_rectangles([[1, 2, 3, 4]], 10**30)[0].shape == (0, 4)
    with pytest.raises(ValueError, match="N x 4"):
        cascade.group_rectangles([1, 2, 3, 4], 1)
    with pytest.raises(TypeError, match="integers"):
        cascade.group_rectangles([[1.5, 2, 3, 4]], 1)
    with pytest.raises(ValueError, match="within"):
        cascade.group_rectangles([[2**40, 2, 3, 4]], 1)
    with pytest.raises(ValueError, match="eps"):
        cascade.group_rectangles([[1, 2, 3, 4]], 1, np.nan)
