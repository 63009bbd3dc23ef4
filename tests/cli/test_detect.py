import csv
import io
import json
import os
import shutil
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data
from click.testing import CliRunner
from random_models import generated_picture, random_model
from random_networks import refined_face_model

import cascade
from cascade.cli.main import main
from cascade.detection.scan import Scan
from cascade.media.images import read_colour, read_grey, write_image

MODEL = replace(random_model(0, "lbp", n_stages=8), threshold=0.0)


def picture(seed):
    rng = np.random.default_rng(seed)
    return np.dstack([generated_picture(rng, 96, 64, "smooth") for _ in range(3)])


def write_video(path, n_frames):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 10, (96, 64))
    for seed in range(n_frames):
        video.write(picture(seed))
    video.release()


@pytest.fixture
def detect(tmp_path, monkeypatch):
    """Runs the command in a folder that holds cascade.xml and a.png."""
    monkeypatch.chdir(tmp_path)
    MODEL.save("cascade.xml")
    write_image("a.png", picture(0))

    def invoke(*args, status=0):
        result = CliRunner().invoke(main, ["detect", *args], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def expected(image, **options):
    boxes, scores = cascade.Detector(MODEL, **options).detect(image)
    assert len(boxes)
    rows = zip(boxes.tolist(), scores.tolist(), strict=True)
    return [{"x": x, "y": y, "w": w, "h": h, "score": score} for (x, y, w, h), score in rows]


def test_three_layouts_hold_the_detectors_boxes(detect):
    boxes = expected(read_grey("a.png"))
    result = detect("a.png", "--json", "--device", "cpu")
    assert json_lines(result) == [{"image": "a.png", "detections": boxes}]
    assert "on cpu with cascade.xml" in result.stderr

    rows = list(csv.DictReader(io.StringIO(detect("a.png", "--csv").stdout)))
    assert rows == [{"image": "a.png", "frame": ""} | {k: str(b[k]) for k in b} for b in boxes]

    result = detect("a.png", "--quiet")
    header, *rows = (line.split() for line in result.stdout.splitlines())
    assert header == ["x", "y", "w", "h", "score", "image"]
    assert rows == [[*(str(b[k]) for k in "xywh"), f"{b['score']:.2f}", "a.png"] for b in boxes]
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--merge none --scale-factor 1.3", {"merge": "none", "scale_factor": 1.3}),
        ("--merge group --min-neighbors 1", {"merge": "group", "min_neighbors": 1}),
        ("--nms-iou 0.6 --threshold 3", {"nms_iou": 0.6, "threshold": 3}),
        ("--min-size 30x30 --max-size 40x40", {"min_size": (30, 30), "max_size": (40, 40)}),
        ("--enlarge 1.5", {"enlarge": 1.5}),
    ],
)
def test_options_reach_the_detector(detect, flags, options):
    [line] = json_lines(detect("a.png", "--json", *flags.split()))
    assert line["detections"] == expected(read_grey("a.png"), **options)
    assert line["detections"] != expected(read_grey("a.png"))


@pytest.mark.parametrize(
    "flags",
    [
        "--json --csv",
        "--min-neighbors 2",
        "--scale-factor nan",
        "--device gpu",
        "--min-size 3",
        "--track --merge none",
    ],
)
def test_bad_usage(detect, flags):
    assert detect("a.png", *flags.split(), status=2).stdout == ""


def test_the_bundled_model_finds_a_face_and_says_so(detect):
    Path("cascade.xml").unlink()
    write_image("face.png", skimage.data.astronaut()[:, :, ::-1])
    result = detect("face.png", "--json")
    assert "bundled face model" in result.stderr
    best = json_lines(result)[0]["detections"][0]
    assert abs(best["x"] + best["w"] / 2 - 224) < 15 and abs(best["y"] + best["h"] / 2 - 115) < 20


def test_a_bad_model_is_refused(detect):
    assert "gone.xml: No such file" in detect("a.png", "-m", "gone.xml", status=1).stderr
    assert "a.png is not a complete cascade" in detect("a.png", "-m", "a.png", status=1).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse names that are not UTF-8")
def test_any_names(detect):
    name = os.fsdecode("顔 é".encode() + b"\xff")
    shutil.copy("a.png", f"{name}.png")
    write_video("v.avi", 2)
    Path("v.avi").rename(f"{name}.avi")
    MODEL.save("модель.xml")
    args = (f"{name}.png", f"{name}.avi", "-m", "модель.xml", "--draw", "вывод")
    assert json_lines(detect(*args, "--json"))[0]["image"] == f"{name}.png"
    assert "顔 é" in detect(*args).stdout
    assert sorted(path.name for path in Path("вывод").iterdir()) == [f"{name}.mp4", f"{name}.png"]


