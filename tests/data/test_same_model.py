from dataclasses import replace

import pytest
from labelled_data import SCENES, WRITERS, write_info, write_mot

import cascade
from cascade.export.labels import export_labels
from cascade.model.formats.write import to_xml


def trained(source):
    options = {"stages": 2, "copies": 200, "num_neg": 200, "refine": False}
    model = cascade.train(source, size=(12, 12), progress=lambda event: None, **options)
    return to_xml(replace(model, class_name=None))  # some formats cannot name it


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return trained(write_info(tmp_path_factory.mktemp("info")))


@pytest.mark.parametrize("kind", WRITERS)
def test_the_same_boxes_give_the_same_model_in_every_format(kind, tmp_path, expected):
    source = WRITERS[kind](tmp_path / "set")
    assert trained(source) == expected
    for output in tmp_path / "coco/out.json", tmp_path / "yolo/data.yaml":
        export_labels([str(source)], output, (), 1, print)
        source = output
    assert trained(tmp_path / "coco/out.json") == trained(source) == expected


def test_mot_gives_the_same_model(tmp_path):
    scenes = {name: boxes for name, boxes in SCENES.items() if boxes}
    info = write_info(tmp_path / "info", scenes)
    assert trained(write_mot(tmp_path / "mot", scenes)) == trained(info)
