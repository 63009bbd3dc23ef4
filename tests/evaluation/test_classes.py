"""Figures for each class, with a detector whose boxes are given."""

import re
from dataclasses import replace

import numpy as np
import pytest
from random_networks import refined_face_model

import cascade
from cascade.evaluation.summary import class_tables, steps
from cascade.evaluation.truth import image_hash

BOXES = [(0, 0, 30, 30), (40, 0, 30, 30), (80, 0, 30, 30)]
STRAY = (0, 50, 30, 30)
TRUTH = [(np.zeros((90, 120, 3), np.uint8), BOXES, ["cat", "dog", "Dog"])]


@pytest.fixture(autouse=True)
def detections(monkeypatch):
    """The cat is right, a dog is taken for a cat, a dog is right, and a box is on nothing."""
    found = cascade.Detections(
        np.array([*BOXES, STRAY], np.int32),
        np.array([0.9, 0.8, 0.7, 0.75]),
        ["cat", "cat", "dog", "dog"],
    )
    monkeypatch.setattr(cascade.Detector, "detect", lambda *_: found)
    monkeypatch.setattr(cascade.Detector, "detect_many", lambda _, images: (found for _ in images))


@pytest.fixture
def model():
    return refined_face_model(classes=("cat", "dog"), threshold=0.5)


def test_each_class_has_its_figures_and_the_headline_is_read_from_the_curve(model):
    result = cascade.evaluate(model, TRUTH)
    figures = result.as_dict()
    cat, dog = figures["classes"]["cat"], figures["classes"]["dog"]
    assert (cat["recall"], cat["precision"], cat["average_precision"]) == (1, 0.5, 1)
    assert (dog["recall"], dog["precision"], dog["average_precision"]) == (0.5, 0.5, 0.25)
    assert (figures["recall"], figures["found"], figures["false_boxes"]) == (2 / 3, 2, 2)
    assert result.average_precision == figures["average_precision"] == 0.625
    # One false box is allowed in all, not one in each class, and the second dog comes after two.
    assert result.mean_miss == figures["mean_miss"] == pytest.approx(2 / 3)
    assert figures["miss_at_1.0"] == result.curve.miss_at(1) == pytest.approx(2 / 3)


def test_the_false_boxes_per_image_are_those_of_all_classes_together(model):
    assert cascade.evaluate(model, TRUTH).as_dict()["false_per_image"] == 2


def test_the_confusion_matrix_shows_what_is_taken_for_what(model):
    result = cascade.evaluate(model, TRUTH)
    assert result.as_dict()["confusion"]["counts"] == [[1, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert class_tables(result)[1][2] == ["dog", "", "1", "1", "0"]


def test_the_report_shows_a_wrong_name_as_neither_a_miss_nor_a_stray_box(model, tmp_path):
    pixels, boxes, labels = TRUTH[0]
    result = cascade.evaluate(
        model, [(pixels, [*boxes, (80, 50, 30, 30)], [*labels, "<i>"])], class_name="all"
    )
    assert [miss.label for miss in result.misses] == ["<i>"]
    assert [row[-1] for row in result.confusion] == [0, 0, 1, 0]
    seen = replace(model, image_hashes=(image_hash(result.scenes[0]),))
    replace(result, model=seen).save_report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "2 of 4 found; 1 missed, and 1 wrong name" in page
    captions = re.findall("<figcaption><b>(.*?)</b>(.*?)<span>", page)
    assert captions[0][0] == "&lt;i&gt;"
    assert captions[1:] == [("dog", "named cat"), ("dog", "score 0.75")]
    assert "<h3>Confusion matrix</h3>" in page
    assert "was trained on at least 1 of these" in page


def test_only_the_steps_that_ran_are_described(model):
    refined, alone = (
        " ".join(steps(cascade.evaluate(model, TRUTH, class_name="all", refine=r)))
        for r in (True, False)
    )
    assert f"with {model.refiner.stages} of its {len(model.stages)} stages" in refined
    assert "names one of 2 classes" in refined
    assert f"with {len(model.stages)} stages" in alone
    assert "refiner" not in alone


def test_one_class_is_judged_by_the_boxes_that_name_it(model):
    result = cascade.evaluate(model, TRUTH, class_name="dog")
    assert (result.default.found, result.default.false_boxes, result.classes) == (1, 1, {})


def test_labels_without_classes_take_any_name(model):
    result = cascade.evaluate(model, [TRUTH[0][:2]])
    assert (result.default.found, result.default.false_boxes) == (3, 1)
