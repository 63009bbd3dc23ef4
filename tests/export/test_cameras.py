"""Exports for one camera: the fitted sizes, the printed lines, and the Arduino library."""

import re
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from random_networks import proposed_face_model, refined_face_model
from runtimes import SANITIZERS, STRICT, as_seen, check, in_format

import cascade
from cascade.model.load import BUNDLED

PHOTO = cv2.imread(str(Path(__file__).parents[2] / "samples/test.jpg"))[:384]
FACES = replace(cascade.load(BUNDLED), sizes=((60, 60), (200, 200)), scene_side=512)
PROPOSED = proposed_face_model(("%s %n", '"*/'), least=90, largest=200, least_odds=-1500)
MODELS = {
    "bundled": cascade.load(BUNDLED),
    "stumps": FACES,
    "refined": replace(FACES, refiner=refined_face_model(stages=6, threshold=0).refiner),
    "proposed": replace(PROPOSED, refiner=replace(PROPOSED.refiner, threshold=0), scene_side=512),
}


def photo(frame):
    return np.dstack([cv2.resize(PHOTO, frame)[..., 0] // n for n in (1, 2, 1)])


def rows(model, image, **options):
    found = cascade.Detector(model, "cpu", 1, **options).detect(image)
    assert len(found)
    return found.boxes.tolist()


def exported(*arguments, **options):
    said = []
    model = cascade.export(*arguments, progress=lambda note: said.append(note.text), **options)
    return model, "\n".join(said)


@pytest.mark.parametrize("frame", [(200, 150), (600, 450)])
@pytest.mark.parametrize("name", MODELS)
def test_a_frame_alone_changes_no_box_in_such_frames(name, frame, tmp_path):
    cascade.export(MODELS[name], tmp_path / "a.xml", frame=frame)
    assert rows(tmp_path / "a.xml", photo(frame)) == rows(MODELS[name], photo(frame))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("sizes", [{"min_size": (50, 50)}, {"max_size": (60, 60)}])
def test_the_sizes_are_those_of_detect(name, sizes, tmp_path):
    image = photo((320, 240))
    cascade.export(MODELS[name], tmp_path / "a.xml", frame=(320, 240), **sizes)
    found = rows(tmp_path / "a.xml", image)
    if name == "proposed":  # `detect` also drops the boxes beyond what it was asked for
        least, most = sizes.get("min_size", (0,))[0], sizes.get("max_size", (999,))[0]
        found = [box for box in found if least <= min(box[2:]) and max(box[2:]) <= most]
    assert found == rows(MODELS[name], image, **sizes)


@pytest.mark.parametrize(("name", "side"), [("a.h", 320), ("a.xml", 512)])
def test_without_a_frame_the_sizes_are_for_the_usual_one_or_the_scenes(name, side, tmp_path):
    model, said = exported(FACES, tmp_path / name, min_size=(70, 70))
    assert (model.sizes, model.scene_side) == (((70, 70), (200, 200)), side)
    assert f"frames of {side}x" in said and "from 70x70 to 200x200" in said


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("a.h", {"frame": (0, 240)}, "sides from 1"),
        ("a.h", {"frame": (16385, 240)}, "sides from 1"),
        ("a.h", {"frame": 320}, "not a size"),
        ("a.h", {"min_size": (300, 300)}, "does not fit a frame of 320x240"),
        ("a.xml", {"min_size": (50, 50), "max_size": (60, 40)}, "larger than --max-size"),
        ("a.zip", {"frame": (1920, 1080)}, "up to 1600x1200"),
    ],
)
def test_impossible_sizes_are_refused(name, options, words, tmp_path):
    with pytest.raises(cascade.CascadeError, match=words):
        cascade.export(None, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", MODELS)
def test_the_printed_lines_compile_and_find_the_objects(name, tmp_path):
    given = None if name == "bundled" else MODELS[name]
    _, said = exported(given, tmp_path / "thing.h", frame=(400, 300), min_size=(56, 56))
    cascade.export(given, tmp_path / "thing.xml", frame=(400, 300), min_size=(56, 56))
    include, *lines = re.findall(r"^  (.*)", said, re.MULTILINE)
    program = [
        *("#include <stdio.h>", include, "static uint8_t pixels[3 * 400 * 300];"),
        "int main(void) { if (!fread(pixels, 1, sizeof pixels, stdin)) return 1;",
        *lines,
        'for (int i = 0; i < n; ++i) printf("%d %d %d %d\\n", boxes[i].x, boxes[i].y, boxes[i].w,',
        "boxes[i].h); return n < 0; }\n",
    ]
    (tmp_path / "main.c").write_text("\n".join(program))
    check("gcc", "-std=c99", *STRICT, "main.c", "-o", "main", folder=tmp_path)
    image = photo((400, 300))[..., slice(None) if "CASCADE_BGR" in lines[2] else 0].copy()
    output = subprocess.check_output([tmp_path / "main"], input=image.tobytes()).decode()
    printed = [list(map(int, line.split())) for line in output.splitlines()]
    assert printed == rows(tmp_path / "thing.xml", image)


@pytest.mark.parametrize("name", MODELS)
def test_the_printed_work_falls_with_the_square_of_the_least_size(name, tmp_path):
    def work(side):
        _, said = exported(MODELS[name], tmp_path / "a.h", frame=(960, 720), min_size=(side, side))
        return float(re.search(r"Work: ([\d,.]+)", said)[1].replace(",", ""))

    assert 3 < work(50) / work(100) < 6.5


@pytest.mark.parametrize(
    ("name", "frame", "flags"),
    [("bundled", (320, 240), []), ("proposed", (300, 200), ["-DCONFIG_IDF_TARGET_ESP32S3"])],
)
def test_the_sketch_against_stand_in_headers(name, frame, flags, tmp_path):
    model = cascade.export(MODELS[name], tmp_path / "my thing.zip", frame=frame)
    zipfile.ZipFile(tmp_path / "my thing.zip").extractall(tmp_path)
    includes = [f"-I{Path(__file__).with_name('esp32')}", "-Imy_thing_model/src"]
    sketch = ["-xc++", "my_thing_model/examples/Camera/Camera.ino", "-o", "sketch"]
    check("g++", "-std=c++11", *STRICT, *SANITIZERS, *flags, *includes, *sketch, folder=tmp_path)
    image, form = photo((320, 240)), "rgb565_high_first" if model.needs_colour else "grey"
    given = in_format(image, form)
    run = subprocess.run([tmp_path / "sketch"], input=given.tobytes(), capture_output=True)
    seen = as_seen(image, form)[20:220, 10:310] if model.needs_colour else given
    found = cascade.Detector(model).detect(seen)
    boxes = zip(*found, found.labels or [""] * len(found), strict=True)
    assert len(found) and run.stdout.decode().splitlines() == [
        f"{len(found)} found in 0 ms",
        *("{} {} {} {} {:.2f} {}".format(*box, score, label) for box, score, label in boxes),
    ]


@pytest.mark.parametrize("stem", ["Arduino", "3 $model\nname=x", "кошка", "long" * 30])
def test_the_library_follows_arduinos_specification(stem, tmp_path):
    cascade.export(None, tmp_path / f"{stem}.zip")
    archive = zipfile.ZipFile(tmp_path / f"{stem}.zip")
    (root,) = {name.split("/")[0] for name in archive.namelist()}
    lines = archive.read(f"{root}/library.properties").decode().splitlines()[1:]
    fields = dict(line.split("=") for line in lines)
    assert {"version", "author", "maintainer", "sentence", "paragraph", "url"} <= fields.keys()
    assert re.fullmatch(r"[A-Za-z0-9][\w.-]{0,62}", root, re.ASCII) and fields["name"] == root
    assert f"{root}/src/{fields['includes']}" in archive.namelist()
    assert f"<{fields['includes']}>" in archive.read(f"{root}/examples/Camera/Camera.ino").decode()


def test_a_library_replaces_only_a_library(tmp_path):
    cascade.export(None, tmp_path / "a.zip")
    first = (tmp_path / "a.zip").read_bytes()
    cascade.export(None, tmp_path / "a.zip")
    assert (tmp_path / "a.zip").read_bytes() == first
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("mine/library.properties", "name=mine")
    with pytest.raises(cascade.CascadeError, match="would be lost"):
        cascade.export(None, tmp_path / "a.zip")
    assert zipfile.ZipFile(tmp_path / "a.zip").namelist() == ["mine/library.properties"]