def test_small_and_unreadable_images(detect):
    write_image("small.png", picture(0)[:10])
    result = detect("small.png", "--json")
    assert json_lines(result) == [{"image": "small.png", "detections": []}]
    assert all(text in result.stderr for text in ("Warning: small.png", "96x10", "24x24"))

    Path("bad.jpg").write_text("<html>")
    Path("bad.mp4").write_text("<html>")
    Path("empty").mkdir()
    for name in ("bad.jpg", "bad.mp4", "gone.png", "gone.mp4", "empty"):
        error = detect(name, status=1).stderr
        assert error.startswith("Error: ") and name in error
    result = detect("bad.jpg", "gone.png", "bad.mp4", "empty", "a.png", "--json", status=1)
    assert [line["image"] for line in json_lines(result)] == ["a.png"]
    assert "4 inputs could not be scanned" in result.stderr


def test_folders_are_scanned_in_order_and_outputs_never_collide(detect):
    names = ["in/a.png", "in/b/a.png", "in/c.PNG", "in/d.bmp", "in/e.png"]
    for seed, name in enumerate(names):
        write_image(name, picture(seed + 1))
    Path("in/._a.png").write_text("left by macOS")
    for _ in range(2):  # the second run must not take the first one's pictures as input
        lines = json_lines(detect("in", "a.png", "--json", "--draw", "in/out", "--threads", "8"))
        assert [Path(line["image"]).as_posix() for line in lines] == [*names, "a.png"]
    for line in lines:
        assert line["detections"] == expected(read_grey(line["image"]))
    drawn = {path.relative_to("in/out").as_posix() for path in Path("in/out").rglob("*.*")}
    assert drawn == {"a.png", "b/a.png", "c.PNG", "d.bmp", "e.png", "a-2.png"}


def test_drawing_never_replaces_an_input(detect):
    before = Path("a.png").read_bytes()
    assert "would replace the input" in detect("a.png", "--draw", ".", status=1).stderr
    assert "takes a folder" in detect("a.png", "--draw", "a.png", status=1).stderr
    assert Path("a.png").read_bytes() == before


def test_pictures_show_the_boxes_and_crops_do_not(detect):
    [line] = json_lines(detect("a.png", "--json", "--draw", "out", "--crop", "crops"))
    assert len(list(Path("crops").iterdir())) == len(line["detections"]) > 0
    for box in line["detections"]:
        x, y, w, h = (box[key] for key in "xywh")
        crop = read_colour(f"crops/a_{x}_{y}_{w}_{h}.png")
        assert np.array_equal(crop, picture(0)[y : y + h, x : x + w])
    lowest = max(line["detections"], key=lambda box: box["y"] + box["h"])
    corner = read_colour("out/a.png")[lowest["y"] + lowest["h"] - 1, lowest["x"]]
    assert corner.tolist() == [80, 255, 0]


def test_crops_hold_the_margin_so_that_they_can_be_negatives(detect):
    replace(MODEL, margin=(2, 2)).save("cascade.xml")
    [line] = json_lines(detect("a.png", "--json", "--crop", "crops", "--max-size", "20x20"))
    assert {(box["w"], box["h"]) for box in line["detections"]} == {(20, 20)}
    assert {read_grey(path).shape for path in Path("crops").iterdir()} == {(24, 24)}


def test_a_name_stays_text_in_csv(detect):
    shutil.copy("a.png", "=1+1,a.png")
    rows = csv.DictReader(io.StringIO(detect("=1+1,a.png", "--csv").stdout))
    assert {row["image"] for row in rows} == {"./=1+1,a.png"}


