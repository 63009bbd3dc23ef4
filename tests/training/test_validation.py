"""What is held out, how settings are chosen on it, and what the model records."""

import json
import re
from types import SimpleNamespace

import cv2
import drawn
import numpy as np
import pytest

import cascade
from cascade.data.inputs import read_inputs
from cascade.data.scene import Scene
from cascade.evaluation.matching import FALSE
from cascade.evaluation.result import Judged
from cascade.progress import Note, Verdict, Warn
from cascade.training.similar import group_scenes, held_out_groups, join_runs
from cascade.training.split import HeldOut
from cascade.training.validation.measure import measure

OPTIONS = drawn.QUICK | {"stages": 8, "tree_budget": 16, "num_neg": 1500, "copies": 1500}


def scenes(seeds, side=56):
    return [(image, [box]) for image, box in (drawn.scene(seed, side) for seed in seeds)]


def opened(labelled):
    return read_inputs(labelled).positives


def test_near_copies_and_neighbouring_frames_fall_into_one_group():
    labelled = scenes(range(40))
    image, boxes = labelled[3]
    labelled[30] = (cv2.imdecode(cv2.imencode(".jpg", image)[1], 0), boxes)
    for frame in (11, 12):
        labelled[frame] = (np.roll(labelled[frame - 1][0], 2, axis=1), boxes)
    groups = [group for group in group_scenes(opened(labelled)) if len(group) > 1]
    assert groups == [[3, 30], [10, 11, 12]]


def test_shots_of_one_place_are_held_out_together():
    random = np.random.default_rng(0)

    def blotches():
        return cv2.resize(random.uniform(0, 250, (8, 8)), (160, 120))

    places = [blotches() for _ in range(20)]
    shots = [(0.7 * places[n % 20] + 0.3 * blotches()).astype(np.uint8) for n in range(60)]
    read = opened([(shot, [(10, 10, 30, 30)]) for shot in shots])
    assert len(group_scenes(read)) == 60
    assert join_runs(read, group_scenes(read)) == [[n, n + 20, n + 40] for n in range(20)]
    assert {len(run) for run in held_out_groups(read, 0.1, random)} == {3}


def test_a_fixed_camera_is_held_out_in_runs_of_frames():
    image, boxes = scenes([0])[0]
    frames = opened([(cv2.add(image, n), boxes) for n in range(50)])
    held = held_out_groups(frames, 0.1, np.random.default_rng(0))
    numbers = [[int(re.search(r"\d+", frame.name)[0]) for frame in group] for group in held]
    assert [group == list(range(group[0], group[0] + 5)) for group in numbers] == [True, True]


def measured(true_scores, false_scores):
    """A scene for each pair of an object's score and a false box's."""
    judged = [
        Judged(None, np.array(pair, float), np.array([0, FALSE]), None)
        for pair in zip(true_scores, false_scores, strict=True)
    ]
    scene = Scene("", (99, 99), b"", None, boxes=((0, 0, 9, 9),))
    held = HeldOut("scenes", [scene] * len(judged), list(range(len(judged))))
    return measure(SimpleNamespace(merge="nms", judged_at=lambda _: judged), held)


def test_the_threshold_lies_between_the_false_boxes_and_the_objects():
    result = measured([300] * 20, [30] * 20)
    assert 50 < result.setting < 200
    assert (result.recall.value, result.false_per_image.value, result.f1) == (1, 0, 1)
    assert result.recall.low == pytest.approx(0.839, abs=0.001)  # Wilson's, for 20 of 20
    assert 0.15 < result.false_per_image.high < 0.2


def test_scenes_are_measured_at_a_threshold_that_they_did_not_choose():
    # Only the scenes of one fold have strong false boxes. The others choose a threshold below them.
    result = measured([900] * 20, [400, 1, 1, 1, 1] * 4)
    assert result.setting > 400
    assert result.false_per_image.value == 0.2


def test_whole_scenes_are_held_out_and_the_model_records_how_to_scan(train, events, said):
    labelled = scenes(range(50))
    model = train(labelled, [], **OPTIONS)
    assert "Validation: 10 objects in 10 scenes" in said(Note)
    assert "copies of 40 objects" in said(Note)
    assert events[-1] == Verdict("good", (), 1.0, 0.0)
    assert model.sizes == ((44, 44), (112, 112))
    unseen = cascade.evaluate(model, scenes(range(100, 120)), both_merges=True)
    assert unseen.default.f1 > 0.9
    assert unseen.curves["group"].at(model.min_neighbors).f1 > 0.9
    with pytest.warns(cascade.CascadeWarning, match="trained on at least 40 of these 50 images"):
        cascade.evaluate(model, labelled)


def test_given_scenes_validate_and_can_make_the_figures_look_bad(train, events, said):
    inverted = [(255 - image, boxes) for image, boxes in scenes(range(100, 112))]
    train(scenes(range(30)), [], val=inverted, **OPTIONS)
    assert "copies of 30 objects" in said(Note)
    assert events[-1].word == "unusable" and events[-1].recall < 0.5
    assert "the model is unusable: it finds" in said(Warn)


def test_training_images_given_as_validation_are_left_out_of_it(train, said):
    train(scenes(range(12)), [], val=scenes(range(8, 16)), stages=2)
    assert "[0][0] is the same image as the positive pos[8][0]" in said(Warn)
    assert "Validation: 4 objects in 4 scenes" in said(Note)


def test_a_sets_own_validation_split_is_used(train, said, tmp_path):
    for split, seeds in (("train", range(20)), ("val", range(50, 59))):
        for part in ("images", "labels"):
            (tmp_path / part / split).mkdir(parents=True)
        for seed in seeds:
            cv2.imwrite(str(tmp_path / f"images/{split}/{seed}.png"), drawn.scene(seed)[0])
            row = f"0 {118 / 240} {98 / 180} {56 / 240} {56 / 180}"
            (tmp_path / f"labels/{split}/{seed}.txt").write_text(row)
    (tmp_path / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [ring]\n")
    train(tmp_path / "data.yaml", [])
    assert "Validation: 9 objects in 9 scenes" in said(Note)
    assert "copies of 20 objects" in said(Note)


def test_the_json_holds_the_verdict_and_what_cv2_needs(run, tmp_path):
    drawn.write_task(tmp_path, objects=1, backgrounds=1)
    drawn.write_scenes(tmp_path)
    flags = ["--config", "quick.toml", "--stages", "7", "--margin", "0.1", "--turn", "5", "--json"]
    result = run("train", "--pos", "info.txt", *flags)
    outcome = json.loads(result.stdout)
    keys = ["model", "verdict", "causes", "recall", "false_per_image", "threshold", "cv2"]
    assert list(outcome) == keys
    assert outcome["threshold"] == cascade.load(tmp_path / outcome["model"]).threshold
    image, box = drawn.scene(100)
    classifier = cv2.CascadeClassifier(str(tmp_path / "cascade.xml"))
    (found,) = classifier.detectMultiScale(image, **outcome["cv2"])
    assert drawn.iou(found, box) > 0.5
    call = result.stderr.splitlines()[-1].strip()
    assert f"minNeighbors={outcome['cv2']['minNeighbors']}, minSize=(53, 53)" in call
    assert call in run("info", "cascade.xml").stdout
