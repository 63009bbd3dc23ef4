"""The checks of backends/trial.py, for the kernels that only detection uses."""

from functools import partial

import cv2
import numpy as np

from cascade.backends.cuda.tensors import stream_of
from cascade.backends.protocol import Backend
from cascade.backends.trial import SCANNING, TRAINING, Check, noise
from cascade.detection.channel import mixed
from cascade.detection.nms_arrays import array_nms
from cascade.media.images import to_colour, to_grey
from cascade.model.value import Cascade, Channel


def _frames(backend: Backend) -> object:
    image, size, channel = noise(9, 11, 4)[:, 1:], (17, 13), Channel(-20, 9, 30, 70)
    if backend.name == "cpu":
        large = cv2.resize(to_colour(image), size, interpolation=cv2.INTER_LINEAR_EXACT)
        padded = np.pad(mixed(np.asarray(large, np.uint8), channel), 2, "edge")
        return to_grey(image).tolist(), padded.tolist()
    stream = stream_of(backend)
    frame = stream.upload_frame(image)
    grey = stream.one_channel(frame, None, 0)
    mix = stream.one_channel(stream.enlarged(frame, size), channel, 2)
    return backend.download(grey).tolist(), backend.download(mix).tolist()


def _nms(dtype: str, backend: Backend) -> object:
    """More than 8,192 boxes take a merge sort, and several chunks."""
    device_id = None if backend.name == "cpu" else int(backend.name.partition(":")[2])
    dets = (noise(8200, 5) // (16, 16, 32, 32, 1)).astype(dtype)
    dets[:, 2:4] += dets[:, :2] + 8
    dets[:, 4] *= 1 if dtype == "float32" else -1  # what the other left in memory must not do
    return array_nms(dets, None, 0.4, device_id, 0).tolist()


FRAMES = Check("converting frames", _frames)
_NMS = [Check(f"NMS in {dtype}", partial(_nms, dtype)) for dtype in ("float32", "float64")]
ALL_CHECKS = (*TRAINING, FRAMES, *_NMS)


def checks_for_tensors(model: Cascade) -> list[Check]:
    return [FRAMES, SCANNING[model.feature]]
