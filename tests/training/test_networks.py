"""The networks from end to end, with a short descent on drawn objects."""

import cv2
import drawn
import numpy as np
import pytest

import cascade
from cascade.data.inputs import read_inputs
from cascade.model.formats.write import to_xml
from cascade.progress import Note, StageBegun, Step, Warn, ignore
from cascade.training.job import Job
from cascade.training.networks import proposing, sheets
from cascade.training.networks.poses import poses_of
from cascade.training.networks.sheets import IGNORED, Sheets

OPTIONS = drawn.QUICK | {"refine": None, "threads": 1}
IDLE = OPTIONS | {"proposer_steps": 30, "refiner_steps": 30}


def named_scenes(seeds):
    """The red ring and its two neighbours, which look the same in grey."""
    scenes = []
    for image, _ in drawn.coloured_scenes(seeds):
        boxes = [(left, 40, 40, 40) for left in (20, 100, 180)]
        strongest = [image[40:80, x : x + 40].mean(axis=(0, 1)).argmax() for x, *_ in boxes]
        scenes.append((image, boxes, [("blue", "green", "red")[n] for n in strongest]))
    return scenes


def arrows(seeds, mirrored=True):
    """Arrows that point left or right, which only their class tells apart."""
    sign = np.full((96, 96, 3), (160, 60, 10), np.uint8)
    cv2.arrowedLine(sign, (18, 48), (78, 48), (255, 255, 255), 12, tipLength=0.5)
    sign[:12] = 0
    scenes = []
    for random in map(np.random.default_rng, seeds):
        image, boxes, names = (
            cv2.cvtColor(drawn.background(random, 240, 120), cv2.COLOR_GRAY2BGR),
            [],
            [],
        )
        for x in 10, 90, 170:
            side, y, is_left = (
                int(random.integers(40, 60)),
                int(random.integers(60)),
                random.random() < 0.5,
            )
            is_left &= mirrored
            image[y : y + side, x : x + side] = cv2.resize(
                sign[:, ::-1] if is_left else sign, (side, side)
            )
            boxes.append((x, y, side, side))
            names.append("left" if is_left else "right")
        scenes.append((image, boxes, names))
    return scenes


def read_sheets(scenes, classes=(), memory=1 << 30):
    read = Sheets(
        read_inputs(scenes, class_name="all", progress=ignore).positives, classes, True, memory
    )
    list(read.read(0, 2))
    return read


def test_labelled_scenes_get_networks_that_tell_mirror_images_apart_by_default():
    model = cascade.train(arrows(range(40)), progress=ignore, **OPTIONS)
    assert model.proposer.sees_colour and model.classes == ("left", "right")
    assert model.verdict["verdict"] == "good"
    assert cascade.evaluate(model, arrows(range(100, 115)), 0.5).average_precision > 0.95
    assert len(to_xml(model)) - len(to_xml(model.without_networks())) < 150_000


def test_a_finished_run_gets_networks_that_see_colour_and_keeps_them(tmp_path, events):
    scenes, unseen = drawn.coloured_scenes(range(50)), drawn.coloured_scenes(range(100, 120))
    same = OPTIONS | {"output": tmp_path / "m.xml", "resume": True, "stages": 5}
    same |= {"proposer_steps": 400, "refiner_steps": 240}
    plain = cascade.train(scenes, progress=ignore, **same | {"refine": False})
    refined = cascade.train(scenes, progress=events.append, **same | {"refine": True})
    assert not any(isinstance(event, StageBegun) for event in events)
    assert plain.refiner is None and refined.without_networks() == plain
    assert cascade.evaluate(plain, unseen, 0.5).mean_miss > 0.3
    assert cascade.evaluate(refined, unseen, 0.5).mean_miss < 0.1
    assert cascade.train(scenes, progress=ignore, **same) == refined == cascade.load(same["output"])


def test_one_seed_gives_one_model_on_any_threads_and_memory_and_after_an_interrupt(tmp_path):
    def interrupt(event):
        if isinstance(event, Step) and event.label == "Training the refiner":
            raise KeyboardInterrupt

    scenes, output = named_scenes(range(12)), tmp_path / "m.xml"
    whole = cascade.train(scenes, progress=ignore, **IDLE)
    assert cascade.train(scenes, progress=ignore, **IDLE | {"threads": 3, "memory": "1M"}) == whole
    with pytest.raises(KeyboardInterrupt):
        cascade.train(scenes, progress=interrupt, output=output, **IDLE)
    assert cascade.train(scenes, progress=ignore, output=output, resume=True, **IDLE) == whole
    assert cascade.train(scenes, progress=ignore, seed=1, **IDLE).proposer != whole.proposer


def test_poses_follow_the_objects_and_keep_their_class():
    both, right = (
        read_sheets(arrows(range(20)), ("left", "right")).all,
        read_sheets(arrows(range(20), False)).all,
    )
    assert poses_of(both, 2, "auto", 14) == ([0, 1], [1, 1])
    assert poses_of(both, 2, "auto", 14).for_naming == [0]
    assert poses_of(right, 0, "auto", 14).allowed == [0]
    assert poses_of(right, 0, True, 14).allowed == [0, 1]
    rings = read_sheets(drawn.coloured_scenes(range(60))).all
    assert poses_of(rings, 0, "auto", 14).allowed == list(range(8))
    assert poses_of(rings, 0, False, 14).allowed == [0, 3, 5, 6]


