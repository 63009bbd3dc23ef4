"""What was written against release 61ceecf, or stored by it, keeps working.

The model and checkpoints are that release's, from `drawn.write_scenes` and config.toml.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import drawn
import pytest

import cascade
from cascade.model.formats.write import to_xml
from cascade.progress import StageDone
from cascade.training.options import resolve

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(HERE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_a_program_that_uses_every_name_and_flag_runs():
    env = os.environ | {"PYTHONPATH": str(HERE.parent)}
    result = subprocess.run([sys.executable, "program.py"], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_its_model_opens_whole_and_gives_the_same_boxes():
    model = cascade.load("model.xml")
    assert (model.margin, model.threshold) == ((1, 1), 75)
    assert to_xml(model) == Path("model.xml").read_bytes()
    boxes, scores = cascade.Detector(model).detect(drawn.scene(100)[0])
    assert (boxes.tolist(), scores.tolist()) == ([[91, 72, 53, 53]], [137.931640625])


def test_every_key_of_its_config_takes_effect():
    stated = tomllib.loads(Path("config.toml").read_text())
    del stated["preset"]
    options = resolve("config.toml")
    spelt = {"size": (16, 16), "haar_mode": "BASIC"}
    assert {key: getattr(options, key) for key in stated} == stated | spelt


@pytest.mark.parametrize(("name", "stages_trained"), [("interrupted", [2, 3, 4, 5]), ("model", [])])
def test_its_checkpoint_is_resumed_to_the_stages_that_it_would_have_trained(name, stages_trained):
    released, events = cascade.load("model.xml"), []
    scenes = drawn.write_scenes(Path())
    how = {"config": "config.toml", "output": f"{name}.xml", "resume": True}
    model = cascade.train(scenes, progress=events.append, **how)
    assert [event.stage for event in events if isinstance(event, StageDone)] == stages_trained
    assert (model.stages, model.margin) == (released.stages, released.margin)
    assert stages_trained or model.threshold == released.threshold
    assert cascade.train(scenes, progress=events.append, **how) == model


@pytest.mark.parametrize("name", ["scenes", "crops"])
def test_a_checkpoint_of_version_2_is_resumed_to_the_model_of_its_release(name):
    """Release 3b537e7 was stopped in the third stage, and also trained the whole model."""
    released, events = cascade.load(f"version2/{name}.whole.xml"), []
    inputs = [drawn.write_scenes(Path())] if name == "scenes" else drawn.task()
    how = {"config": "config.toml", "output": f"version2/{name}.xml", "resume": True}
    with pytest.raises(cascade.CascadeError, match="the positives are other images"):
        cascade.train(*drawn.task(1), progress=events.append, **how)
    model = cascade.train(*inputs, progress=events.append, **how)
    assert next(event.stage for event in events if isinstance(event, StageDone)) == 2
    assert (model.stages, model.threshold) == (released.stages, released.threshold)


def test_a_refined_model_of_version_2_opens_whole_and_finds_what_its_release_found():
    stored = Path("version2/refined.xml").read_bytes()
    model = cascade.load(stored)
    limits = rb"<mostHits>.*\n<mostCandidates>.*\n"  # which no longer apply
    assert to_xml(model) == re.sub(limits, b"", stored).replace(b"Version>2<", b"Version>3<")
    released = [[21, 40, 38, 39], [180, 40, 38, 40], [101, 41, 38, 38], [181, 40, 39, 40]]
    for (image, _), box in zip(drawn.coloured_scenes(range(100, 104)), released, strict=True):
        (found,) = cascade.Detector(model).detect(image).boxes
        assert found.tolist() == pytest.approx(box, abs=2)


def test_a_refined_run_of_version_2_keeps_its_refiner_when_it_is_resumed():
    released = cascade.load("version2/refined.xml")
    how = {"config": "config.toml", "output": "version2/refined.xml", "resume": True}
    model = cascade.train(drawn.coloured_scenes(range(40)), progress=lambda _: None, **how)
    assert (model.stages, model.refiner.layers) == (released.stages, released.refiner.layers)
