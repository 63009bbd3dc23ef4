import json
import signal
import subprocess
import sys
from pathlib import Path

import drawn
import pytest

import cascade

SAMPLES = Path(__file__).parents[2] / "samples"
ASTRONAUT = (177, 66, 100, 110)  # model-labelled


def test_a_model_from_the_sample_crops_finds_the_astronaut(run, tmp_path):
    result = run("train", "--pos", SAMPLES / "pos", "--neg", SAMPLES / "neg", "--config", "fast")
    assert result.stdout.startswith("Wrote cascade.xml")
    for fact in ("Window: 24x24", "Device: cpu", "Hit rate", "Stopped after"):
        assert fact in result.stderr
    detections = json.loads(run("detect", SAMPLES / "test.jpg", "--json").stdout)["detections"]
    assert drawn.iou([detections[0][key] for key in "xywh"], ASTRONAUT) > 0.5


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["-o", "quick.toml/model.xml"], 1, "cannot write quick.toml/model.xml"),
        (["-o", "pos"], 1, "it is a folder"),
        (["--stagse", "3"], 2, "--stages"),
        (["--stages"], 2, "requires an argument"),
        (["--min-hit-rate", "99"], 2, "--min-hit-rate"),
        (["--memory", "lots"], 2, "512M"),
        (["--device", "tpu"], 2, "auto, cpu, cuda"),
        (["--size", "400x400"], 2, "smaller window"),
    ],
)
def test_are_refused_before_training(run, tmp_path, flags, status, message):
    arguments = drawn.write_task(tmp_path, objects=3, backgrounds=1)
    if "--size" in flags:
        drawn.cv2.imwrite(
            str(tmp_path / "neg/large.png"),
            drawn.background(drawn.np.random.default_rng(0), 420, 420),
        )
        arguments = arguments[:4]
    result = run("train", *arguments, *flags, status=status)
    assert message in result.stderr
    assert "Hit rate" not in result.stderr


def test_ctrl_c_leaves_a_model_and_says_how_to_resume(tmp_path):
    inputs = ["--pos", SAMPLES / "pos", "--neg", SAMPLES / "neg"]
    with subprocess.Popen(
        [sys.executable, "-m", "cascade", "train", *inputs],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        # Background jobs ignore the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if line.split()[:1] == ["2"])
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == 130
    assert "--resume" in rest
    assert "Traceback" not in rest
    assert cascade.load(tmp_path / "cascade.partial.xml").stages
