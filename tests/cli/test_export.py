"""`cascade export` and `cascade info`."""

import shutil
from dataclasses import replace
from xml.dom import minidom

import cv2
import numpy as np
import pytest
import skimage.data
import skimage.feature
from click.testing import CliRunner
from random_models import generated_picture, random_model

import cascade
from cascade.cli.main import main
from cascade.export import export
from cascade.model.load import BUNDLED
from cascade.model.value import Cascade, HaarFeature, HaarRect, LbpFeature, Node, Stage, Tree


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(*args, status=0):
        result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


def test_cutting_drops_the_threshold_and_keeps_the_margin(cli):
    model = replace(random_model(0, "lbp"), margin=(1, 2), threshold=4.0)
    model.save("in.xml")
    cli("export", "in.xml", "-o", "all.xml", "--stages", 3)
    assert "threshold" in cli("export", "in.xml", "-o", "new/two.xml", "--stages", 2)
    assert cascade.load("all.xml") == model
    assert cascade.load("new/two.xml") == replace(model, stages=model.stages[:2], threshold=None)


def test_a_threshold_is_stored_also_in_a_cut_model(cli):
    replace(random_model(0, "lbp"), threshold=4.0).save("in.xml")
    assert "left out" not in cli("export", "in.xml", "-o", "a.xml", "--threshold=2.5", "--stages=2")
    assert cascade.load("a.xml").threshold == 2.5


def test_the_library_exports_a_value_bytes_and_a_path(tmp_path, capsys):
    model = random_model(0, "lbp")
    model.save(tmp_path / "in.xml")
    wanted = replace(model, stages=model.stages[:2], threshold=1.0)
    for source in (model, (tmp_path / "in.xml").read_bytes(), str(tmp_path / "in.xml")):
        assert export(source, tmp_path / "out.xml.gz", stages=2, threshold=1) == wanted
        assert cascade.load(tmp_path / "out.xml.gz") == wanted
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "wrong", [{"stages": 0}, {"stages": 1.5}, {"format": "new"}, {"consumer": "cv3"}]
)
def test_the_library_refuses_what_the_command_would(tmp_path, wrong):
    with pytest.raises(cascade.CascadeError, match=repr(*wrong.values())):
        export(random_model(0, "lbp"), tmp_path / "out.xml", **wrong)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ("-o ./in.xml --stages 1", 1, "another name"),
        ("-o out.xml --stages 4", 1, "has 3 stages"),
        ("-o out.xml --format old", 1, "only Haar"),
        ("-o out.xml --for openmv", 1, "LBP features, where it reads only Haar"),
        ("-o out.xml --line-weight 2", 2, "-data folders"),
        ("-o out.onnx", 2, "no export to .onnx"),
        ("-o out.xml.tar", 2, "no export to .tar"),
        ("-o out.YML", 2, "no export to .yml"),
        ("-o out.cascade", 2, "OpenMV's converter"),
        ("-o out.xml --threshold nan", 2, "finite"),
        ("", 2, "Give -o"),
    ],
)
def test_refusals_write_nothing(cli, tmp_path, args, status, message):
    model = random_model(0, "lbp")
    model.save("in.xml")
    assert message in cli("export", "in.xml", *args.split(), status=status)
    assert [path.name for path in tmp_path.iterdir()] == ["in.xml"]
    assert cascade.load("in.xml") == model


@pytest.mark.parametrize(
    "name", ["cube/classifier", "funko/classifier", "robot/01", "car-sides/classifier"]
)
def test_wild_folders_export_to_their_cascades_hits(cli, data, tmp_path, name):
    (tmp_path / "data").mkdir()
    for path in (data / "wild" / name).glob("[ps]*.xml"):
        shutil.copyfile(path, tmp_path / "data" / path.name)
    original = data / "wild" / name / "cascade.xml"
    cli("export", "data", "-o", "whole.xml")
    cli("export", "data", "-o", "first.xml", "--stages", 1)
    cli("export", original, "-o", "their_first.xml", "--stages", 1)
    image = skimage.data.camera()[::2, ::2]

    def hits(path):
        return sorted(map(tuple, cv2.CascadeClassifier(str(path)).detectMultiScale(image, 1.2, 0)))

    assert hits("whole.xml") == hits(original)
    assert hits("first.xml") == hits("their_first.xml") != []


def test_old_format_there_and_back(cli):
    random_model(3, "haar", depth=2, tilted=True).save("in.xml")
    cli("export", "in.xml", "-o", "old.xml", "--format", "old")
    cli("export", "old.xml", "-o", "back.xml")
    assert minidom.parse("old.xml").getElementsByTagName("stage_threshold")
    assert minidom.parse("back.xml").getElementsByTagName("stageThreshold")
    image = generated_picture(np.random.default_rng(0), 80, 60, "smooth")
    before, after = (
        sorted(map(tuple, cv2.CascadeClassifier(name).detectMultiScale(image, 1.2, 0)))
        for name in ("in.xml", "back.xml")
    )
    assert before == after != []