def test_video(detect):
    write_video("v.avi", 6)
    lines = json_lines(detect("v.avi", "--json", "--draw", "out"))
    assert lines == [
        {"image": "v.avi", "frame": n, "detections": expected(picture(n))} for n in range(6)
    ]
    assert [path.name for path in Path("out").iterdir()] == ["v.mp4"]
    drawn = cv2.VideoCapture("out/v.mp4")
    assert (drawn.get(cv2.CAP_PROP_FRAME_COUNT), drawn.get(cv2.CAP_PROP_FPS)) == (6, 10)

    whole = Path("v.avi").read_bytes()
    Path("cut.avi").write_bytes(whole[: len(whole) // 2])
    result = detect("cut.avi", "--json", status=1)
    assert json_lines(result)[0]["detections"] == lines[0]["detections"]
    assert "of its 6 frames" in result.stderr


def test_a_camera_runs_until_ctrl_c_and_its_video_is_kept(detect, monkeypatch):
    write_video("v.avi", 6)
    capture, scan, calls = cv2.VideoCapture, Scan._start, []

    def interrupted_scan(self, batch):
        calls.append(batch)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return scan(self, batch)

    monkeypatch.setattr(cv2, "VideoCapture", lambda n: capture({0: "v.avi", 1: "none"}.get(n, n)))
    monkeypatch.setattr(Scan, "_start", interrupted_scan)
    lines = json_lines(detect("0", "--json", "--draw", "out", status=130))
    assert [line["frame"] for line in lines] == [0, 1, 2]
    assert capture("out/camera0.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 3
    assert "camera 1 cannot be opened" in detect("1", status=1).stderr


def test_the_detector_learns_the_length_of_the_whole_job(detect, monkeypatch):
    lengths = []

    def noting(model, pixels, n_frames, threads):
        lengths.append(n_frames)
        return 0

    monkeypatch.setattr("cascade.detection.scan.seconds_saved_by_gpu", noting)
    write_video("v.avi", 6)
    detect("a.png")
    detect("a.png", "v.avi")
    assert lengths == [1, 7]


def test_a_batch_goes_on_after_an_image_that_cannot_be_scanned(detect, monkeypatch):
    write_image("b.png", np.tile(picture(1), (2, 2, 1)))
    write_image("c.png", picture(2))
    write_image("small.png", picture(0)[:10])
    most = max(len(Scan(MODEL).hits(read_grey(name)).scores) for name in ("a.png", "c.png"))
    monkeypatch.setattr("cascade.detection.scan.MAX_HITS", most)
    result = detect("a.png", "b.png", "c.png", "--json", status=1)
    assert "b.png: the model fires on more than" in result.stderr
    assert "small.png: the image" in detect("b.png", "small.png", "a.png", status=1).stderr
    found = [(line["image"], line["detections"]) for line in json_lines(result)]
    assert found == [(name, expected(read_grey(name))) for name in ("a.png", "c.png")]


def test_unreadable_files_are_not_kept_in_memory(detect):
    Path("bad").mkdir()
    Path("bad/0.jpg").write_bytes(b"\xff\xd8" + bytes(1 << 20))
    peaks = []
    for numbers in (range(1, 4), range(4, 40)):
        for number in numbers:
            os.link("bad/0.jpg", f"bad/{number}.jpg")
        tracemalloc.start()
        result = detect("bad", "--threads", "1", status=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert "40 inputs could not be scanned" in result.stderr
    assert peaks[1] - peaks[0] < 4 << 20


def test_a_list_stands_for_its_images(detect):
    Path("list.txt").write_text("a.png\ngone.png\n")
    result = detect("list.txt", "--json", status=1)
    assert [line["detections"] for line in json_lines(result)] == [expected(read_grey("a.png"))]
    assert "gone.png" in result.stderr


def test_parts_can_be_kept(detect):
    write_image("a.png", cv2.resize(picture(3), None, fx=3, fy=3))
    [kept], [dropped] = (json_lines(detect("a.png", "--json", *f)) for f in (["--keep-parts"], []))
    assert kept["detections"] == expected(read_grey("a.png"), keep_parts=True)
    assert len(kept["detections"]) > len(dropped["detections"])


def test_the_range_of_sizes_is_printed(detect):
    assert "Looking for" not in detect("a.png").stderr
    replace(MODEL, sizes=((30, 31), (50, 51))).save("cascade.xml")
    assert "from 30x31 to 50x51" in detect("a.png").stderr
    assert "from 40x40 to 50x51" in detect("a.png", "--min-size", "40x40").stderr


def test_several_models_are_labelled_by_their_files(detect):
    other = replace(MODEL, stages=MODEL.stages[:6], margin=(2, 2))
    other.save("b/other.xml.gz")
    other.save("b/cascade.xml")
    write_image("b.png", picture(1))
    for line in json_lines(detect("a.png", "b.png", "-mcascade.xml", "-mb/other.xml.gz", "--json")):
        [alone] = json_lines(detect(line["image"], "-m", "b/other.xml.gz", "--json"))
        assert line["detections"] == [
            *(
                box | {"label": "cascade", "model": "cascade"}
                for box in expected(read_grey(line["image"]))
            ),
            *(box | {"label": "other", "model": "other"} for box in alone["detections"]),
        ]
    rows = csv.DictReader(
        io.StringIO(detect("a.png", "-mcascade.xml", "-mb/cascade.xml", "--csv").stdout)
    )
    assert {row["label"] for row in rows} == {"cascade.xml", "b/cascade.xml"}


def test_a_refiners_classes_are_in_every_output_and_stay_text(detect):
    classes = ("=cat", "../\x1b[2Jdog")
    model = refined_face_model(classes=classes, threshold=0.0, stages=5)
    model.save("cascade.xml")
    write_image("a.png", skimage.data.astronaut()[::3, ::3, ::-1])
    found = cascade.Detector(model).detect("a.png")
    assert set(found.labels) == set(classes)

    [line] = json_lines(detect("a.png", "--json", "--crop", "crops"))
    assert [(box["label"], box["score"]) for box in line["detections"]] == list(
        zip(found.labels, found.scores, strict=True)
    )
    assert {path.name for path in Path("crops").iterdir()} == {"_cat", "_____2Jdog"}
    rows = list(csv.reader(io.StringIO(detect("a.png", "--csv").stdout)))
    assert rows[0][-2:] == ["score", "label"] and "'=cat" in [row[-1] for row in rows]
    table = detect("a.png").stdout
    assert "=cat" in table and "\\x1b[2Jdog" in table

    [line] = json_lines(detect("a.png", "--json", "--no-refine", "--threshold", "0"))
    plain = cascade.Detector(threshold=0).detect("a.png")
    assert [list(box.values()) for box in line["detections"]] == [
        [*box, score] for box, score in zip(plain.boxes.tolist(), plain.scores, strict=True)
    ]
    assert "go up to 1" in detect("a.png", "--threshold", "6").stderr


def test_each_video_is_tracked_by_itself(detect):
    for name in ("in/1.png", "in/2.png"):
        write_image(name, picture(0))
    write_video("v.avi", 1)
    n_boxes = len(expected(read_grey("a.png")))
    first, second, video = json_lines(detect("in", "v.avi", "--track", "--json", "--draw", "out"))
    assert first["detections"] == second["detections"]
    assert [box["id"] for box in second["detections"]] == list(range(1, n_boxes + 1))
    assert video["detections"][0]["id"] == 1
    assert detect("v.avi", "--track", "--csv").stdout.startswith("image,frame,x,y,w,h,score,id\n")


def test_saved_labels_hold_every_box_and_replace_nothing_else(detect):
    write_video("v.avi", 2)
    result = detect("a.png", "v.avi", "--save-labels", "found.json", "--json", "--draw", "out")
    assert "cascade label found.json" in result.stderr
    saved = json.loads(Path("found.json").read_text())
    printed = [
        [box[key] for key in "xywh"]
        for line in json_lines(result)[:2]
        for box in line["detections"]
    ]
    assert sorted(box["bbox"] for box in saved["annotations"]) == sorted(printed)
    [frame] = Path("found_frames").iterdir()
    assert np.abs(read_colour(frame).astype(int) - picture(0)).mean() < 12  # nothing is drawn on it

    detect("gone.png", "--save-labels", "found.json", status=1)
    assert json.loads(Path("found.json").read_text()) == saved
    assert "another name" in detect("a.png", "--save-labels", "cascade.xml", status=1).stderr


def test_rows_keep_their_model_and_their_class(detect):
    for name in "day.xml", "night.xml":
        refined_face_model(classes=("cat", "dog"), threshold=0.0).save(name)
    replace(MODEL, class_name="cat").save("plain.xml")
    write_image("a.png", skimage.data.astronaut()[::3, ::3, ::-1])
    flags = ["a.png", "-mday.xml", "-mnight.xml", "-mplain.xml"]
    rows = list(csv.DictReader(io.StringIO(detect(*flags, "--csv").stdout)))
    labels = cascade.Detector("day.xml").detect("a.png").labels
    assert [(row["model"], row["label"]) for row in rows] == [
        *((model, label) for model in ("day", "night") for label in labels),
        *[("plain", "cat")] * len(expected(read_grey("a.png"))),
    ]
    [line] = json_lines(detect(*flags, "--json", "--track"))
    assert {box["model"] for box in line["detections"]} == {"day", "night", "plain"}
    assert detect(*flags).stdout.split()[:8] == [*"xywh", "score", "label", "model", "image"]


def test_a_model_of_one_class_saves_its_name_and_prints_plain_rows(detect):
    replace(MODEL, class_name="Käfer").save("cascade.xml")
    result = detect("a.png", "--json", "--save-labels", "found.json", "--crop", "crops")
    assert json_lines(result)[0]["detections"] == expected(read_grey("a.png"))
    saved = json.loads(Path("found.json").read_bytes())
    assert [category["name"] for category in saved["categories"]] == ["Käfer"]
    assert all(path.is_file() for path in Path("crops").iterdir())
