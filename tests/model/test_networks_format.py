"""Networks in the model's file: they return whole, others pass over them, and damage is refused."""

import dataclasses
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from random_networks import proposed_face_model, random_refiner, refined_face_model

import cascade
from cascade.errors import CascadeError
from cascade.model.formats.write import to_xml
from cascade.model.networks import PROPOSER_SETTINGS, REFINER_SETTINGS
from cascade.model.validate import validate

PHOTO = Path(__file__).parents[2] / "samples/test.jpg"
NAMES = ("plain", "two words", " 1 ", '<a href="x">&amp;%20', "Grüße 猫", "line\nbreak", "猫" * 200)
MODEL = refined_face_model(classes=NAMES, threshold=0.37, reach=9, support=30)
XML = to_xml(MODEL)
PROPOSED = proposed_face_model()


def test_a_refiner_returns_whole_with_any_class_names():
    assert cascade.load(XML) == MODEL


def test_a_proposer_returns_whole_and_needs_its_refiner():
    assert cascade.load(to_xml(PROPOSED)) == PROPOSED
    with pytest.raises(CascadeError, match="a proposer but no refiner"):
        validate(dataclasses.replace(PROPOSED, refiner=None))
    with pytest.raises(CascadeError, match=r"its proposer.*checksum"):
        cascade.load(re.sub(rb"<biases>-?", rb"<biases>7", to_xml(PROPOSED), count=1))


def test_only_a_model_with_a_refiner_has_the_new_version():
    assert b"<formatVersion>3<" in XML
    assert b"<formatVersion>1<" in to_xml(dataclasses.replace(MODEL, refiner=None))


@pytest.mark.skipif(not hasattr(cv2, "CascadeClassifier"), reason="needs cv2's detector")
def test_cv2_runs_the_file_as_the_plain_cascade(tmp_path):
    grey, found = cv2.imread(str(PHOTO), cv2.IMREAD_REDUCED_GRAYSCALE_2), []
    for model in (PROPOSED, dataclasses.replace(MODEL, refiner=None)):
        model.save(tmp_path / "model.xml")
        boxes = cv2.CascadeClassifier(str(tmp_path / "model.xml")).detectMultiScale(grey)
        found.append(sorted(np.asarray(boxes).tolist()))
    assert found[0] == found[1] != []


def test_scikit_image_loads_the_file(tmp_path):
    feature = pytest.importorskip("skimage.feature")
    MODEL.save(tmp_path / "model.xml")
    assert feature.Cascade(str(tmp_path / "model.xml")).stages_number == len(MODEL.stages)


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (rb'(<weights>\n")....', rb"\1AAAA", "checksum"),
        (rb'(<weights>\n").', rb"\1*", "not base64"),
        (rb'(<weights>\n)".*"\n', rb"\1", "checksum"),
        (rb"<biases>-?", rb"<biases>7", "checksum"),
        (rb"<kernel>4", rb"<kernel>3", "weights and 16 scales"),
        (rb"<stride>2", rb"<stride>0", "stride of 0"),
        (rb"<stride>2", rb"<stride>1", "does not cover"),
        (rb"<proposing>3", rb"<proposing>99", "stages = 99"),
        (rb"<channels>3", rb"<channels>2", "2 channels"),
        (rb"<confidence>0.37", rb"<confidence>nan", "threshold nan"),
        (rb"<looks>2</looks>", rb"", "<looks> is missing"),
        (rb'<_>"plain"</_>', rb"", "12 outputs where a box and its classes need 11"),
        (rb'"plain"', rb'"two words"', "two classes of one name"),
        (rb'"plain"', rb'"%ff"', "not percent-encoded"),
        (rb"(?s)<layers>.*</layers>", rb"<layers></layers>", "2 to 16 layers"),
    ],
)
def test_a_damaged_refiner_is_refused(pattern, replacement, cause):
    with pytest.raises(CascadeError, match=f"its refiner.*{cause}"):
        cascade.load(re.sub(pattern, replacement, XML, count=1))


@pytest.mark.parametrize(
    ("kind", "name", "limits"),
    [("proposer", *each) for each in PROPOSER_SETTINGS.items()]
    + [("refiner", *each) for each in REFINER_SETTINGS.items()],
)
def test_each_setting_has_its_limits(kind, name, limits):
    for value in (limits[0] - 1, limits[1] + 1, 2.0, None):
        network = dataclasses.replace(getattr(PROPOSED, kind), **{name: value})
        with pytest.raises(CascadeError, match=f"its {kind} has {name} = "):
            cascade.Detector(dataclasses.replace(PROPOSED, **{kind: network}))


def test_a_refiner_that_would_take_too_long_is_refused():
    refiner = random_refiner(side=128, shapes=((9, 1, 32), (8, 16, 4)))
    with pytest.raises(CascadeError, match="multiplications"):
        validate(dataclasses.replace(MODEL, refiner=refiner))
