"""Every picture is learned from, held out or reported, and nothing is on both sides."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import drawn
import numpy as np
import pytest
from labelled_data import save

import cascade
from cascade.data.formats import coco
from cascade.data.inputs import read_inputs
from cascade.data.mosaic import mosaics
from cascade.data.scene import objects_of
from cascade.progress import Note, Step, Warn, ignore
from cascade.training.job import Job, Machine
from cascade.training.networks.train import NetworkJob
from cascade.training.options import resolve
from cascade.training.split import split


def scenes(seeds):
    return [(image, [box]) for image, box in map(drawn.scene, seeds)]


def write_coco(folder, seeds_by_place):
    images, boxes = [], []
    for place, seeds in seeds_by_place.items():
        for seed in seeds:
            image, box = drawn.scene(seed)
            save(folder / f"{place}/{seed}.png", image)
            boxes.append({"image_id": len(images), "category_id": 1, "bbox": list(box)})
            images.append({"id": len(images), "file_name": f"{place}/{seed}.png"})
    content = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "ring"}]}
    return save(folder / "labels.json", json.dumps(content))


def digests(scenes):
    return {scene.digest for scene in scenes}


@pytest.fixture
def given_to_networks(monkeypatch):
    calls = []
    monkeypatch.setattr(
        NetworkJob, "finish", lambda job, model, *_: calls.append(job._split) or model
    )
    return calls


def test_pictures_outside_the_splits_are_trained_on(tmp_path, events, said):
    labels = write_coco(tmp_path, {"train": range(5), "test": [5, 6], "new": range(7, 14)})
    assert len(read_inputs(labels, progress=events.append).positives) == 12
    assert "split train (without test)" in said(Note)


def test_a_sets_labels_are_parsed_once(tmp_path, train, said, monkeypatch):
    parsed, read_json = [], coco.read_json
    monkeypatch.setattr(coco, "read_json", lambda *a: parsed.append(a) or read_json(*a))
    train(write_coco(tmp_path, {"train": range(12), "val": range(20, 29)}), [], stages=1)
    assert len(parsed) == 1 and "Validation: 9 objects in 9 scenes" in said(Note)


def test_a_sets_validation_split_loses_its_copies_of_training_images(tmp_path, train, said):
    train(write_coco(tmp_path, {"train": range(12), "val": range(8, 21)}), [], stages=1)
    assert "Validation: 9 objects in 9 scenes" in said(Note)
    assert "validation images that are also positives (4)" in said(Note)


def test_copies_of_held_out_scenes_are_no_backgrounds(train, given_to_networks):
    labelled = scenes(range(50))
    train(labelled, [image for image, _ in labelled], refine=True, stages=1)
    (parts,) = given_to_networks
    assert (len(parts.scenes), len(parts.held.scenes), parts.backgrounds) == (40, 10, [])
    assert digests(parts.mined) == digests(parts.scenes)
    assert not digests(parts.scenes) & digests(parts.held.scenes)


def test_copies_of_given_validation_scenes_are_no_backgrounds(train, said, given_to_networks):
    val = scenes(range(50, 60))
    train(scenes(range(12)), [image for image, _ in val], val=val, refine=True, stages=1)
    assert given_to_networks[0].backgrounds == [] and "left out 10 backgrounds" in said(Warn)


def test_the_networks_get_every_scene_and_no_decoded_pixels(train, given_to_networks):
    train(scenes(range(20)), [], val=scenes(range(50, 60)), refine=True, stages=1)
    assert [scene.cached for scene in given_to_networks[0].scenes] == [None] * 20


def test_copies_of_one_crop_or_background_stay_on_one_side():
    crops, backgrounds = drawn.task()
    parts = split(read_inputs(crops + crops, backgrounds * 2), resolve(), ignore)
    groups = np.array([each.group for each in parts.objects])
    folds = [set(groups[parts.folds == fold]) for fold in range(10)]
    assert sum(map(len, folds)) == len(set.union(*folds)) == 108
    assert parts.held.n_objects == 24 and len(parts.scenes) == 216
    spare = [scene for scene in parts.held.scenes if not scene.objects]
    assert spare and not digests(spare) & digests(parts.mined + parts.backgrounds)


def test_decoded_scenes_stay_within_the_memory(monkeypatch):
    monkeypatch.setattr("cascade.training.job.IDLE_PIXELS", 0)
    inputs = read_inputs(scenes(range(30)))
    job = Job(inputs, resolve(), None, Machine("cpu", 1, None), ignore)
    job.data.backgrounds.limit_cache(3 * 240 * 180)
    assert sum(scene.cached is not None for scene in inputs.positives) == 3


def test_an_error_in_validation_is_not_taken_for_too_many_hits(tmp_path):
    labels = write_coco(tmp_path / "val", {"a": range(50, 60)})

    def damage(event):
        if isinstance(event, Step) and event.label == "Validating":
            (tmp_path / "val/a/55.png").write_bytes(b"")

    with pytest.raises(cascade.CascadeError, match=r"55\.png is empty"):
        cascade.train(scenes(range(12)), val=labels, progress=damage, **drawn.QUICK)


@pytest.mark.parametrize("pasted", [False, True])
def test_a_mosaic_shows_each_object_in_its_box(pasted):
    greys = [np.full((30, 30), value, np.uint8) for value in (100, 150, 200, 250, 50)]
    inputs = read_inputs(greys, [np.zeros((50, 70), np.uint8)])
    backdrops, random = inputs.backgrounds * pasted, np.random.default_rng(0)
    made = mosaics(objects_of(inputs.positives), 3, (24, 24), random, backdrops)
    shown = [s.colour()[y : y + h, x : x + w] for s in made for x, y, w, h in s.boxes]
    assert [np.unique(part).tolist() for part in shown] == [[100], [150], [200], [250], [50]]
    assert made[0].grey().shape[::-1] == made[0].size
    assert (made[0].grey()[0, 0], len(made[0].ignored)) == ((0, 0) if pasted else (100, 1))


def test_the_model_has_its_verdict_and_its_class(train, events, tmp_path):
    named = [(image, boxes, ["a <ring> é"]) for image, boxes in scenes(range(20))]
    model = train(named, [], output=tmp_path / "m.xml")
    loaded = cascade.load(tmp_path / "m.xml")
    assert model == loaded and loaded.verdict is None and loaded.classes == ("a <ring> é",)
    assert (model.verdict.verdict, model.verdict["recall"]) == (events[-1].word, events[-1].recall)
    assert pickle.loads(pickle.dumps(model)).verdict.model == str(tmp_path / "m.xml")
    assert cascade.Detector(model).detect(named[0][0]).labels is None
    assert replace(model, class_name=None).classes == ()


@pytest.mark.parametrize(
    "name",
    [
        "pos",
        "neg",
        "val",
        "config",
        "output",
        "resume",
        "class_name",
        "tune",
        "refine",
        "device",
        "threads",
        "memory",
        "progress",
        "stages",
        "size",
    ],
)
def test_train_refuses_a_wrong_type(name):
    pos, neg = drawn.task(objects=3, backgrounds=1)
    with pytest.raises(cascade.CascadeError):
        cascade.train(**{"pos": pos, "neg": neg, "stages": 1, name: object()})


@pytest.mark.parametrize(
    "name",
    [
        "model_or_detector",
        "truth",
        "iou",
        "class_name",
        "progress",
        "merge",
        "scale_factor",
        "min_size",
        "enlarge",
        "threads",
        "nms_iou",
    ],
)
def test_evaluate_refuses_a_wrong_type(name):
    given = {
        "model_or_detector": Path(__file__).parents[1] / "release/model.xml",
        "truth": scenes([0]),
    }
    with pytest.raises(cascade.CascadeError, match="object"):
        cascade.evaluate(**given | {name: object()})
