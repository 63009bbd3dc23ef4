"""`--refine` from end to end, with a short descent on drawn rings."""

from dataclasses import replace

import drawn
import pytest

import cascade
from cascade.progress import StageBegun, Warn, ignore
from cascade.training import refiner as package
from cascade.training import train as training

pytest.importorskip("torch")
OPTIONS = drawn.QUICK | {"stages": 5, "threads": 1}


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr("cascade.training.refiner.train.STEPS", 120)


def named_scenes(seeds):
    """The red ring and its two neighbours, which look the same in grey."""
    scenes = []
    for image, _ in drawn.coloured_scenes(seeds):
        boxes = [(left, 40, 40, 40) for left in (20, 100, 180)]
        strongest = [image[40:80, x : x + 40].mean(axis=(0, 1)).argmax() for x, *_ in boxes]
        scenes.append((image, boxes, [("blue", "green", "red")[n] for n in strongest]))
    return scenes


def test_a_finished_run_gets_a_refiner_that_sees_colour_and_keeps_it(tmp_path, events):
    scenes, unseen = drawn.coloured_scenes(range(50)), drawn.coloured_scenes(range(100, 120))
    same = {"output": tmp_path / "m.xml", "resume": True, **OPTIONS}
    plain = cascade.train(scenes, progress=ignore, **same)
    refined = cascade.train(scenes, refine=True, progress=events.append, **same)
    assert not any(isinstance(event, StageBegun) for event in events)
    assert replace(refined, refiner=None) == plain and refined.refiner.sees_colour
    assert cascade.evaluate(plain, unseen, 0.5).mean_miss > 0.3
    assert cascade.evaluate(refined, unseen, 0.5).mean_miss < 0.1
    assert cascade.train(scenes, progress=ignore, **same) == refined == cascade.load(same["output"])


def test_resuming_keeps_a_refiner_only_while_its_inputs_stay(tmp_path, monkeypatch):
    monkeypatch.setattr("cascade.training.refiner.train.STEPS", 2)
    calls, add_networks = [], training.add_networks
    monkeypatch.setattr(training, "add_networks", lambda *a: calls.append(a) or add_networks(*a))
    scenes = named_scenes(range(12))
    renamed = [(image, boxes, [f"new {n}" for n in names]) for image, boxes, names in scenes]
    swapped = [(image, boxes, names[::-1]) for image, boxes, names in renamed]
    same = OPTIONS | {"output": tmp_path / "m.xml", "resume": True, "class_name": "all"}

    def resumed(scenes, stages, **more):
        model = cascade.train(scenes, progress=ignore, **same | {"stages": stages}, **more)
        return len(calls), model.classes[0]

    assert resumed(scenes, 2, refine=True) == resumed(scenes, 2) == (1, "blue")
    assert resumed(scenes, 3) == resumed(scenes, 3) == (2, "blue")
    assert resumed(renamed, 3) == (3, "new blue")
    assert resumed(swapped, 3) == (4, "new blue")


@pytest.mark.slow
def test_classes_are_named():
    model = cascade.train(
        named_scenes(range(30)), class_name="all", refine=True, progress=ignore, **OPTIONS
    )
    ((image, boxes, names),) = named_scenes([100])
    found = cascade.Detector(model).detect(image)
    order = found.boxes[:3, 0].argsort()
    assert [found.labels[n] for n in order] == names
    assert all(drawn.iou(found.boxes[n], box) > 0.6 for n, box in zip(order, boxes, strict=True))


@pytest.mark.slow
def test_a_refiner_that_does_not_help_is_left_out(train, said, monkeypatch):
    monkeypatch.setattr("cascade.training.refiner.train.STEPS", 2)
    assert train(refine=True, **OPTIONS).refiner is None
    assert "the refiner is left out" in said(Warn)


def test_torch_is_asked_for_before_anything_is_read(monkeypatch):
    monkeypatch.setattr(package, "find_spec", lambda name: None)
    with pytest.raises(cascade.CascadeError, match=r"needs PyTorch.*\[refine\]"):
        cascade.train("no such folder", refine=True)


def test_a_class_name_that_cannot_be_stored_is_refused_before_training(events):
    scenes = [(image, boxes, ["a", "b", "c" * 300]) for image, boxes, _ in named_scenes(range(3))]
    with pytest.raises(cascade.CascadeError, match="200"):
        cascade.train(scenes, class_name="all", refine=True, progress=events.append)
    assert not any(isinstance(event, StageBegun) for event in events)
