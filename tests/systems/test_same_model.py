"""This system trains, finds and exports what the one that built its wheel does, byte for byte."""

import json
import os
from pathlib import Path

import pytest
import systems_jobs as jobs

import cascade
from cascade.progress import Step

NATIVE = Path(os.environ.get("CASCADE_NATIVE_MODELS", "")).absolute()
pytestmark = pytest.mark.skipif(
    "CASCADE_NATIVE_MODELS" not in os.environ, reason="runs in `make test-windows` and `test-arm`"
)


def test_the_jobs_cover_every_kind_of_model():
    haar, crops, scenes = (
        cascade.load(NATIVE / f"{name}.xml") for name in ("haar", "refined crops", "scenes")
    )
    assert haar.feature == "haar"
    assert crops.refiner and not crops.proposer
    assert scenes.proposer and scenes.refiner and scenes.channel and len(scenes.classes) == 2


@pytest.mark.parametrize("name", jobs.JOBS)
def test_one_seed_gives_the_same_model(name, tmp_path):
    jobs.train(name, NATIVE, tmp_path / "model.xml")
    assert (tmp_path / "model.xml").read_bytes() == (NATIVE / f"{name}.xml").read_bytes()


def test_a_run_that_was_stopped_in_its_networks_is_resumed_to_the_same_model(tmp_path):
    def stop(event):
        if isinstance(event, Step) and event.label == "Training the refiner":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        jobs.train("scenes", NATIVE, tmp_path / "model.xml", progress=stop)
    # With so little memory the networks read their pictures from a mapped file.
    jobs.train("scenes", NATIVE, tmp_path / "model.xml", resume=True, threads=3, memory="1M")
    assert (tmp_path / "model.xml").read_bytes() == (NATIVE / "scenes.xml").read_bytes()


@pytest.mark.parametrize("name", jobs.JOBS)
def test_a_model_finds_the_same_boxes_and_exports_the_same_files(name, tmp_path):
    model = cascade.load(NATIVE / f"{name}.xml")
    expected = json.loads((NATIVE / f"{name}.found.json").read_text())
    assert any(boxes for boxes, _, _ in expected)
    assert jobs.found_by(model, NATIVE) == expected
    for file in jobs.exports(name):
        cascade.export(model, tmp_path / file)
        assert (tmp_path / file).read_bytes() == (NATIVE / file).read_bytes()
