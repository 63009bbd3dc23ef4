"""Each example is built as it says, and finds the face."""

import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from random_networks import refined_face_model
from runtimes import SANITIZERS, STRICT, check

import cascade
from cascade.model.load import BUNDLED

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
FRAME = cv2.resize(cv2.imread(str(ROOT / "samples/test.jpg"), 0)[:384], (320, 240))


@pytest.fixture
def folder(tmp_path):
    cascade.export(BUNDLED, tmp_path / "face.h")
    cv2.imwrite(str(tmp_path / "frame.pgm"), FRAME)
    return tmp_path


def assert_prints(output, boxes):
    assert len(boxes) > 0
    assert [list(map(int, line.split())) for line in output.splitlines()] == boxes.tolist()


def test_the_c_program(folder):
    flags = [*STRICT, *SANITIZERS, "-std=c99", "-I.", "-o", "detect"]
    check("gcc", *flags, EXAMPLES / "pgm/detect.c", folder=folder)
    whole = (folder / "frame.pgm").read_bytes()
    (folder / "frame.pgm").write_bytes(whole.replace(b"P5\n", b"P5\n# by GIMP\n", 1))
    output = check(folder / "detect", "frame.pgm", folder=folder)
    assert_prints(output, cascade.Detector().detect(FRAME).boxes)
    (folder / "cut.pgm").write_bytes(whole[:-1])
    assert (
        b"whole"
        in subprocess.run([folder / "detect", folder / "cut.pgm"], capture_output=True).stderr
    )


def test_the_opencv_program(folder):
    if not Path("/usr/include/opencv4/opencv2/objdetect.hpp").exists():
        pytest.skip("needs libopencv-objdetect-dev")
    flags = [*STRICT, "-isystem/usr/include/opencv4", "-o", "detect"]
    libraries = [f"-lopencv_{name}" for name in ("core", "imgcodecs", "objdetect")]
    check("g++", *flags, EXAMPLES / "opencv/detect.cpp", *libraries, folder=folder)
    output = check(folder / "detect", BUNDLED, "frame.pgm", folder=folder)
    expected = cascade.CascadeClassifier(BUNDLED).detectMultiScale(FRAME, 1.1, 3)
    assert len(expected) and sorted(output.splitlines()) == sorted(
        " ".join(map(str, box)) for box in expected
    )


def page_with_a_file_for_a_webcam(open_page, folder, frames):
    no_colour = np.full(FRAME.size // 2, 128, np.uint8).tobytes()
    video = b"".join(b"FRAME\n" + frame.tobytes() + no_colour for frame in frames)
    (folder / "camera.y4m").write_bytes(b"YUV4MPEG2 W320 H240 F10:1 Ip A1:1 C420jpeg\n" + video)
    return open_page(
        Path(shutil.copy(EXAMPLES / "web/index.html", folder)),
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={folder / 'camera.y4m'}",
    )


def test_the_page_counts_a_face_that_goes_to_and_fro(folder, open_page):
    cascade.export(BUNDLED, folder / "model.mjs")
    shifts = 20 + 60 * np.sin(np.arange(40) * np.pi / 20)
    page = page_with_a_file_for_a_webcam(
        open_page, folder, [np.roll(FRAME, int(shift), axis=1) for shift in shifts]
    )
    page.wait_for_function("document.querySelector('td:last-child')?.textContent > 0")
    name, objects, right, left = page.inner_text("tbody").split()
    assert (name, objects) == ("object", "1") and abs(int(right) - int(left)) <= 1
    assert page.text_content("p").startswith("1 found")


def test_the_page_names_a_class_as_text(folder, open_page):
    classes = ("<b>one", "<i>two")
    cascade.export(refined_face_model(classes=classes), folder / "model.mjs", threshold=0.01)
    page = page_with_a_file_for_a_webcam(open_page, folder, [FRAME])
    assert page.locator("td").first.text_content() in classes


def test_the_page_says_when_its_module_is_missing(folder, open_page):
    page = page_with_a_file_for_a_webcam(open_page, folder, [FRAME])
    page.wait_for_function("document.querySelector('p').textContent.includes('cascade export')")
    assert page.text_content("p").startswith("model.mjs could not be loaded")
