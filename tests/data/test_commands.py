"""`cascade check` and `cascade samples`."""

import shutil
import sys

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from labelled_data import Prepared, noise, save, save_images, write_info, write_voc

from cascade.cli.main import main
from cascade.data.formats.vec import read_vec
from cascade.media.images import find_images, read_grey
from cascade.media.sheet import contact_sheet


@pytest.fixture
def cascade(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def test_check_reports_what_training_would_use(cascade, tmp_path):
    pos = save_images(tmp_path / "pos", "ab", (60, 30))
    shutil.copy(pos / "a.png", pos / "c.png")
    save(pos / "d.png", noise(5, (24, 10)))
    save(pos / "e.png", b"")
    save_images(tmp_path / "neg", "xy", seed=50)
    result = cascade("check --pos pos --neg neg --draw out")
    for said in [
        "Positives     4 images",
        "from 24x10 to 60x30, median 60x30; 1 smaller than the window",
        "from 2.00 to 2.40, median 2.00",
        "1; pos/c.png repeats pos/a.png",
        "Backgrounds   2 images",
        "unreadable images (1)",
        "Window        34x17",
        "Memory        about ",
    ]:
        assert said in result.stdout
    assert "Warning: pos/e.png is empty" in result.stderr
    samples = Prepared(pos, "neg").samples
    assert np.array_equal(read_grey("out/positives.png")[2:53:3, 2:104:3], samples[0])
    assert np.array_equal(read_grey("out/mean.png")[::16, ::16], samples.mean(axis=0).round())


def test_check_without_backgrounds_and_with_bad_input(cascade, tmp_path):
    save_images(tmp_path / "pos", "ab", (30, 30))
    assert "none; training needs --neg" in cascade("check --pos pos").stdout
    assert "gone does not exist" in cascade("check --pos pos --neg gone", status=1).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
def test_names_that_are_not_utf8(cascade, tmp_path):
    for name in ("a\udce9", "b\udce9"):
        save(tmp_path / f"pos/{name}.png", noise(0, (30, 30)))
    assert "repeats pos/a\ufffd.png" in cascade("check --pos pos").stdout
    save(tmp_path / "neg/\udce9.mp4", b"")
    assert "is damaged" in cascade("check --pos pos --neg neg", status=1).stderr


def test_a_contact_sheet_of_many_spans_all_of_them():
    samples = np.linspace(0, 250, 5000).astype(np.uint8)[:, None, None].repeat(24, 1).repeat(24, 2)
    sheet, n_shown = contact_sheet(samples)
    assert (n_shown, sheet.shape) == (18 * 18, (1334, 1334))
    assert (sheet[5, 5], sheet[-5, -5]) == (0, 249)


def test_samples_writes_a_vec_file_or_crops(cascade, tmp_path):
    expected = Prepared(write_voc(tmp_path / "voc"), size=(20, 30)).samples
    assert "4 samples of 20x30" in cascade("samples --pos voc --size 20x30 -o new/a.vec").stdout
    assert np.array_equal(read_vec("new/a.vec", (20, 30)), expected)
    cascade("samples --pos new/a.vec --size 20x30 -o crops")
    assert np.array_equal([read_grey(path) for path in find_images("crops")], expected)


def test_samples_overwrites_no_input(cascade, tmp_path):
    write_info(tmp_path)
    cascade("samples --pos boxes.txt -o a.vec")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert "one of the inputs" in cascade("samples --pos a.vec -o ./a.vec", status=1).stderr
    assert "already holds" in cascade("samples --pos boxes.txt -o images", status=1).stderr
    assert "is a file" in cascade("samples --pos boxes.txt -o boxes.txt", status=1).stderr
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}


def test_check_draws_the_boxes_on_their_scenes(run, tmp_path):
    save(tmp_path / "dark.png", np.zeros((1000, 2560), np.uint8))
    save(tmp_path / "info.txt", "dark.png 1 400 200 600 400")
    assert "(1 of 1, with boxes)" in run("check", "--pos", "info.txt", "--draw", "out").stdout
    drawn = cv2.imread(str(tmp_path / "out/scenes/001-dark.jpg"), cv2.IMREAD_GRAYSCALE)
    assert cv2.boundingRect((drawn > 80).astype(np.uint8)) == pytest.approx(
        (200, 100, 300, 200), abs=5
    )
