"""Reads crops in runs, since opening one by itself costs more than decoding it."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import cv2
import numpy as np

from cascade import _cpu
from cascade.media import decoder_log
from cascade.media.images import Grey, is_avif

MOST_BYTES = 16 << 10  # of a file
MOST_PIXELS = 4 << 20  # of a run; a small file can hold a large, plain picture


def _decode_all(contents: list[bytes]) -> list[Grey | None]:
    greys: list[Grey | None] = [None] * len(contents)
    room = MOST_PIXELS
    for index, content in enumerate(contents):
        if not content or is_avif(content):
            continue
        try:
            pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)
        except cv2.error:
            continue
        if pixels is not None and (room := room - pixels.size) < 0:
            break
        greys[index] = cast("Grey | None", pixels)
    return greys


def read_small_greys(paths: Sequence[str]) -> list[Grey | None]:
    """What `read_grey` gives. None leaves a file to it: one that is large, or has any fault."""
    decode = partial(_decode_all, _cpu.read_files(paths, MOST_BYTES))
    log = decoder_log.current
    greys, suspect = log.watch(decode) if log else (decode(), False)
    return [None] * len(paths) if suspect else greys