def haar_stage(weight=2.0, tilted=False, x=4, threshold=0.0, leaf=1.0, n=1, stage_threshold=0.0):
    feature = HaarFeature((HaarRect(x, 0, 2, 2, -1.0), HaarRect(x, 0, 1, 2, weight)), tilted)
    return Stage(stage_threshold, (Tree((Node(feature, threshold=threshold),), (leaf, 0.0)),) * n)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tilted": True}, "tilted"),
        ({"weight": 2.5}, "weights"),
        ({"x": 128}, "above 127"),
        ({"threshold": 8.0}, "node thresholds"),
        ({"leaf": 128.0}, "leaves"),
        ({"n": 256}, "more than 255 stumps"),
        ({"stage_threshold": -129.0}, "a stage threshold"),
    ],
)
def test_openmv_limits(cli, change, message):
    fitting = haar_stage(x=127, threshold=-8.0, leaf=127.5, n=255, stage_threshold=-128.0)
    Cascade("haar", 300, 9, (fitting, haar_stage(**change))).save("in.xml")
    output = cli("export", "in.xml", "--for", "openmv", status=1)
    assert message in output and "in stage 1" in output and "--stages 1" in output
    cli("export", "in.xml", "--for", "openmv", "--stages", 1, "-o", "out.xml")
    rects = minidom.parse("out.xml").getElementsByTagName("rects")
    texts = [rect.firstChild.nodeValue for item in rects for rect in item.childNodes]
    assert texts == ["127 0 2 2 -1.", "127 0 1 2 2."]


def test_skimage_and_cuda_limits(cli):
    random_model(0, "lbp", depth=3).save("deep.xml")
    for reader in ("skimage", "cv2-cuda"):
        assert "deeper than a stump" in cli("export", "deep.xml", "--for", reader, status=1)
    stage = Stage(0.0, (Tree((Node(LbpFeature(256, 0, 1, 1)),), (0.0, 1.0)),))
    Cascade("lbp", 300, 9, (stage,)).save("wide.xml")
    assert "above 255" in cli("export", "wide.xml", "--for", "cv2-cuda", status=1)
    stumps = random_model(0, "lbp")
    replace(stumps, record=stumps.record._replace(max_depth=2)).save("stumps.xml")
    cli("export", "stumps.xml", "--for", "cv2-cuda", "-o", "cuda.xml")
    assert cascade.load("cuda.xml").record.max_depth == 1


def test_cv2_cuda_takes_only_upright_haar_stumps_and_in_the_old_format(cli):
    random_model(0, "haar", depth=2).save("deep.xml")
    assert "deeper than a stump" in cli("export", "deep.xml", "--for", "cv2-cuda", status=1)
    Cascade("haar", 24, 24, (haar_stage(tilted=True),)).save("tilted.xml")
    assert "tilted" in cli("export", "tilted.xml", "--for", "cv2-cuda", status=1)
    Cascade("haar", 24, 24, (haar_stage(),)).save("upright.xml")
    cli("export", "upright.xml", "--for", "cv2-cuda", "-o", "cuda.xml")
    assert minidom.parse("cuda.xml").getElementsByTagName("stage_threshold")


def test_skimage_finds_the_face_with_our_face_model():
    image = skimage.data.astronaut()[:256, 96:352]
    found = skimage.feature.Cascade(str(BUNDLED)).detect_multi_scale(
        image, scale_factor=1.2, step_ratio=1, min_size=(60, 60), max_size=(160, 160)
    )
    centres = [(box["c"] + box["width"] / 2, box["r"] + box["height"] / 2) for box in found]
    assert any(abs(x - 128) < 15 and abs(y - 115) < 20 for x, y in centres)


def test_skimage_reads_our_layout_like_the_originals(cli, stock):
    original = stock / "lbpcascades/lbpcascade_frontalface.xml"
    cli("export", original, "--for", "skimage", "-o", "ours.xml")
    image = skimage.data.astronaut()[:256, 96:352]
    ours, theirs = (
        skimage.feature.Cascade(str(path)).detect_multi_scale(image, 1.2, 1, (60, 60), (160, 160))
        for path in ("ours.xml", original)
    )
    assert ours == theirs != []


def test_info(cli):
    model = replace(random_model(0, "haar", (30, 12), 3, True), margin=(2, 1), threshold=1.5)
    model.save("in.xml")
    lines = cli("info", "in.xml", "--draw", "features.png").splitlines()
    rows = {line[:12].strip(): line[12:].strip() for line in lines}
    assert (rows["Window"], rows["Stages"], rows["Threshold"]) == ("30x12", "3", "1.5")
    assert rows["By stage"].split() == [str(len(stage.trees)) for stage in model.stages]
    assert "depth up to 3" in rows["Trees"] and "tilted" in rows["Features"]
    assert (cv2.imread("features.png") == (60, 180, 255)).all(axis=2).any()


def test_info_without_a_model_describes_the_installation(cli):
    assert cascade.__version__ in cli("info")
    assert "needs a MODEL" in cli("info", "--draw", "a.png", status=2)
