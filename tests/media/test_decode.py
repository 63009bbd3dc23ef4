"""Image files give the pixels of cv2.imread, but for damage, HEIC and pictures of low contrast."""

import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

import cascade
from cascade.media.decode import HAS_SIMPLEJPEG, decode

PHOTO = cv2.imread(str(Path(__file__).parents[2] / "samples/test.jpg"))[30:211, 150:300]
GREY = cv2.cvtColor(PHOTO, cv2.COLOR_BGR2GRAY)


@pytest.fixture(autouse=True, params=sorted({False, HAS_SIMPLEJPEG}), ids="simplejpeg={}".format)
def jpeg_checker(request, monkeypatch):
    monkeypatch.setattr("cascade.media.decode.HAS_SIMPLEJPEG", request.param)


def by_cv2(suffix, pixels=PHOTO, *options):
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


def by_pillow(kind, mode="RGB", orientation=1, endian="<", **options):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112], exif.endian = orientation, endian
    Image.fromarray(PHOTO[..., ::-1]).convert(mode).save(file, kind, exif=exif.tobytes(), **options)
    return file.getvalue()


def assert_as_cv2(content, clean=None):
    for colour in False, True:
        pixels = decode(content, "a", colour)
        expected = cv2.imdecode(np.frombuffer(clean or content, np.uint8), int(colour))
        assert np.array_equal(pixels, expected) and pixels.flags.c_contiguous


JPEG = by_cv2(".jpg")
SOUND = {
    "jpeg": JPEG,
    "grey": by_cv2(".jpg", GREY),
    "progressive": by_cv2(".jpg", PHOTO, cv2.IMWRITE_JPEG_PROGRESSIVE, 1),
    "4:1:1": by_cv2(".jpg", PHOTO, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x411111),
    "cmyk": by_pillow("JPEG", "CMYK", 6),
    "stray bytes": JPEG[:20] + b"ab" + JPEG[20:],
    "unknown version": JPEG[:11] + b"\2" + JPEG[12:],
    "a video behind it": JPEG + b"\0\0\0\x18ftypmp42",
    "grey png": by_cv2(".png", GREY),
    "grey with alpha": by_pillow("PNG", "LA"),
    "palette": by_pillow("PNG", "P"),
    "alpha": by_pillow("WEBP", "RGBA"),
    "turned png": by_pillow("PNG", orientation=6),
    "full 16 bits": by_cv2(".png", PHOTO.astype(np.uint16) * 251),
    "full 16 bits in tiff": by_cv2(".tif", GREY.astype(np.uint16) * 251),
    "dull 8 bits in 16": by_cv2(".png", GREY.astype(np.uint16) // 8 * 257),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_file_gives_cv2s_pixels(name):
    assert_as_cv2(SOUND[name])


@pytest.mark.parametrize("endian", "<>")
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_cv2s(orientation, endian):
    assert_as_cv2(by_pillow("JPEG", "RGB", orientation, endian))


@pytest.mark.parametrize("end", [b"", bytes(500), bytes(500) + b"\xff\xd9"], ids=len)
@pytest.mark.parametrize("name", ["jpeg", "progressive"])
def test_a_jpeg_may_lack_its_end_marker_or_be_padded(name, end):
    assert_as_cv2(SOUND[name][:-2] + end, clean=SOUND[name])


@pytest.mark.parametrize(
    "content",
    [JPEG[:-900], JPEG[:-900] + bytes(900), JPEG[:3000] + JPEG[5000:], JPEG[:100]],
    ids=["cut", "zeroed", "hole", "header"],
)
def test_the_library_names_a_damaged_jpeg(tmp_path, content):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(cascade.CascadeError, match=r"a\.jpg is damaged"):
        cascade.Detector().detect(tmp_path / "a.jpg")


def test_a_jpeg_that_claims_a_huge_size_is_refused_by_its_header():
    at = JPEG.index(b"\xff\xc0") + 5
    with pytest.raises(cascade.CascadeError, match="past the limit"):
        decode(JPEG[:at] + struct.pack(">HH", 60000, 60000) + JPEG[at + 4 :], "a", True)


@pytest.mark.parametrize("kind", ["AVIF", "HEIF"])
def test_heic_and_avif_open_upright(kind):
    pillow_heif.register_heif_opener()
    content = by_pillow(kind, orientation=6, quality=95)
    for colour, stored in (True, PHOTO), (False, GREY):
        assert np.abs(decode(content, "a", colour).astype(int) - np.rot90(stored, -1)).mean() < 3
    with pytest.raises(cascade.CascadeError, match="a is damaged"):
        decode(content[: len(content) // 2], "a", False)


@pytest.mark.parametrize(
    ("suffix", "deep"),
    [
        (".png", GREY.astype(np.uint16) * 2 + 29500),
        (".pgm", GREY.astype(np.uint16) * 4),
        (".tif", GREY.astype(np.uint16) * 63 + 1),
        (".tif", GREY.astype(np.float32) / 50 + 20),
    ],
)
def test_a_thermal_picture_keeps_its_contrast_in_spite_of_dead_pixels(suffix, deep):
    deep = deep.copy()
    deep[5, 5], deep[9, 9] = 0, 65535
    grey, colour = (decode(by_cv2(suffix, deep), "a", colour) for colour in (False, True))
    assert np.abs(grey.astype(int) - GREY).mean() < 6
    assert np.array_equal(colour, np.dstack([grey] * 3))


def test_the_command_does_not_pass_on_libpngs_remarks(tmp_path, run):
    png, chunk = by_cv2(".png"), b"sRGB\x09"  # there is no such rendering intent
    odd = struct.pack(">I", 1) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(png[:33] + odd + png[33:])
    assert "libpng" not in run("detect", "a.png").stderr
