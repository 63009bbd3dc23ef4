"""Folders, arrays and videos."""

import shutil
import struct
import zlib

import cv2
import numpy as np
import pytest
from labelled_data import (
    Prepared,
    assert_refused,
    noise,
    save,
    save_images,
    with_exif_rotation,
    write_info,
)

from cascade.errors import CascadeError
from cascade.media import images

CROP = (32, 32)


@pytest.fixture
def pos(tmp_path):
    return save_images(tmp_path / "pos", "abcde", CROP)


@pytest.fixture
def neg(tmp_path):
    return save_images(tmp_path / "neg", "xyz", seed=50)


@pytest.fixture
def clean(pos, neg):
    return Prepared(pos, neg)


def test_the_run_begins_with_what_it_read(clean):
    assert clean.notes.splitlines() == [
        "Positives: 5 images",
        "Backgrounds: 3 images, 0.058 megapixels",
        "Window: 24x24, the smallest object that can be found",
    ]
    expected = cv2.resize(noise(1, CROP), (24, 24), interpolation=cv2.INTER_AREA)
    assert np.array_equal(clean.samples[1], expected)


def test_what_systems_leave_in_folders(pos, neg, clean):
    for name in ("Thumbs.db", "desktop.ini", ".DS_Store", "._a.jpg", "__MACOSX/a.jpg", "notes.txt"):
        save(pos / name, b"\0\5junk")
        save(neg / name, b"\0\5junk")
    save(pos / "cascade.xml", "<opencv_storage/>")
    Prepared(pos, neg).assert_same(clean)


def test_any_case_sub_folders_and_a_loop_of_links(pos, neg, clean):
    (pos / "a.png").rename(pos / "a.PNG")
    (pos / "d").mkdir()
    (pos / "d.png").rename(pos / "d/é.Png")
    (pos / "d/up").symlink_to(pos)
    Prepared(pos, neg).assert_same(clean)
    names = [path.name for path in images.find_images(pos)]
    assert names == ["a.PNG", "b.png", "c.png", "é.Png", "e.png"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.jpg", b""),
        ("page.jpg", b"<!DOCTYPE html><html></html>"),
        ("half.jpg", cv2.imencode(".jpg", noise(0))[1].tobytes()[:5000]),
        ("half.png", cv2.imencode(".png", noise(0))[1].tobytes()[:5000]),
        ("phone.HEIC", b"\0\0\0\x18ftypheic" + bytes(100)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_images_are_skipped(name, content, pos, neg, clean):
    save(pos / name, content)
    save(neg / name, content)
    result = Prepared(pos, neg)
    result.assert_warned(str(pos / name), "Skipped")
    result.assert_warned(str(neg / name), "Skipped")
    assert result.content == clean.content


def test_nothing_to_read_is_refused(tmp_path, pos, neg):
    folder = tmp_path / "stuff"
    assert_refused(["stuff does not exist", "JPEG"], folder, neg)
    folder.mkdir()
    assert_refused(["stuff is empty", "JPEG"], pos, folder)
    save(folder / "a.pdf", "x")
    assert_refused(["stuff holds no images", ".pdf (1)", "JPEG"], folder, neg)
    save(folder / "a.jpg", "x")
    assert_refused(["stuff has no image that can be used", "JPEG"], folder, neg)
    assert_refused(["stuff has no image that can be used"], pos, folder)


@pytest.mark.parametrize("ending", ["png", "tif"])
def test_sixteen_bits(ending, pos, neg, clean):
    (pos / "a.png").unlink()
    save(pos / f"a.{ending}", noise(0, CROP).astype(np.uint16) * 257)
    Prepared(pos, neg).assert_same(clean)
    save(pos / f"a.{ending}", noise(0, CROP).astype(np.uint16) * 15)
    assert np.ptp(images.read_grey(pos / f"a.{ending}")) == 255 and not Prepared(pos, neg).warnings


def test_alpha(pos, neg, clean):
    pixels = cv2.cvtColor(noise(0, CROP), cv2.COLOR_GRAY2BGRA)
    save(pos / "a.png", pixels)
    Prepared(pos, neg).assert_same(clean)
    pixels[:8, :, 3] = 0
    save(pos / "a.png", pixels)
    Prepared(pos, neg).assert_warned("a.png", "colour under the transparency")
    assert Prepared(pos / "a.png", neg).warnings == []


def test_boxes_refer_to_the_upright_image(tmp_path):
    jpeg = cv2.imencode(".jpg", noise(0))[1]
    upright = cv2.rotate(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), cv2.ROTATE_90_CLOCKWISE)
    phone = save(tmp_path / "phone.jpg", with_exif_rotation(jpeg.tobytes()))
    assert np.array_equal(images.read_grey(phone), upright)
    assert images.read_colour(phone).shape == (160, 120, 3)
    result = Prepared(save(tmp_path / "i.txt", "phone.jpg 1 10 130 24 24"))
    assert result.warnings == []
    assert np.array_equal(result.samples[0], upright[130:154, 10:34])


def test_mixed_sizes_and_shapes(tmp_path, neg):
    folder = tmp_path / "wide"
    for number, size in enumerate([(80, 20), (200, 50), (400, 96), (64, 17), (1200, 300)]):
        save(folder / f"{number}.png", noise(number, size))
    result = Prepared(folder, neg)
    assert (result.data.window, result.warnings) == ((48, 12), [])
    save(folder / "photo.png", noise(8, (160, 120)))
    save(folder / "tall.png", noise(9, (60, 120)))
    worst_first = f"tall.png (60x120), {folder / 'photo.png'} (160x120)"
    Prepared(folder, neg).assert_warned("2 positives", worst_first, "give boxes")


def test_specks_are_warned_of(pos, neg):
    save(pos / "speck.png", noise(0, (4, 4)))
    Prepared(pos, neg).assert_warned("speck.png (4x4)", "enlarged")


def test_small_backgrounds(tmp_path, pos, neg, clean):
    save(neg / "thin.png", noise(7, (300, 23)))
    result = Prepared(pos, neg)
    result.assert_warned("thin.png", "300x23", "24x24")
    assert result.content == clean.content
    assert_refused(
        ["20x20", "24x24", "whole scenes"], pos, save_images(tmp_path / "s", "ab", (20, 20))
    )


def test_positives_among_the_backgrounds(tmp_path, pos, neg, clean):
    pos = pos.rename(tmp_path / "mugs")
    inside = Prepared(pos, tmp_path)
    inside.assert_warned("2 more backgrounds that are also positives")
    assert inside.content == clean.content
    shutil.copy(pos / "b.png", neg / "copy.png")
    result = Prepared(pos, neg)
    result.assert_warned(str(neg / "copy.png"), str(pos / "b.png"))
    assert result.content == clean.content
    assert_refused(["every background is also a positive"], pos, pos)


def test_labelled_scenes_given_again_keep_their_boxes(tmp_path):
    info = write_info(tmp_path)
    assert Prepared(info, tmp_path / "images").content == Prepared(info).content


def test_arrays_and_lists_give_the_same_as_folders(pos, neg, clean):
    crops = [noise(seed, CROP) for seed in range(5)]
    scenes = [noise(seed) for seed in (50, 51, 52)]
    colour = [cv2.cvtColor(crop, cv2.COLOR_GRAY2BGR) for crop in crops]
    strided = [np.asfortranarray(crop) for crop in crops]
    unsorted = sorted(pos.iterdir(), reverse=True)
    for source in (
        crops,
        np.stack(crops),
        colour,
        np.stack(colour),
        strided,
        unsorted,
        iter(crops),
    ):
        Prepared(source, scenes).assert_same(clean)
    Prepared(str(pos), [neg / "x.png", scenes[1], neg / "z.png"]).assert_same(clean)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ([noise(0), noise(1) / 255], "pos[1]: an image must have dtype uint8, not float64"),
        ([noise(0), None], "cv2.imread"),
        ([np.zeros((9, 9, 2), np.uint8)], "(9, 9, 2)"),
        ([np.zeros((0, 9), np.uint8)], "(0, 9)"),
        ([], "empty list"),
        (7, "not int"),
        ("", "'' does not exist"),
    ],
)
def test_wrong_python_values_are_refused(source, said, neg):
    assert_refused([said], source, neg)


