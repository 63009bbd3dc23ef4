"""Python, the header and the module give the same tracks and counts."""

import ast
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from runtimes import BOARDS, SANITIZERS, STRICT, check

import cascade
from cascade.detection.scan import clip
from cascade.model.load import BUNDLED

HERE = Path(__file__).parent
SIZE, LINES = (640, 480), [(320, 0, 320, 480), (600, 100, 40, 300)]  # as in driver.c
THRESHOLD = cascade.Detector().threshold
CLASSES = ["car", "__proto__", "van"]
SCRIPT = """
import fs from "node:fs";
import { Tracker } from "./face.mjs";
const [frames, lines] = JSON.parse(fs.readFileSync("frames.json"));
const tracker = new Tracker({ frameRate: 12.5, lines }), other = new Tracker();
const tracks = frames.map((boxes) => {
  other.update(boxes.slice(1));
  return tracker.update(boxes, { width: 640, height: 480 });
});
console.log(JSON.stringify([tracks, tracker.counts]));
"""


@pytest.fixture(scope="module")
def frames():
    """Rows of x, y, w, h, score and class: a crowd with noise, misses and wrong classes."""
    random = np.random.default_rng(0)
    starts, speeds = random.uniform(-200, 800, (90, 2)), random.normal(0, 6, (90, 2))
    sides, classes = random.uniform(25, 70, (90, 2)), random.integers(0, 3, 90)
    frames = []
    for number in range(150):
        boxes = np.c_[starts + speeds * (number - 60), sides] + random.normal(0, 3, (90, 4))
        labels = np.where(random.random(90) < 0.25, random.integers(0, 3, 90), classes)
        rows = np.c_[np.rint(boxes), THRESHOLD * random.uniform(0.4, 3, 90), labels]
        seen = (random.random(90) < 0.8) & (boxes[:, :2] > 0).all(1) & (boxes[:, :2] < SIZE).all(1)
        frames.append([[*map(int, row[:4]), row[4], int(row[5])] for row in rows[seen].tolist()])
    return frames


@pytest.fixture(scope="module")
def expected(frames):
    tracker, result = cascade.Tracker(12.5, threshold=THRESHOLD, lines=LINES), []
    for rows in map(np.array, frames):
        labels = [CLASSES[int(label)] for label in rows[:, 5]]
        tracks = tracker.update(cascade.Detections(rows[:, :4], rows[:, 4], labels), SIZE)
        columns = zip(tracks.ids, tracks.boxes.tolist(), tracks.scores, tracks.labels, strict=True)
        result.append([[n, *box, score, CLASSES.index(name)] for n, box, score, name in columns])
    assert all(counter.total() > 3 for counter in tracker.counts.counters())
    return result, tracker.counts


def run_in_c(frames, folder, *compiler):
    cascade.export(BUNDLED, folder / "face.h")
    check(*compiler, *STRICT, *SANITIZERS, "-I.", HERE / "driver.c", "-o", "driver", folder=folder)
    text = " ".join(str(n) for rows in frames for row in [[len(rows)], *rows] for n in row)
    output = subprocess.check_output([folder / "driver"], input=text, text=True)
    return map(ast.literal_eval, output.splitlines())


@pytest.mark.parametrize("compiler", [("gcc", "-std=c99"), ("g++", "-xc++")])
def test_the_header(frames, expected, tmp_path, compiler):
    *tracks, counts = run_in_c(frames, tmp_path, *compiler)
    for rows, wanted in zip(tracks, expected[0], strict=True):
        rows = np.array(sorted(rows))
        rows[:, 1:5], inside = clip(rows[:, 1:5].astype(np.int32), SIZE)
        assert rows[inside].tolist() == wanted
    assert counts == [counter.total() for counter in expected[1].counters()]


@pytest.mark.slow
@pytest.mark.parametrize("board", BOARDS)
def test_a_microcontroller(frames, expected, tmp_path, board):
    cascade.export(BUNDLED, tmp_path / "face.h")
    run = BOARDS[board].build(HERE / "on_board.c", "driver", "-Os", folder=tmp_path)
    numbers = [n for rows in frames for row in [[len(rows)], *rows] for n in row]
    np.array(numbers, np.float64).tofile(tmp_path / "jobs.bin")
    check(*run, folder=tmp_path)
    results = np.fromfile(tmp_path / "results.bin")
    tracks, counts = results[:-5].reshape(-1, 8), results[-5:]
    for number, wanted in enumerate(expected[0]):
        rows = np.array(sorted(tracks[tracks[:, 0] == number, 1:].tolist()))
        rows[:, 1:5], inside = clip(rows[:, 1:5].astype(np.int32), SIZE)
        assert rows[inside].tolist() == wanted
    assert counts.tolist() == [counter.total() for counter in expected[1].counters()]


def test_absurd_boxes_overflow_nothing(tmp_path):
    values = [-(2**31), -(2**18), 0, 1, 2, 300, 2**17, 2**18, 2**31 - 1]
    boxes = np.random.default_rng(0).choice(values, (200, 40, 4)).tolist()
    frames = [[[*box, 1e9, 0] for box in frame] for frame in boxes]
    assert len(list(run_in_c(frames, tmp_path, "gcc"))) == 201


def test_the_module(frames, expected, tmp_path):
    cascade.export(BUNDLED, tmp_path / "face.mjs")
    keys = [*"xywh", "score", "label"]
    boxes = [[dict(zip(keys, [*r[:5], CLASSES[r[5]]], strict=True)) for r in f] for f in frames]
    (tmp_path / "frames.json").write_text(json.dumps([boxes, LINES]))
    tracks, counts = json.loads(check("node", "--input-type=module", "-e", SCRIPT, folder=tmp_path))
    assert expected[0] == [
        [[box["id"], *map(box.get, keys[:5]), CLASSES.index(box["label"])] for box in frame]
        for frame in tracks
    ]
    assert counts == {"objects": expected[1].objects, "lines": list(map(vars, expected[1].lines))}


def test_no_pairing_is_worth_more_than_the_chosen_one(tmp_path):
    core = HERE.parents[1] / "cascade/ext/core"
    check("gcc", *STRICT, "-O1", f"-I{core}", HERE / "assignment.c", "-o", "run", folder=tmp_path)
    check(tmp_path / "run", folder=tmp_path)


def test_only_a_program_that_tracks_holds_the_tracker(tmp_path):
    cascade.export(BUNDLED, tmp_path / "face.h")

    def symbols(body):
        source = f'#include "face.h"\nint f(cascade_tracker* tracker) {{ return {body}; }}\n'
        (tmp_path / "f.c").write_text(source)
        check("gcc", "-O0", "-c", "f.c", folder=tmp_path)
        return check("nm", "f.o", folder=tmp_path)

    assert "cascade_follow" in symbols("cascade_track_boxes(tracker, NULL, 0)")
    assert "cascade_follow" not in symbols("!tracker")
