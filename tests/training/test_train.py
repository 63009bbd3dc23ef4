import itertools

import cv2
import drawn
import numpy as np
import pytest

import cascade
from cascade import _cpu
from cascade.backends import open_backend
from cascade.backends.protocol import BOOSTS
from cascade.model.formats.write import to_xml
from cascade.progress import Note, StageDone, Warn
from cascade.training import stage_trainer
from cascade.training.mining import harvest
from cascade.training.options import PRESETS


def test_a_trained_model_finds_its_object_here_and_in_cv2(train, said, tmp_path):
    model = train(stages=8, tree_budget=12)
    model.save(tmp_path / "rings.xml")
    assert cascade.load(tmp_path / "rings.xml").stages == model.stages
    image, box = drawn.scene()
    assert drawn.iou(cascade.Detector(tmp_path / "rings.xml").detect(image).boxes[0], box) > 0.6
    theirs = cv2.CascadeClassifier(str(tmp_path / "rings.xml")).detectMultiScale(image)
    assert max(drawn.iou(found, box) for found in theirs) > 0.6
    assert "On held-out data" in said(Note)


@pytest.mark.parametrize("config", ["default", "opencv"])
def test_every_stage_meets_both_rates(train, events, config):
    train(config=config, min_hit_rate=0.98, max_false_alarm=0.2)
    stages = [event for event in events if isinstance(event, StageDone)]
    assert len(stages) >= 2
    assert all(stage.hit_rate >= 0.98 and stage.false_alarm <= 0.2 for stage in stages)


@pytest.mark.parametrize("config", PRESETS)
def test_a_seed_gives_one_xml(train, monkeypatch, config):
    expected = to_xml(train(config=config, threads=2))
    assert to_xml(train(config=config, threads=2, seed=1)) != expected
    assert to_xml(train(config=config, threads=5, memory="3M")) == expected
    monkeypatch.setattr(harvest, "MOST_HITS_AT_ONCE", 64)
    for name in _cpu.instruction_sets():
        monkeypatch.setenv("CASCADE_ISA", name)
        assert to_xml(train(config=config, threads=1, memory="64K")) == expected


def test_haar_does_not_depend_on_memory(train, said):
    options = {"config": "opencv", "feature": "haar", "haar_mode": "all", "size": "12x10"}
    assert train(**options) == train(**options, memory="100K", threads=1)
    assert "uses that in place of 100K" in said(Note)


@pytest.mark.parametrize(
    ("feature", "boost", "depth"), list(itertools.product(["lbp", "haar"], BOOSTS, [1, 2]))
)
def test_cv2_passes_the_samples_that_the_trainer_passes(
    train, monkeypatch, tmp_path, feature, boost, depth
):
    stages = []

    def recording(backend, given, *rest):
        stages.append((given, boost_stage(backend, given, *rest)))
        return stages[-1][1]

    boost_stage = stage_trainer.boost_stage
    monkeypatch.setattr(stage_trainer, "boost_stage", recording)
    options = {
        "feature": feature,
        "boost": boost,
        "max_depth": depth,
        "size": (12, 12),
        "stages": 1,
    }
    model = train(config="opencv", max_false_alarm=0.02, **options)
    model.save(tmp_path / "model.xml")
    assert max(len(tree.nodes) for tree in model.stages[0].trees) in range(depth, 2**depth)

    given, boosted = stages[0]
    classifier = cv2.CascadeClassifier(str(tmp_path / "model.xml"))
    passes = np.array(
        [len(classifier.detectMultiScale(patch, 2, 0)) > 0 for patch in given.patches]
    )
    ours = open_backend("cpu", 1).scanner(model).classify(given.patches)
    assert passes.tolist() == (ours.stages_passed == 1).tolist()
    assert passes[: given.counts.positives].mean() == boosted.hit_rate >= 0.995
    assert passes[given.counts.positives :].mean() == boosted.false_alarm <= 0.02


def test_mirror_images_are_used_only_if_the_objects_look_alike_both_ways(train, events, said):
    train(stages=1)
    assert "Mirror images: yes" in said(Note)
    events.clear()
    lopsided = [cv2.rectangle(crop, (2, 4), (9, 28), 255, -1) for crop in drawn.task()[0]]
    train(lopsided, stages=1)
    assert "Mirror images: no" in said(Note)


def test_scenes_alone_train_a_model_whose_margin_the_detector_takes_off(tmp_path):
    options = drawn.QUICK | {"stages": 8, "tree_budget": 12, "margin": 0.1}
    model = cascade.train(drawn.write_scenes(tmp_path), progress=lambda _: None, **options)
    assert model.margin == (2, 2)
    image, box = drawn.scene(100)
    found = cascade.Detector(model).detect(image).boxes[0]
    assert drawn.iou(found, box) > 0.7
    model.save(tmp_path / "model.xml")
    windows = cv2.CascadeClassifier(str(tmp_path / "model.xml")).detectMultiScale(image, 1.1, 0)
    assert any(
        abs(window[2] * 20 / 24 - found[2]) <= 1 and abs(window[0] + window[2] / 12 - found[0]) <= 1
        for window in windows
    )


def test_more_positives_than_there_are(train, said):
    assert train(config="opencv", num_pos=5000) == train(config="opencv", num_pos=120)
    assert said(Warn) == "5,000 positives were asked for, but there are 120. Using all."


@pytest.mark.parametrize("config", ["default", "opencv"])
@pytest.mark.parametrize(
    "backgrounds",
    [[np.full((90, 90), 128, np.uint8)], drawn.task()[1][:1], [drawn.task()[1][0][:24, :24]]],
)
def test_backgrounds_run_dry(train, said, config, backgrounds):
    model = train(neg=backgrounds, config=config, stages=40)
    assert 0 < len(model.stages) < 40
    assert f"Stopped after {len(model.stages)} of at most 40 stages" in said(Warn)
    assert "add varied scenes" in said(Warn)


def test_flat_positives_with_haar(train, said):
    crops = drawn.task()[0]
    crops[:7] = [crop // 16 + 100 for crop in crops[:7]]
    train(crops, config="opencv", feature="haar", size="10x10", stages=1)
    assert "7 of 120 positives" in said(Warn)
    assert "--feature lbp" in said(Warn)
    with pytest.raises(cascade.CascadeError, match="no positive is left"):
        train(crops[:7], config="opencv", feature="haar", size="10x10")


def test_too_little_or_too_uniform_data_is_warned_of(train, said):
    crops = drawn.task()[0]
    train(crops[:5], stages=1)
    assert "5 objects are too few" in said(Warn)
    assert "the backgrounds hold only 0.21 megapixels" in said(Warn)
    assert "alike" not in said(Warn)
    train([cv2.add(crops[0], n) for n in range(40)], stages=1)
    assert "nearly all alike" in said(Warn)
