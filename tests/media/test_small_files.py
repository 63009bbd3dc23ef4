import os
import sys

import cv2
import numpy as np
import pytest

from cascade.media.images import (
    RUN_PIXELS,
    SMALL_FILE_BYTES,
    read_grey,
    read_small_greys,
    write_image,
)

CROP = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)


def saved(folder, name, pixels=CROP):
    write_image(folder / name, pixels)
    return str(folder / name)


def test_a_run_equals_files_read_one_by_one(tmp_path):
    names = ["a.png", "b.jpg", "c.bmp", "d.tif", "e.webp", "f.ppm", "Kühe 牛.png"]
    names += [os.fsdecode(b"K\xfche.png")] if sys.platform == "linux" else []
    paths = [saved(tmp_path, name) for name in names]
    paths.append(saved(tmp_path, "deep.png", CROP.astype(np.uint16) * 257))
    np.testing.assert_equal(read_small_greys(paths), [read_grey(path) for path in paths])


def test_a_file_with_a_fault_is_left_and_the_others_are_read(tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "text.png").write_text("no picture")
    (tmp_path / "folder.png").mkdir()
    large = saved(tmp_path, "large.bmp", np.tile(CROP, (3, 3, 1)))
    assert (tmp_path / "large.bmp").stat().st_size > SMALL_FILE_BYTES
    left = [str(tmp_path / f"{name}.png") for name in ("empty", "text", "folder", "missing")]
    *faulty, sound = read_small_greys([*left, large, "", saved(tmp_path, "sound.png")])
    assert faulty == [None] * 6 and sound.shape == (30, 40)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_left_unopened(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    assert read_small_greys([str(tmp_path / "pipe.png")]) == [None]


def test_large_plain_pictures_do_not_pile_up(tmp_path):
    path = saved(tmp_path, "plain.png", np.zeros((1000, 1000), np.uint8))
    n_read = sum(grey is not None for grey in read_small_greys([path] * 50))
    assert n_read == RUN_PIXELS // 1000**2


def test_a_damaged_jpeg_is_left_to_the_reader_that_names_it(tmp_path):
    content = cv2.imencode(".jpg", CROP)[1].tobytes()
    (tmp_path / "cut.jpg").write_bytes(content[:-300] + content[-2:])
    assert read_small_greys([saved(tmp_path, "sound.jpg")])[0] is not None
    assert read_small_greys([str(tmp_path / "cut.jpg")]) == [None]