def test_to_grey_is_cv2s():
    colour = np.dstack([noise(seed) for seed in range(4)])
    expected = cv2.cvtColor(colour, cv2.COLOR_BGRA2GRAY)
    for array in (colour, colour[..., :3], expected[..., None], expected[::-1][::-1]):
        assert np.array_equal(images.to_grey(array), expected)


def test_images_are_written_and_read_under_any_name(tmp_path):
    images.write_image(tmp_path / "新しい/é.png", noise(0))
    assert np.array_equal(images.read_grey(tmp_path / "新しい/é.png"), noise(0))
    with pytest.raises(CascadeError, match=r"\.png"):
        images.write_image(tmp_path / "a.xyz", noise(0))


def test_an_image_past_the_limit_is_refused_by_its_header(tmp_path):
    png = bytearray(cv2.imencode(".png", noise(0))[1].tobytes())
    png[16:24] = struct.pack(">II", 60_000, 60_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(CascadeError, match=r"huge\.png is past the limit of 268 megapixels"):
        images.read_grey(save(tmp_path / "huge.png", bytes(png)))


def test_a_long_video_gives_a_bounded_number_of_frames(tmp_path, pos, monkeypatch):
    monkeypatch.setattr("cascade.data.video.MAX_FRAMES", 3)
    video = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (64, 48))
    for number in range(450):
        video.write(np.full((48, 64, 3), number // 2, np.uint8))
    video.release()
    frames = Prepared(pos, tmp_path / "a.avi").data.backgrounds
    means = [frames.read(index).mean() for index in range(len(frames.sizes))]
    assert means == pytest.approx([0, 75, 150], abs=4)


def test_video_frames_are_backgrounds_that_read_alike_in_any_order(tmp_path, pos):
    path = tmp_path / "clips/walk é.mp4"
    path.parent.mkdir()
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 25, (64, 48))
    for number in range(40):
        video.write(np.full((48, 64, 3), 20 + 5 * number, np.uint8))
    video.release()
    backgrounds = Prepared(pos, path, memory=1).data.backgrounds
    assert backgrounds.sizes.tolist() == [[64, 48]] * 8
    for index in (7, 2, 3, 0, 7):
        assert backgrounds.read(index).mean() == pytest.approx(20 + 25 * index, abs=4)
    save(path.with_name("broken.avi"), b"RIFF" + bytes(100))
    result = Prepared(pos, path.parent)
    result.assert_warned("broken.avi")
    assert len(result.data.backgrounds.sizes) == 8
    assert_refused(["is a video"], path, pos)
