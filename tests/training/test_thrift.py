"""When networks follow on labelled scenes, the stumps get less work."""

import drawn
import numpy as np
import pytest

import cascade
from cascade.progress import StageBegun, ignore
from cascade.training.job import Job

OPTIONS = drawn.QUICK | {"stages": 12, "tree_budget": 8, "num_neg": 1500, "stop_acceptance": 1e-4}


@pytest.fixture(autouse=True)
def no_networks(monkeypatch):
    monkeypatch.setattr(Job, "with_networks", lambda _, stumps, __: stumps)


def test_the_last_stages_are_spared_on_scenes_and_can_be_added_later(train, tmp_path):
    scenes = [(image, [box]) for image, box in map(drawn.scene, range(30))]
    same = OPTIONS | {"output": tmp_path / "m.xml"}
    short, whole = (
        train(scenes, [], **same | {"refine": True}),
        train(scenes, [], **OPTIONS | {"refine": False}),
    )
    assert len(short.stages) < len(whole.stages)
    assert short.stages == whole.stages[: len(short.stages)]
    assert train(scenes, [], resume=True, **same | {"refine": False}) == whole


def test_crops_get_all_their_stages(train):
    assert train(**OPTIONS | {"refine": True}) == train(**OPTIONS | {"refine": False})


def test_hopeless_stumps_get_small_stages_also_after_resuming(train, events, tmp_path):
    random = np.random.default_rng(0)
    nothing = [(drawn.background(random), [(20, 20, 30, 30), (90, 60, 30, 30)]) for _ in range(60)]
    options = OPTIONS | {"max_trees": 20, "stages": 4, "refine": True}
    model = train(nothing, [], **options)
    negatives = [event.negatives for event in events if isinstance(event, StageBegun)]
    assert negatives[0] == 1500 and set(negatives[1:]) == {1200}
    for stages in 1, 4:
        how = options | {"stages": stages, "output": tmp_path / "m.xml", "resume": True}
        resumed = cascade.train(nothing, progress=ignore, **how)
    assert resumed == model
