"""No command writes over an input or a user's own file, and each replaces what it wrote."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from click.testing import CliRunner

import cascade
from cascade.cli.main import main
from cascade.files import MODEL, PICTURE
from cascade.media.images import read_colour, write_image
from cascade.media.video import VideoWriter
from cascade.model.load import BUNDLED

SAMPLES = Path(__file__).parents[2] / "samples"
PIXELS = cv2.resize(cv2.imread(str(SAMPLES / "test.jpg")), (160, 160), interpolation=cv2.INTER_AREA)


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs in a folder with a model, a photograph, a video, its labels and a few crops."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(BUNDLED, "face.xml")
    cv2.imwrite("a.jpg", PIXELS)
    Path("info.txt").write_text("a.jpg 1 50 20 40 40\n")
    video = cv2.VideoWriter("v.avi", cv2.VideoWriter.fourcc(*"FFV1"), 10, (160, 160))
    video.write(PIXELS)
    video.release()

    def invoke(line, status=0):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def own_file_like(path):
    """What a user might have under that name."""
    if path.suffix in (".jpg", ".png"):
        return cv2.imencode(path.suffix, PIXELS)[1].tobytes()
    return {
        ".mp4": Path("v.avi").read_bytes(),
        ".vec": b"\1\0\0\0\1\0\0\0\0\0\0\0\0\7\0",
        ".xml": b'<?xml version="1.0"?><opencv_storage><fx>500</fx></opencv_storage>',
        ".json": b'{"images": [], "annotations": [], "categories": []}',
        ".html": b"<!DOCTYPE html><h1>My page</h1>",
    }.get(path.suffix, b"/* Written by me. */\n")


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("detect a.jpg --draw out", "out/a.jpg"),
        ("detect v.avi --draw out", "out/v.mp4"),
        ("detect a.jpg --threshold 0 --crop out", "out/*.png"),
        ("detect a.jpg --save-labels found.json", "found.json"),
        ("export face.xml -o b.xml", "b.xml"),
        ("export face.xml -o b.xml.gz", "b.xml.gz"),
        ("export face.xml -o b.h", "b.h"),
        ("export face.xml -o b.mjs", "b.mjs"),
        ("export face.xml -o b.mjs", "b.d.mts"),
        ("samples --pos info.txt -o b.vec", "b.vec"),
        ("info face.xml --draw b.png", "b.png"),
        ("check --pos info.txt --draw out", "out/mean.png"),
        ("eval -m face.xml --truth info.txt --report b.html", "b.html"),
    ],
)
def test_a_command_replaces_its_own_output_and_not_a_users_file(command, line, output):
    command(line)
    path = min(Path().glob(output))
    first = path.stat().st_ino
    path.with_name("held").hardlink_to(path)  # so that the next file cannot get the same number
    command(line)
    assert path.stat().st_ino != first

    path.write_bytes(own := own_file_like(path))
    assert f"{path} exists and is not" in command(line, status=1).stderr
    assert path.read_bytes() == own and not list(Path().rglob("*.tmp"))


def test_an_input_is_kept_even_if_we_wrote_it(command):
    Path("link.xml").symlink_to("face.xml")
    assert "one of the inputs" in command("export face.xml --stages 2 -o link.xml", 1).stderr
    command("detect a.jpg --draw out")
    assert "the input" in command("detect out --draw out", 1).stderr


def test_photographs_in_the_output_folder_are_scanned_and_kept(command):
    Path("photos/day2").mkdir(parents=True)
    shutil.copy("a.jpg", "photos/a.jpg")
    shutil.copy("a.jpg", "photos/day2/b.jpg")
    for _ in range(2):
        assert "in 2 images" in command("detect photos --draw photos/day2").stderr
    shutil.copy("a.jpg", "photos/day2/a.jpg")
    command("detect photos --draw photos/day2", status=1)
    assert Path("photos/day2/a.jpg").read_bytes() == Path("a.jpg").read_bytes()


def test_a_file_that_appears_during_the_work_is_kept_and_so_is_the_video(tmp_path):
    video = VideoWriter(tmp_path / "v.mp4", 10, (160, 160))
    video.add(PIXELS)
    (tmp_path / "v.mp4").write_text("mine")
    with pytest.raises(cascade.CascadeError, match="The new video is in") as caught:
        video.finish()
    assert (tmp_path / "v.mp4").read_text() == "mine"
    assert Path(str(caught.value).split()[-1][:-1]).stat().st_size > 1000


def test_saving_a_model_replaces_only_a_cascade(tmp_path):
    model, path = cascade.load(BUNDLED), tmp_path / "a.xml"
    path.touch()
    model.save(path)
    model.save(path)
    path.write_text("<annotation/>")
    with pytest.raises(cascade.CascadeError, match="is not a cascade"):
        model.save(path)
    assert path.read_text() == "<annotation/>"


def test_every_stock_cascade_is_known_for_one(stock):
    paths = list(stock.glob("*cascades/*.xml"))
    assert paths and all(map(MODEL.recognises, paths))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif", ".webp"])
def test_the_mark_changes_no_pixel_and_an_editor_removes_it(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_image(path, PIXELS)
    plain = cv2.imdecode(cv2.imencode(suffix, PIXELS)[1], cv2.IMREAD_COLOR)
    assert np.array_equal(read_colour(path), plain) and PICTURE.recognises(path)
    with PIL.Image.open(path) as picture:
        picture.verify()
    with PIL.Image.open(path) as picture:
        picture.rotate(10).save(path)
    assert not PICTURE.recognises(path)
