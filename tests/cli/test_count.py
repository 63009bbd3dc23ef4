import csv
import io
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

import cascade
from cascade.cli.count.overlay import LINE, TRAIL, ZONE
from cascade.cli.main import main
from cascade.model.load import BUNDLED
from cascade.tracking.tracker import Tracker

PHOTO = cv2.imread(str(Path(__file__).parents[2] / "samples/test.jpg"))
X, Y, SIDE, _ = cascade.Detector().detect(PHOTO).boxes[0].tolist()
FACE = cv2.resize(PHOTO[Y - 15 : Y + SIDE + 15, X - 15 : X + SIDE + 15], (56, 56))
UP, LEFT_HALF = "120,140,120,0", "0,0,120,0,120,140,0,140"
QUICK = "--min-size", "36x36", "--max-size", "60x60"


def scene(*corners):
    pixels = np.full((140, 240, 3), 128, np.uint8)
    for x, y in corners:
        pixels[y : y + 56, x : x + 56] = FACE
    return pixels


@pytest.fixture
def count(tmp_path, monkeypatch):
    """In v.avi, at 10 frames a second, one face goes right. Another comes at 2 s, and goes left."""
    monkeypatch.chdir(tmp_path)
    video = cv2.VideoWriter("v.avi", cv2.VideoWriter.fourcc(*"FFV1"), 10, (240, 140))
    for n in range(35):
        video.write(scene((12 * n, 5)) if n < 15 else scene(*[(420 - 12 * n, 75)] * (n >= 20)))
    video.release()
    cv2.imwrite("two.png", scene((10, 10), (170, 70)))
    cv2.imwrite("none.png", scene())

    def invoke(*args, status=0):
        result = CliRunner().invoke(main, ["count", *QUICK, *args], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def of(number):
    return {"object": number}


def test_each_picture_and_video_has_its_counts(count):
    result = count("two.png", "v.avi", "none.png", "--line", UP, "--zone", LEFT_HALF, "--json")
    two, video, none = json_lines(result)
    assert video == {
        "source": "v.avi",
        "objects": of(2),
        "lines": [{"forward": of(1), "backward": of(1)}],
        "zones": [{"inside": of(1), "entered": of(2)}],
    }
    assert (two["objects"], two["zones"][0]["inside"], none["objects"]) == (of(2), of(1), of(0))
    assert "Counted 4 objects in 2 images and 35 frames" in result.stderr


def test_intervals_come_before_the_total_in_each_layout(count):
    flags = "v.avi", "--line", UP, "--every", "1.5"
    rows = list(csv.reader(io.StringIO(count(*flags, "--csv").stdout)))
    assert rows == [
        ["source", "start", "end", "class", "objects", "line1_forward", "line1_backward"],
        ["v.avi", "0.0", "1.5", "object", "1", "1", "0"],
        ["v.avi", "1.5", "3.0", "object", "1", "0", "1"],
        ["v.avi", "3.0", "3.5", "object", "0", "0", "0"],
        ["v.avi", "", "", "object", "2", "1", "1"],
    ]
    table = [line.split() for line in count(*flags).stdout.splitlines()]
    assert table[:4] == [[*row[1:], row[0]] for row in rows[:4]]
    assert table[4] == ["total", "object", "2", "1", "1", "v.avi"]
    lines = json_lines(count(*flags, "--json"))
    assert [line.get("end") for line in lines] == [1.5, 3, 3.5, None]


def test_several_models_are_classes_and_their_names_stay_text(count):
    for name in "=a.xml", "b.xml":
        shutil.copy(BUNDLED, name)
    output = count("two.png", "none.png", "-m", "=a.xml", "-m", "b.xml", "--csv").stdout
    assert output.splitlines()[1:] == ["two.png,'=a,2", "two.png,b,2", "none.png,,0"]


def test_a_weak_box_is_no_object(count):
    score = cascade.Detector(min_size=(36, 36), max_size=(60, 60)).detect("two.png").scores[0]
    [line] = json_lines(count("two.png", "--threshold", str(score + 1), "--json"))
    assert line["objects"] == of(0)


@pytest.mark.parametrize(
    "flags",
    ["--line 0,0,241,9", "--line 1,2,3", "--line a,b,c,d", "--line 7,7,7,7", "--zone 0,0,50,50"],
)
def test_a_bad_line_or_zone_is_refused_with_the_frames_size(count, flags):
    result = count("v.avi", *flags.split(), "--csv", "--draw", "out", status=2)
    assert "v.avi" in result.stderr and "240x140" in result.stderr and not result.stdout
    assert not list(Path().glob("out/*"))


@pytest.mark.parametrize("flags", ["--every 0", "--every nan", "--json --csv"])
def test_bad_usage(count, flags):
    assert flags.split()[0] in count("v.avi", *flags.split(), status=2).stderr


def test_ctrl_c_prints_the_counts_so_far(count, monkeypatch):
    update, calls = Tracker.update, iter(range(99))

    def interrupted(*args):
        if next(calls) == 18:
            raise KeyboardInterrupt
        return update(*args)

    monkeypatch.setattr(Tracker, "update", interrupted)
    [line] = json_lines(count("v.avi", "--json", status=130))
    assert line["objects"] == of(1)


def test_the_drawing_has_lines_zones_and_trails(count):
    count("v.avi", "two.png", "--line", UP, "--zone", "150,100,230,100,230,130", "--draw", "out")
    frames = list(cascade.frames("out/v.mp4"))

    def nearest(pixels):
        """Which colour of the overlay these pixels lean to, from the grey around them."""
        return (np.subtract([LINE, ZONE, TRAIL], 128) @ (pixels.mean(axis=(0, 1)) - 128)).argmax()

    assert len(frames) == 35 and Path("out/two.png").exists()
    assert nearest(frames[17][100:130, 120:121]) == 0
    assert nearest(frames[17][100:101, 170:220]) == 1
    assert nearest(frames[33][100:106, 90:115]) == 2
