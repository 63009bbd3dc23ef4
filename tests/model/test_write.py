import gzip
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from random_models import generated_picture, random_model

import cascade
from cascade.model.features import FeatureSpace, feature_of
from cascade.model.formats.current import read_feature
from cascade.model.formats.old import to_old_xml
from cascade.model.formats.storage import MAX_BYTES, MAX_TAGS, single_text
from cascade.model.formats.write import to_xml
from cascade.model.validate import MAX_NODES, MAX_STAGES
from cascade.model.value import Cascade, HaarFeature, HaarRect, Node, Stage, Tree

IMAGE = generated_picture(np.random.default_rng(0), 90, 70, "smooth")


def cv2_hits(path):
    classifier = cv2.CascadeClassifier(str(path))
    boxes, _, weights = classifier.detectMultiScale3(IMAGE, 1.2, 0, outputRejectLevels=True)
    assert len(boxes)
    return sorted(zip(boxes.tolist(), weights, strict=True))


@pytest.mark.parametrize("kind", ["lbp", "haar"])
@pytest.mark.parametrize("name", ["model.xml", "model.xml.gz"])
def test_a_saved_model_loads_as_an_equal_one_and_cv2_ignores_the_extras(tmp_path, kind, name):
    plain = random_model(0, kind)
    model = replace(plain, margin=(2, 1), threshold=0.1)
    plain.save(tmp_path / "plain.xml")
    model.save(tmp_path / name)
    assert cascade.load(tmp_path / name) == model
    assert cv2_hits(tmp_path / name) == cv2_hits(tmp_path / "plain.xml")
    assert b"traincascade" not in to_xml(plain)


def test_gzip_holds_no_time_or_name(tmp_path):
    model = random_model(0, "lbp")
    model.save(tmp_path / "a.xml.gz")
    packed = (tmp_path / "a.xml.gz").read_bytes()
    assert packed[3:8] == bytes(5)
    assert gzip.decompress(packed) == to_xml(model)


def test_a_later_format_version_is_refused(tmp_path):
    xml = to_xml(replace(random_model(0, "lbp"), threshold=1.0))
    (tmp_path / "new.xml").write_bytes(xml.replace(b"Version>1<", b"Version>4<"))
    with pytest.raises(cascade.CascadeError, match=r"format version 4.*Upgrade"):
        cascade.load(tmp_path / "new.xml")


def test_old_format_keeps_trees_and_tilted_features(tmp_path):
    model = replace(random_model(3, "haar", depth=3, tilted=True), margin=(1, 1))
    model.save(tmp_path / "current.xml")
    (tmp_path / "old.xml").write_bytes(to_old_xml(model))
    again = cascade.load(tmp_path / "old.xml")
    again.save(tmp_path / "again.xml")
    assert again.margin == (1, 1)
    assert cv2_hits(tmp_path / "old.xml") == cv2_hits(tmp_path / "current.xml")
    assert cv2_hits(tmp_path / "again.xml") == cv2_hits(tmp_path / "current.xml")


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
@example(2.0**-12)  # its shortest form is a little less, which OpenMV would cut to 0
@example(float(np.float32(7.038531e-26)))  # its shortest form rounds wrongly through a double
def test_numbers_are_read_back_exactly(value):
    text = single_text(value)
    xml = f'<?xml version="1.0"?><opencv_storage><a>{text}</a></opencv_storage>\n'
    in_cv2 = cv2.FileStorage(xml, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    assert np.float32(in_cv2.getNode("a").real()) == np.float32(float(text)) == value
    assert int(float(text) * 4096) == int(value * 4096)


def test_numbers_are_short():
    assert [single_text(value) for value in (-1.0, 0.1, 10.0)] == ["-1.", "0.1", "10."]


@pytest.mark.parametrize("kind", ["lbp", "haar"])
def test_features_are_listed_once_in_the_trainers_order(kind):
    space = FeatureSpace(kind, 7, 6, "ALL")
    features = [feature_of(kind, row) for row in space.rows(np.arange(len(space)))]
    trees = tuple(Tree((Node(feature),), (0.0, 1.0)) for feature in features[::-1] * 2)
    root = ElementTree.fromstring(to_xml(Cascade(kind, 7, 6, (Stage(0.0, trees),))))
    assert [read_feature(item, kind) for item in root.find("cascade/features")] == features
    assert root.findtext("cascade/stageNum") == "1"
    assert root.findtext("cascade/stages/_/maxWeakCount") == str(len(trees))


def test_a_stump_with_swapped_children_keeps_its_meaning(tmp_path):
    model = random_model(0, "lbp")

    def swapped(tree):
        return Tree((tree.nodes[0]._replace(left=-1, right=0),), tree.leaves[::-1])

    stages = tuple(Stage(s.threshold, tuple(map(swapped, s.trees))) for s in model.stages)
    assert to_xml(replace(model, stages=stages)) == to_xml(model)


def test_a_bad_model_leaves_the_file_alone(tmp_path):
    (tmp_path / "kept.xml").write_text("before")
    with pytest.raises(cascade.CascadeError, match="no stages"):
        Cascade("lbp", 24, 24, ()).save(tmp_path / "kept.xml")
    assert (tmp_path / "kept.xml").read_text() == "before"


def test_the_largest_model_stays_within_the_limits_of_a_file():
    """Per node, the old format with three rectangles is the longest that we write."""
    rect = HaarRect(1000, 1000, 10, 10, -1.2345678e-20)
    tree = Tree((Node(HaarFeature((rect,) * 3), threshold=rect.weight),), (rect.weight,) * 2)
    n_nodes = MAX_NODES // MAX_STAGES
    xml = to_old_xml(Cascade("haar", 1024, 1024, (Stage(rect.weight, (tree,) * n_nodes),)))
    assert len(xml) * MAX_STAGES <= MAX_BYTES
    assert xml.count(b"<") * MAX_STAGES <= MAX_TAGS