def test_every_scene_gives_sheets_within_their_fixed_size_in_memory_or_in_a_file(monkeypatch):
    monkeypatch.setattr(sheets, "ALL_PIXELS", 30 * 40_000)
    scenes = []
    for number in range(30):
        image, box = np.full((500, 700, 3), number, np.uint8), (20 * number, 15 * number, 30, 20)
        image[box[1] : box[1] + 20, box[0] : box[0] + 30] = 255
        scenes.append((image, [box]))
    kept, spilled = read_sheets(scenes), read_sheets(scenes, memory=1000)
    assert (kept.n_bytes, spilled.n_bytes) == (30 * 40_000 * 4, 0)
    assert sum(sheet.levels[0].size for sheet in kept.all) <= 30 * 40_000 * 3
    shown = set()
    for sheet, same in zip(kept.all, spilled.all, strict=True):
        assert all(map(np.array_equal, sheet.levels, same.levels))
        for left, top, right, bottom in sheet.edges[sheet.labels != IGNORED].astype(int):
            assert sheet.levels[0][top + 1 : bottom - 1, left + 1 : right - 1].min() == 255
            shown.add(sheet.levels[0].min())
    assert shown == set(range(30))


def test_the_stumps_propose_where_they_cover_the_objects_at_less_cost(
    tmp_path, train, said, monkeypatch
):
    scenes = drawn.write_scenes(tmp_path)
    assert train(scenes, [], **OPTIONS | {"stages": 6}).proposer
    monkeypatch.setattr(proposing, "PIXEL_WORK", 100 * proposing.PIXEL_WORK)
    model = train(scenes, [], **OPTIONS | {"stages": 6})
    assert model.proposer is None and "Candidates: from 4 of 6 stages" in said(Note)
    image, box = drawn.scene(100)
    assert drawn.iou(cascade.Detector(model).detect(image).boxes[0], box) > 0.7


def test_objects_that_no_stump_can_see_are_left_to_the_networks(train, said):
    scenes = []
    for number in range(20):
        image = np.full((100, 160, 3), 100, np.uint8)
        image[30 + number : 70 + number, 5 * number : 5 * number + 40] = (
            100,
            70,
            159,
        )  # the same grey
        scenes.append((image, [(5 * number, 30 + number, 40, 40)]))
    model = train(scenes, [], **OPTIONS)
    assert "cv2 will find nothing" in said(Warn)
    assert drawn.iou(cascade.Detector(model).detect(image).boxes[0], scenes[-1][1][0]) > 0.7


def test_tuning_tries_the_networks_when_they_are_shipped(train, said, tmp_path):
    (config := tmp_path / "idle.toml").write_text("proposer_steps = 30\nrefiner_steps = 30")
    unset = {"proposer_steps": None, "refiner_steps": None, "config": config}
    train(named_scenes(range(16)), [], tune=2, output=tmp_path / "m.xml", **IDLE | unset)
    assert "Paste  Colours" in said(Note)
    assert "refiner_steps = 60" in (tmp_path / "m.tuned.toml").read_text()


def test_resuming_keeps_a_refiner_only_while_its_inputs_stay(tmp_path, monkeypatch):
    calls, with_networks = [], Job.with_networks
    monkeypatch.setattr(Job, "with_networks", lambda *a: calls.append(a) or with_networks(*a))
    scenes = named_scenes(range(12))
    renamed = [(image, boxes, [f"new {n}" for n in names]) for image, boxes, names in scenes]
    swapped = [(image, boxes, names[::-1]) for image, boxes, names in renamed]
    same = IDLE | {"output": tmp_path / "m.xml", "resume": True}

    def resumed(scenes, stages):
        model = cascade.train(scenes, progress=ignore, **same | {"stages": stages})
        return len(calls), model.classes[0]

    assert resumed(scenes, 2) == resumed(scenes, 2) == (1, "blue")
    assert resumed(scenes, 3) == resumed(scenes, 3) == (2, "blue")
    assert resumed(renamed, 3) == (3, "new blue")
    assert resumed(swapped, 3) == (4, "new blue")


def test_crops_get_networks_only_when_asked_and_only_if_they_help(train, said):
    assert train(**IDLE).refiner is None and "Networks" not in said(Note)
    assert train(**IDLE | {"refine": True, "refiner_steps": 1, "stages": 5}).refiner is None
    assert "the networks are left out" in said(Warn)
    model = train(**OPTIONS | {"refine": True, "stages": 2})
    assert model.refiner.stages and not model.refiner.sees_colour


def test_a_class_name_that_cannot_be_stored_is_refused_before_training(events):
    scenes = [(image, boxes, ["a", "b", "c" * 300]) for image, boxes, _ in named_scenes(range(3))]
    with pytest.raises(cascade.CascadeError, match="200"):
        cascade.train(scenes, progress=events.append)
    assert not any(isinstance(event, StageBegun) for event in events)
