"""The main job gives the same results with the newest and the oldest of all that it depends on."""

import json
import os
import subprocess
from pathlib import Path

import av
import cv2
import drawn
import pytest

import cascade

ROOT = Path(__file__).parents[1]


def programs_of(age):
    folder = Path(os.environ.get(f"{age.upper()}_VENV", ROOT / "build" / age)) / "bin"
    if not (folder / "cascade").exists():
        needs = {"newest": "Python 3.15 and `make newest`", "oldest": "`make test-all`"}
        pytest.skip(f"needs {needs[age]}")
    return folder


def write_sideways_video(path, upright):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 5, width=upright.shape[0], height=upright.shape[1])
        stream.set_display_rotation(90)
        pixels = cv2.rotate(upright, cv2.ROTATE_90_CLOCKWISE)
        file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        file.mux(stream.encode())


AGES = ["newest", pytest.param("oldest", marks=pytest.mark.slow)]


@pytest.mark.parametrize("age", AGES)
def test_the_versions_are_the_ones_meant(age):
    code = "import sys, av, cv2, numpy\n"
    code += "print(sys.version_info.minor, av.__version__, cv2.__version__, numpy.__version__)"
    found = subprocess.check_output([programs_of(age) / "python", "-c", code], text=True).split()
    if age == "oldest":
        assert found[1:] == ["14.1.0", "4.10.0", "1.26.0"]
    else:
        assert int(found[0]) >= 15 and int(found[1].split(".")[0]) >= 19


@pytest.mark.parametrize("age", AGES)
def test_pictures_videos_and_streams(age):
    chosen = "test_decode or test_video or recording_gives or rtsp_logs_in or hls"
    command = [programs_of(age) / "python", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    command += ["-W", "error::DeprecationWarning:cascade.media.video"]
    result = subprocess.run([*command, "tests/media", "-k", chosen], cwd=ROOT, capture_output=True)
    assert result.returncode == 0, result.stdout.decode()


@pytest.mark.parametrize("age", AGES)
def test_train_detect_eval_and_export(run, tmp_path, age):
    program = programs_of(age) / "cascade"

    def run_other(*args):
        result = subprocess.run([program, *args], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    drawn.write_task(tmp_path, objects=1, backgrounds=1)
    drawn.write_scenes(tmp_path)
    training = ("train", "--pos", "info.txt", "--config", "quick.toml", "--stages", "6")
    run_other(*training)
    run(*training, "-o", "here.xml")
    assert cascade.load(tmp_path / "cascade.xml") == cascade.load(tmp_path / "here.xml")

    image, box = drawn.scene(100)
    cv2.imwrite(str(tmp_path / "a.png"), image)
    write_sideways_video(tmp_path / "é.mp4", image)
    lines = run_other("detect", "a.png", "é.mp4", "--json", "--draw", "out").splitlines()
    assert lines[0] == run("detect", "a.png", "--json").stdout.strip()
    assert drawn.iou([json.loads(lines[1])["detections"][0][key] for key in "xywh"], box) > 0.6
    assert next(cascade.frames(tmp_path / "out/é.mp4")).shape[:2] == image.shape
    measuring = ("eval", "--truth", "info.txt", "--json", "--report", "report.html")
    assert run_other(*measuring) == run(*measuring).stdout
    run_other("export", "cascade.xml", "--threshold", "9", "-o", "nine.xml")
    assert cascade.load(tmp_path / "nine.xml").threshold == 9
