"""A model made by hand that finds bright spots, on drawn scenes whose results are known."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser
from pathlib import Path

import cv2
import drawn
import numpy as np
import pytest
from click.testing import CliRunner

import cascade
from cascade.cli.main import main
from cascade.evaluation.evaluate import evaluate
from cascade.evaluation.report import write_report
from cascade.evaluation.stages import NO_WINDOW, stage_effects
from cascade.model.value import Cascade, LbpFeature, Node, Stage, Tree


def stage(feature, codes):
    node = Node(feature, subset=sum(1 << code for code in codes))
    return Stage(0.5, (Tree((node,), (1.0, -1.0)),))


# Stage 0: the centre is brighter than all around it. Stage 1: the top-left corner is flat.
SPOTS = Cascade(
    "lbp", 24, 24, (stage(LbpFeature(0, 0, 8, 8), [0]), stage(LbpFeature(0, 0, 1, 1), [255]))
)
ODD_NAME = "b&<i>.png" if os.name == "posix" else "b&.png"
SMALL = {"max_size": (30, 30)}


def draw(name, spots, ramp=False):
    image = np.full((80, 240), 40, np.uint8)
    if ramp:  # nowhere flat, at any scale
        image = (np.arange(80)[:, None] * 2 + image).astype(np.uint8)
    for x in spots:
        image[38:46, x + 8 : x + 16] = 255
    cv2.imwrite(name, image)


@pytest.fixture(autouse=True)
def scenes(tmp_path, monkeypatch):
    """Six objects: three found, one lost at each stage, one too small. One spot has no label."""
    monkeypatch.chdir(tmp_path)
    SPOTS.save("cascade.xml")
    draw("a.png", [20, 100])
    draw(ODD_NAME, [20])
    draw("c.png", [100], ramp=True)
    draw("bare.png", [20])
    Path("info.txt").write_text(
        "a.png 2 20 30 24 24 100 30 24 24\n"
        f"{ODD_NAME} 3 20 30 24 24 150 30 24 24 220 5 6 6\n"
        "c.png 1 100 30 24 24\nbare.png 0\n"
    )


def command(line, status=0):
    result = CliRunner().invoke(main, ["eval", *line.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.parametrize("merge", ["nms", "group"])
def test_the_known_counts(merge):
    result = evaluate(SPOTS, "info.txt", merge=merge, **SMALL)
    assert result.shown[1:] == (3, 1, 0.5, 0.75, 0.25)
    assert [miss.box[0] for miss in result.misses] == [150, 220, 100]
    (false,) = result.false_boxes
    assert false.scene.name == "bare.png" and abs(false.box[0] - 20) < 6


def test_stages_are_blamed_for_the_objects_that_they_lose():
    effects = stage_effects(evaluate(SPOTS, "info.txt", **SMALL), lambda event: None)
    assert effects.lost_at == [0, NO_WINDOW, 1]
    everything, after_first, after_second = effects.windows
    assert everything > 100 * after_first and after_first >= after_second > 0


def test_the_grouped_curve_is_what_cv2_reports_margin_and_all():
    replace(SPOTS, margin=(2, 2)).save("margin.xml")
    result = evaluate("margin.xml", "info.txt", merge="group", **SMALL)
    detect = partial(cv2.CascadeClassifier("margin.xml").detectMultiScale, maxSize=(30, 30))
    for point in result.curve.points:
        boxes = [detect(s.grey(), 1.1, point.setting) for s in result.scenes]
        assert point.found + point.false_boxes == sum(map(len, boxes))
    assert len({point[1:3] for point in result.curve.points}) > 1
    (false,) = result.false_boxes
    assert detect(false.scene.grey(), 1.1, result.shown.setting).tolist() == [list(false.box)]


def test_each_threshold_gives_what_the_detector_gives():
    result = evaluate(SPOTS, "info.txt")
    assert len(result.curve.points) > 1
    for point in [*result.curve.points, result.default, result.shown]:
        detector = cascade.Detector(SPOTS, threshold=point.setting)
        reported = sum(len(detector.detect(scene.grey()).boxes) for scene in result.scenes)
        assert point.found + point.false_boxes == reported


@pytest.mark.parametrize("merge", ["nms", "group"])
def test_crowds_are_neither_missed_nor_false(merge):
    labels = [([20, 30, 24, 24], 0), ([90, 10, 140, 60], 1), ([50, 0, 24, 24], 1)]
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": 240, "height": 80}],
        "categories": [{"id": 7, "name": "spot"}],
        "annotations": [
            {"id": n, "image_id": 1, "category_id": 7, "bbox": box, "iscrowd": crowd}
            for n, (box, crowd) in enumerate(labels)
        ],
    }
    Path("coco.json").write_text(json.dumps(coco))
    result = evaluate(SPOTS, "coco.json", merge=merge, **SMALL)
    assert (result.shown.recall, result.shown.false_boxes, result.n_ignored) == (1, 0, 2)


def test_crops_count_as_one_object_each():
    crops = [cv2.imread("a.png")[30:54, x : x + 24] for x in (20, 60)]
    with pytest.warns(cascade.CascadeWarning, match="2 images without labels"):
        assert evaluate(SPOTS, crops).shown.recall == 0.5


def test_an_image_smaller_than_the_window_is_named():
    cv2.imwrite("tiny.png", np.zeros((9, 9), np.uint8))
    Path("tiny.txt").write_text("tiny.png 1 0 0 9 9\n")
    result = command("--truth tiny.txt --report page.html")
    assert result.stderr.count("cascade.xml on tiny.png: the image (9x9) is smaller") == 1
    assert "recommended" not in result.stdout and "no window fits" in Path("page.html").read_text()


def test_json_has_a_line_per_model_with_the_whole_curve():
    replace(SPOTS, stages=SPOTS.stages[:1]).save("short.xml")
    lines = command("-m cascade.xml -m short.xml --truth info.txt --max-size 30x30 --json").stdout
    whole, short = map(json.loads, lines.splitlines())
    assert (whole["model"], whole["objects"], whole["images"]) == ("cascade.xml", 6, 4)
    assert [model["curve"][-1]["found"] for model in (whole, short)] == [3, 4]
    assert whole["miss_at_0.25"] == 0.5
    assert whole["recommended"]["group"]["min_neighbors"] >= 1
    table = command("--truth info.txt --max-size 30x30").stdout
    assert f"--threshold {whole['recommended']['nms']['threshold']:g} " in table


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("--truth gone.txt", 1, "gone.txt does not exist"),
        ("--truth none.txt", 1, "hold no object"),
        ("--truth info.txt -m gone.xml", 1, "gone.xml"),
        ("--truth info.txt --report cascade.xml", 2, "give a name in .html"),
        ("--truth info.txt --report info.txt/page.html", 1, "cannot write"),
        ("--truth info.txt --iou nan", 2, "IoU"),
        ("--truth info.txt --scale-factor 1", 2, "--scale-factor"),
    ],
)
def test_bad_input(line, status, message):
    Path("none.txt").write_text("bare.png 0\n")
    assert message in command(line, status).stderr


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


@pytest.fixture
def page():
    result = replace(evaluate(SPOTS, "info.txt", **SMALL), name='<script>"x".xml')
    write_report([result], "page.html")
    return Path("page.html").read_text("utf-8")


def test_the_report_stands_alone_and_keeps_names_as_text(page):
    tags = Tags(page).found
    links = [attrs[key] for _, attrs in tags for key in ("src", "href") if key in attrs]
    assert all(link.startswith("data:") for link in links)
    names = [tag for tag, _ in tags]
    assert (names.count("svg"), names.count("img"), names.count("script")) == (2, 4, 0)
    assert names.count("i") == 1  # the legend's, and none from the image's name
    assert re.findall(r"lost at stage (\d)", page) == ["1", "2"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_shows_every_picture_and_curve(page, tmp_path):
    probe = """<script>onload = () => { document.title = [
        [...document.images].filter(image => image.naturalWidth).length,
        [...document.querySelectorAll("svg")].filter(svg => svg.clientHeight > 100).length,
        document.documentElement.scrollWidth <= innerWidth].join() }</script>"""
    Path("probed.html").write_text(page.replace("</body>", f"{probe}</body>"), "utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
        f"--user-data-dir={tmp_path / 'profile'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    words = ["chromium", *flags, (tmp_path / "probed.html").as_uri()]
    shown = subprocess.run(words, capture_output=True, text=True, timeout=120, check=True)
    assert "<title>4,2,true</title>" in shown.stdout


def test_the_mean_miss_of_a_real_model_is_the_one_measured_through_cv2(data):
    model = data.parent / "peer" / "cars.xml"
    if not model.is_file():
        pytest.skip("needs opencv_traincascade's model of the cars")
    curve = evaluate(model, data / "cars/test/info.txt", iou=0.5, merge="group").curve
    assert curve.mean_miss == pytest.approx(0.072, abs=0.001)


def test_a_detector_brings_its_own_settings_and_the_result_saves_its_report():
    result = cascade.evaluate(cascade.Detector(SPOTS, threshold=1e9, **SMALL), "info.txt")
    assert result.curve == evaluate(SPOTS, "info.txt", **SMALL).curve
    assert result.default.found == 0 and result.mean_miss == result.curve.mean_miss
    result.save_report("saved.html")
    assert "lost at stage 2" in Path("saved.html").read_text()
    with pytest.raises(cascade.CascadeError, match="no option 'treshold'"):
        cascade.evaluate(SPOTS, "info.txt", treshold=3)


def test_the_command_measures_a_named_split_and_enlarges_small_objects(run, tmp_path):
    (tmp_path / "test").mkdir()
    cv2.imwrite(
        str(tmp_path / "test/small.png"),
        cv2.resize(drawn.scene(100)[0], (40, 30), interpolation=cv2.INTER_AREA),
    )
    (tmp_path / "info.txt").write_text("test/small.png 1 15 12 9 9")
    model = Path(__file__).parents[1] / "release/model.xml"
    command = "eval", "-m", model, "--truth", "info.txt", "--json"
    plain, enlarged = (run(*command, "--split", "test", "--enlarge", by) for by in (1, 4))
    assert [json.loads(each.stdout)["average_precision"] for each in (plain, enlarged)] == [0, 1]
    assert "has no val split" in run(*command, "--split", "val", status=1).stderr
    assert "cv2 does not" in run(*command, "--merge", "group", "--enlarge", 2, status=2).stderr


def test_a_miss_is_traced_in_the_enlarged_picture():
    scenes = [(np.full((30, 40), 90, np.uint8), [(15, 12, 6, 6)])]
    model = Path(__file__).parents[1] / "release/model.xml"
    plain, enlarged = (
        stage_effects(cascade.evaluate(model, scenes, enlarge=by), lambda _: None) for by in (1, 4)
    )
    assert plain.lost_at == [NO_WINDOW] and enlarged.lost_at[0] >= 0
