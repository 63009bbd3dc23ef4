import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest

import cascade
from cascade.model.load import BUNDLED

PHOTO = Path(__file__).parents[2] / "samples/test.jpg"


def test_detections_with_labels_still_unpack_as_a_pair_and_pickle():
    found = cascade.Detections(np.ones((1, 4), np.int32), np.ones(1), ["cat"])
    boxes, scores = copy = pickle.loads(pickle.dumps(found))
    assert (boxes.tolist(), scores.tolist(), copy.labels) == ([[1, 1, 1, 1]], [1], ("cat",))


def test_the_default_detector_takes_a_path_and_finding_nothing_is_false():
    detector = cascade.Detector()
    found = detector.detect(PHOTO)
    assert found and found.labels is None
    assert np.array_equal(found.boxes, detector.detect(cv2.imread(str(PHOTO), 0)).boxes)
    assert not detector.detect(np.zeros((50, 50), np.uint8))


def test_draw_marks_a_copy():
    image = cv2.imread(str(PHOTO))
    found = cascade.Detector().detect(image)
    x, y, w, h = found.boxes[0]
    assert cascade.draw(image, found)[y + h - 1, x + w // 2].tolist() == [80, 255, 0]
    assert np.array_equal(image, cv2.imread(str(PHOTO)))


def test_a_model_loads_from_bytes():
    assert cascade.load(BUNDLED.read_bytes()) == cascade.load(BUNDLED)


THREE = cascade.Detections(np.arange(12).reshape(3, 4), [0.9, 0.5, 0.7], list("abc"), [7, 8, 9])


@pytest.mark.parametrize(
    ("which", "rows"),
    [
        (THREE.scores > 0.6, [0, 2]),
        ([False, True, False], [1]),
        (slice(2), [0, 1]),
        (np.array([2, 0]), [2, 0]),
        (THREE.scores.argmin(), [1]),
        (-1, [2]),
        ([], []),
    ],
)
def test_a_selection_keeps_each_box_with_its_score_label_and_id(which, rows):
    boxes, scores = chosen = THREE[which]
    assert (len(THREE), len(chosen), bool(chosen)) == (3, len(rows), bool(rows))
    assert np.array_equal(boxes, THREE.boxes[rows]) and np.array_equal(scores, THREE.scores[rows])
    assert chosen.labels == tuple("abc"[row] for row in rows)
    assert chosen.ids == tuple(7 + row for row in rows)


@pytest.mark.parametrize(
    "call",
    [
        "Detector(None)",
        "Detector(threads='2')",
        "Detector(threads=1.5)",
        "Detector(device=0)",
        "Detector(scale_factor='1.1')",
        "Detector(threshold='high')",
        "Detector(nms_iou=[0.2])",
        "Detector(min_neighbors=None)",
        "Detector(enlarge=None)",
        "Detector(min_size=30)",
        "Detector().detect([1, 2])",
        "list(Detector().detect_many('photos'))",
        "list(Detector().detect_many(3))",
        "Detections('boxes', 'scores')",
        "Detections([[1, 2, 3]], [1])",
        "Detections([[1, 2, 3, 4]], [1], 'cat')",
        "Detections([[1, 2, 3, 4]], [1, 2])",
        "THREE['boxes']",
        "draw(PHOTO, [[1, 2, 3, 4]])",
        "draw(None, THREE)",
        "frames(None)",
        "frames(['a.jpg'])",
        "load(3)",
        "load(BUNDLED).save(None)",
        "export(3, 'a.xml')",
        "export(BUNDLED, 3)",
        "nms([[0, 0, 1, 1, 1]], 0.5)",
        "nms(np.ones((1, 5)), '0.5')",
        "nms(np.ones((1, 5)), 0.5, 'cuda')",
        "batched_nms(np.ones((1, 5)), ['cat'], 0.5)",
        "group_rectangles([[0, 0, 1, 1]], '1')",
        "set_num_threads('all')",
    ],
)
def test_an_argument_of_a_wrong_type_raises_our_error(call):
    with pytest.raises(cascade.CascadeError):
        eval(call, globals() | {name: getattr(cascade, name) for name in cascade.__all__})
