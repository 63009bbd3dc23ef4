"""Models with long, late stages, whose few survivors are packed into full vectors."""

import cv2
import numpy as np
import pytest
from random_models import generated_picture, random_model

import cascade

pytestmark = pytest.mark.filterwarnings("ignore:the model fires on most windows")


def scored_hits(classifier, image):
    boxes, _, scores = classifier.detectMultiScale3(image, 1.45, 0, outputRejectLevels=True)
    return sorted(map(tuple, np.column_stack([boxes, scores]).tolist()))


@pytest.mark.parametrize(
    ("kind", "window", "depth", "tilted"),
    [
        ("lbp", (7, 6), 1, False),
        ("lbp", (24, 24), 1, False),
        ("lbp", (33, 15), 3, False),
        ("lbp", (66, 60), 3, False),  # its cells need 32 bits
        ("haar", (4, 5), 1, True),
        ("haar", (24, 24), 1, False),
        ("haar", (16, 31), 2, False),
        ("haar", (35, 14), 3, True),
    ],
    ids=str,
)
def test_hits_and_scores_equal_cv2(backend, tmp_path, kind, window, depth, tilted):
    path = tmp_path / "long.xml"
    random_model(1, kind, window, depth, tilted, n_stages=10, most_trees=70).save(path)
    image = generated_picture(np.random.default_rng(0), 640, 330, "noise")
    expected = scored_hits(cv2.CascadeClassifier(str(path)), image)
    assert scored_hits(cascade.CascadeClassifier(path, device="cpu"), image) == expected
    # cv2 steps by two pixels up to a scale of 2, and by one beyond.
    assert {width > 2 * window[0] for _, _, width, _, _ in expected} == {False, True}
