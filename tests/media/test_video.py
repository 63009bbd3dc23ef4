"""Video files are read as a player shows them."""

import gc
import struct

import av
import numpy as np
import pytest

import cascade
from cascade.media.video import VideoWriter

PICTURE = np.kron([[30, 90], [150, 210]], np.ones((24, 32))).astype(np.uint8)


def video_with_matrix(path, a, b, c, d):
    video = VideoWriter(path, 25, PICTURE.shape[::-1])
    for _ in range(20):
        video.add(np.dstack([PICTURE] * 3))
    video.finish()
    data = bytearray(path.read_bytes())
    matrix = (value << 16 for value in (a, b, 0, c, d))
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, *matrix)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((1, 0, 0, 1), PICTURE),
        ((-1, 0, 0, 1), PICTURE[:, ::-1]),
        ((1, 0, 0, -1), PICTURE[::-1]),
        ((-1, 0, 0, -1), np.rot90(PICTURE, 2)),
        ((0, 1, -1, 0), np.rot90(PICTURE, -1)),
        ((0, -1, 1, 0), np.rot90(PICTURE)),
        ((0, 1, 1, 0), PICTURE.T),
        ((0, -1, -1, 0), np.rot90(PICTURE, 2).T),
    ],
)
def test_every_turn_and_mirror_flag_is_obeyed(tmp_path, matrix, shown):
    *_, frame = cascade.frames(video_with_matrix(tmp_path / "a.mp4", *matrix))
    assert np.abs(frame[..., 1].astype(int) - shown).mean() < 4


def test_frames_are_freed_without_the_garbage_collector(tmp_path):
    """The commands seldom let it run."""
    path = video_with_matrix(tmp_path / "a.mp4", 0, 1, -1, 0)
    gc.collect()
    gc.disable()
    try:
        assert sum(1 for _ in cascade.frames(path)) == 20
        assert sum(type(each) is av.VideoFrame for each in gc.get_objects()) < 5
    finally:
        gc.enable()
