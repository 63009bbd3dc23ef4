import errno
import os

import drawn
import pytest

import cascade
from cascade.progress import Note, StageBegun, StageDone
from cascade.training.options import PRESETS


def interrupted(output, stage, **options):
    def interrupt(event):
        if isinstance(event, StageBegun) and event.stage == stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        cascade.train(*drawn.task(), output=output, progress=interrupt, **options)
    return caught.value


@pytest.mark.parametrize("config", PRESETS)
def test_a_resumed_run_ends_like_an_unbroken_one(train, events, tmp_path, config):
    options = {"config": config} | (
        {"stages": 3, "num_neg": 300, "max_false_alarm": 0.3} if config == "opencv" else drawn.QUICK
    )
    output = tmp_path / "new" / "model.xml"
    assert "--resume" in interrupted(output, 1, **options).__notes__[-1]
    assert len(cascade.load(output.with_name("model.partial.xml")).stages) == 1
    assert not output.exists()
    output.with_name(".model.checkpoint.4711.tmp").write_text("cut short by a kill")

    train(output=output, resume=True, threads=1, memory="2M", **options)
    assert next(event.stage for event in events if isinstance(event, StageDone)) == 1
    train(output=tmp_path / "unbroken.xml", **options)
    assert output.read_bytes() == (tmp_path / "unbroken.xml").read_bytes()
    assert sorted(path.name for path in output.parent.iterdir()) == [
        "model.checkpoint",
        "model.xml",
    ]


def test_a_finished_run_stays_unless_more_stages_are_asked(train, events, said, tmp_path):
    output = tmp_path / "model.xml"
    two = train(output=output, resume=True, stages=2)
    assert "starts afresh" in said(Note)
    events.clear()
    assert train(output=output, resume=True, stages=2) == two
    assert not any(isinstance(event, StageBegun) for event in events)
    assert train(output=output, resume=True, stages=3) == train(stages=3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"size": "20x20", "feature": "haar"},
            "size was 24x24, now 20x20; feature was lbp, now haar",
        ),
        ({"pos": drawn.task(1)[0]}, "the positives are other images"),
        ({"neg": drawn.task(1)[1]}, "the backgrounds are other images"),
        ({"stages": 1}, "it has 2 stages, and now 1"),
    ],
)
def test_resuming_with_other_settings_is_refused(train, tmp_path, change, message):
    train(output=tmp_path / "model.xml", stages=2)
    with pytest.raises(cascade.CascadeError, match=f"{message}.*leave out --resume"):
        train(output=tmp_path / "model.xml", resume=True, **change)


@pytest.mark.parametrize("keep", [0, 3, 200, -30])
def test_a_damaged_checkpoint_is_refused(train, tmp_path, keep):
    train(output=tmp_path / "model.xml", stages=1)
    checkpoint = tmp_path / "model.checkpoint"
    checkpoint.write_bytes(checkpoint.read_bytes()[:keep])
    with pytest.raises(cascade.CascadeError, match=r"model\.checkpoint: it is damaged"):
        train(output=tmp_path / "model.xml", resume=True)


def test_the_model_that_is_replaced_is_kept(train, tmp_path):
    output = tmp_path / "model.xml"
    first = train(output=output, stages=1)
    for _ in range(2):  # the same model again replaces nothing worth keeping
        train(output=output, stages=2)
        assert cascade.load(tmp_path / "model.previous.xml") == first


@pytest.mark.parametrize(
    "ending", ["xml", "checkpoint", "partial.xml", "previous.xml", "tuned.toml"]
)
def test_a_users_file_is_refused_before_training(train, events, tmp_path, ending):
    (tmp_path / f"model.{ending}").write_text("<annotations/>")
    with pytest.raises(cascade.CascadeError, match="would be lost"):
        train(output=tmp_path / "model.xml", tune=1)
    assert "Trial" not in str(events)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["<annotations/>"]


def test_a_full_disk_damages_nothing(train, tmp_path, monkeypatch):
    output = tmp_path / "model.xml"
    earlier = train(stages=1)
    earlier.save(output)
    writes = iter(range(3, -99, -1))

    def fsync(_):
        if next(writes) <= 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(cascade.CascadeError, match="No space left"):
            train(output=output)
    assert cascade.load(output) == earlier
    assert not list(tmp_path.glob(".*"))
    assert train(output=output, resume=True) == train()
