"""Each way of getting a poor model ends in the right word and cause."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import cv2
import drawn
import numpy as np
import pytest

import cascade
from cascade.evaluation.result import Judged
from cascade.progress import Note, StageDone, Warn
from cascade.training.job import Job
from cascade.training.validation.causes import Evidence, weak_classes
from cascade.training.validation.validate import Validated

SAMPLES = Path(__file__).parents[2] / "samples"
FULL = drawn.QUICK | {"stages": 10, "tree_budget": 16, "num_neg": 1500}


@pytest.fixture
def verdict(events):
    return lambda: (events[-1].word, [cause.partition(":")[0] for cause in events[-1].causes])


def test_crops_that_work_are_good_and_the_figures_say_what_they_rest_on(train, verdict, said):
    random = np.random.default_rng(1)
    train(neg=[drawn.background(random, 320, 240) for _ in range(100)], **FULL)
    assert verdict() == ("good", [])
    assert "Each object was shown alone" in said(Note)


def test_one_picture_is_unmeasured(train, events, verdict, said):
    objects, backgrounds = drawn.task(objects=1, backgrounds=30)
    train(objects[0], backgrounds, **FULL)
    assert verdict() == ("unmeasured", []) and events[-1].recall is None
    assert "unmeasured, since copies of one picture" in said(Note)


def test_too_few_stages_are_a_warning_that_quiet_keeps(run):
    inputs = ["--pos", SAMPLES / "pos", "--neg", SAMPLES / "neg", "--config", "fast"]
    result = run("train", *inputs, "--stages", "2", "--quiet", "--json")
    assert json.loads(result.stdout)["verdict"] == "unusable"
    assert "Warning: the model is unusable.\n  - too few stages" in result.stderr
    assert result.stderr.endswith("--config fast --stages 20 --resume\n")


def test_the_object_among_the_backgrounds_is_pictured(train, verdict, said, tmp_path):
    ring, backgrounds = drawn.ring(np.random.default_rng(0)), drawn.task(backgrounds=20)[1]
    for background in backgrounds:
        background[40:72, 50:82] = ring
    train(ring, backgrounds, output=tmp_path / "m.xml", **FULL)
    assert verdict()[0] == "unusable" and verdict()[1][0] == "objects among the backgrounds"
    assert "m.suspects.png" in said(Warn) and "--neg OTHER_BACKGROUNDS" in said(Warn)
    assert cv2.imread(str(tmp_path / "m.suspects.png")).shape[1] > 500


def test_backgrounds_that_were_not_given_are_not_blamed(train, verdict, said):
    ring, backgrounds = drawn.ring(np.random.default_rng(0)), drawn.task(backgrounds=20)[1]
    for background in backgrounds:
        background[40:72, 50:82] = background[80:112, 100:132] = ring
    train([(image, [(50, 40, 32, 32)]) for image in backgrounds], [], **FULL)
    assert "objects without labels" in verdict()[1]
    assert not re.search("varied backgrounds|the backgrounds hold|--neg", said(Warn))


def test_the_next_command_is_never_the_one_just_run(train, said, monkeypatch):
    monkeypatch.setattr(Job, "with_networks", lambda _, stumps, __: stumps)
    train(drawn.coloured_scenes(range(30)), [], **FULL | {"refine": True})
    assert said(Warn).endswith("--tune --refine")  # and not --refine --resume


def test_a_class_that_is_far_worse_than_the_rest_is_named():
    scene = SimpleNamespace(labels=("cat", "dog", "Fox"))
    judged = Judged(None, np.array([0.9, 0.8, 0.2]), np.array([0, 2, 1]), None)
    held, ours = SimpleNamespace(scenes=[scene] * 5), SimpleNamespace(setting=0.5)
    model, job = SimpleNamespace(classes=("cat", "dog", "fox")), SimpleNamespace(split=held)
    (cause,) = weak_classes(
        Evidence(model, job, None, 0, Validated(held, ours, None, [judged] * 5))
    )
    assert cause.text.startswith("0 of 5 held-out objects of dog were found and named, and 100%")


def test_objects_smaller_than_the_window(train, verdict, said):
    drawings = (drawn.scene(seed, 14 if seed % 3 else 56) for seed in range(60))
    train([(image, [box]) for image, box in drawings], [], size=(30, 30), **FULL)
    assert verdict()[0] != "good" and "objects smaller than the window" in verdict()[1]
    assert "--size 14x14" in said(Warn)


def test_boxes_on_nothing_have_no_common_pattern_and_stages_at_chance_are_dropped(
    train, events, verdict, said
):
    random = np.random.default_rng(0)
    nothing = [(drawn.background(random), [(20, 20, 30, 30), (90, 60, 30, 30)]) for _ in range(60)]
    model = train(nothing, [], stages=20, max_trees=8, num_neg=4000)
    assert verdict()[0] == "unusable" and verdict()[1][0] == "no common pattern"
    assert "no better than chance" in said(Warn) and "--refine" in said(Warn)
    assert said(Note).count("max_trees") == 1
    kept = [event for event in events if isinstance(event, StageDone)]
    assert len(kept) == len(model.stages) < 10
    assert all(stage.hit_rate > stage.false_alarm for stage in kept[1:])


def test_colour_would_tell_them_apart(train, verdict):
    train(drawn.coloured_scenes(range(50)), [], **FULL)
    assert verdict()[0] != "good" and "colour would tell them apart" in verdict()[1]


@pytest.mark.slow
class TestOnRealData:
    def test_raccoons_have_no_common_pattern(self, data, events, verdict):
        cascade.train(data / "raccoons/train/info.txt", refine=False, progress=events.append)
        assert verdict()[0] in ("weak", "unusable") and "no common pattern" in verdict()[1]

    def test_stickers_need_colour(self, data, events, verdict):
        cascade.train(data / "stickers/train/info.txt", refine=False, progress=events.append)
        assert verdict()[0] in ("weak", "unusable")
        assert verdict()[1][0] == "colour would tell them apart"

    def test_four_stages_are_too_few_and_still_find_something(self, data, events, verdict):
        inputs = SAMPLES / "pos", data / "backgrounds/train/neg"
        model = cascade.train(*inputs, config="fast", stages=4, progress=events.append)
        assert verdict()[0] == "unusable" and verdict()[1][0] == "too few stages"
        assert cascade.evaluate(model, SAMPLES / "scenes/info.txt").default.found > 0

    def test_a_bottle_cut_from_its_own_backgrounds(self, data, events, verdict):
        video = data / "bottles/bottles.mp4"
        cascade.train(next(cascade.frames(video))[106:314, 57:123], video, progress=events.append)
        assert verdict()[0] == "unusable" and verdict()[1][0] == "objects among the backgrounds"
        assert events[-1].recall is None

    @pytest.mark.parametrize("name", ["faces", "cars", "plates"])
    def test_sound_sets_get_no_warning(self, data, events, verdict, said, name):
        more = [data / "backgrounds/train/neg"] if name == "cars" else []
        backgrounds = [data / name / "train/neg", *more]
        cascade.train(data / name / "train/pos", backgrounds, progress=events.append)
        assert verdict() == ("good", []) and said(Warn) == ""
