"""The commands as processes, with the names, streams and sockets of the system that they run on."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import cv2
import drawn
import pytest
from discs import write_discs

import cascade
from cascade.files import shell_word
from cascade.media.video import VideoWriter

PHOTO = Path(__file__).parents[2] / "samples/test.jpg"
CASCADE = [sys.executable, "-m", "cascade"]
FOLDER = "Фото 人脸 & José's"  # no code page holds all of it


@pytest.fixture
def folder(tmp_path):
    (tmp_path / FOLDER).mkdir()
    return tmp_path / FOLDER


@pytest.fixture(scope="module")
def portrait():
    return cv2.resize(cv2.imread(str(PHOTO)), (200, 200), interpolation=cv2.INTER_AREA)


def test_a_model_is_trained_used_and_exported_under_whole_paths_in_any_script(
    run, tmp_path, folder
):
    drawn.write_task(tmp_path)
    for name in "pos", "neg":
        shutil.move(tmp_path / name, folder)
    model, scene, header = folder / "模型.xml", folder / "сцена.png", folder / "é/rings.h"
    pixels, box = drawn.scene()
    scene.write_bytes(cv2.imencode(".png", pixels)[1])

    inputs = ["--pos", folder / "pos", "--neg", folder / "neg"]
    run("train", *inputs, "--config", "quick.toml", "-o", model)
    found = json.loads(run("detect", scene, "-m", model, "--json", "--draw", folder / "ü").stdout)
    run("export", model, "-o", header)

    assert Path(found["image"]) == scene
    assert max(drawn.iou([each[key] for key in "xywh"], box) for each in found["detections"]) > 0.5
    assert (folder / "ü" / scene.name).is_file() and header.is_file()


def test_redirected_output_is_utf_8_with_one_line_for_each_row(folder, portrait):
    (folder / "人.png").write_bytes(cv2.imencode(".png", portrait)[1])
    (folder / "Я.png").write_text("no picture")
    result = subprocess.run([*CASCADE, "detect", folder, "--csv"], capture_output=True)
    _, row = csv.reader(io.StringIO(result.stdout.decode(), newline=""))
    assert Path(row[0]) == folder / "人.png"
    assert "Я.png" in result.stderr.decode()


def test_a_reader_that_stops_early_is_no_error():
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*CASCADE, "info"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_video_is_read_tracked_and_drawn(run, folder, portrait):
    video = VideoWriter(folder / "видео.mp4", 10, (200, 200))
    for _ in range(8):
        video.add(portrait)
    video.finish()
    lines = run("detect", video.path, "--json", "--track", "--draw", folder / "out").stdout
    assert [len(json.loads(line)["detections"]) for line in lines.splitlines()][-4:] == [1] * 4
    assert sum(1 for _ in cascade.frames(folder / "out/видео.mp4")) == 8


def test_the_label_server_saves_boxes_and_keeps_a_second_one_out(run, tmp_path, folder):
    write_discs(tmp_path / "photos", 2)
    photos, labels = shutil.move(tmp_path / "photos", folder), folder / "метки.json"
    arguments = ["label", photos, "-o", labels, "--no-browser"]
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, method="GET", body=None):
        content = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        with browser.open(
            urllib.request.Request(link + path, content, headers, method=method)
        ) as r:
            return r.read()

    with subprocess.Popen([*CASCADE, *arguments], stdout=subprocess.PIPE, text=True) as server:
        try:
            link = server.stdout.readline().strip()
            assert b"<script" in ask("") and ask("pictures/0/image").startswith(b"\xff\xd8")
            region = {"box": [10, 20, 30, 40], "label": 0, "ignored": False, "score": None}
            for index in range(2):
                picture = json.loads(ask(f"pictures/{index}"))
                picture |= {"status": "done", "regions": [region], "size": [240, 160]}
                ask("pictures", "PUT", {"pictures": [picture], "classes": ["object"]})
            assert "open in another `cascade label`" in run(*arguments, status=1).stderr
            ask("finish", "POST", {})
            assert server.wait(120) == 0
        finally:
            server.kill()
    saved = json.loads(labels.read_bytes())
    assert [image["file_name"] for image in saved["images"]] == ["photos/0.png", "photos/1.png"]
    assert [each["bbox"] for each in saved["annotations"]] == [[10, 20, 30, 40]] * 2


def test_a_suggested_command_gives_the_shell_its_words():
    words = ["C:\\my data\\", "pos\\cars", "a&b", "José's (1)", "人脸", ""]
    program = "import sys; print(ascii(sys.argv[1:]))"
    line = " ".join(map(shell_word, [sys.executable, "-c", program, *words]))
    assert subprocess.check_output(line, shell=True, text=True).strip() == ascii(words)
