"""The checks of backends/trial.py, for the kernels that only detection uses."""

from functools import partial

import cv2
import numpy as np

from cascade.backends.cuda.tensors import stream_of
from cascade.backends.protocol import Backend
from cascade.backends.trial import SCANNING, TRAINING, Check, noise
from cascade.detection.channel import mixed
from cascade.detection.gpu_finder import GpuNetworks
from cascade.detection.networks import ProposerRun, RefinerRun
from cascade.detection.nms_arrays import array_nms
from cascade.media.images import to_colour, to_grey
from cascade.model.networks import Layer, Proposer, Refiner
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


def _layers(*shapes: tuple[int, int, int, int]) -> tuple[Layer, ...]:
    """Each has a kernel, a stride, inputs and outputs. The last one moves boxes only a little."""
    random = np.random.default_rng(0)
    layers: list[Layer] = []
    for kernel, stride, inputs, outputs in shapes:
        weights = random.integers(-99, 100, (outputs, kernel * kernel * inputs), np.int8)
        biases = tuple((2000 - 40 * weights.sum(axis=1)).tolist())
        scales = (40_000 // kernel,) * outputs
        if len(layers) + 1 == len(shapes):
            scales = (400_000, *[30_000] * 4, 400_000, 400_000)[:outputs]
        layers.append(Layer(kernel, stride, weights.tobytes(), biases, scales))
    return tuple(layers)


def _networks(backend: Backend) -> object:
    proposer = Proposer(_layers((4, 4, 3, 6), (3, 1, 6, 8), (1, 1, 8, 5)), 3, 16, 50, 0)
    refiner = Refiner(_layers((4, 2, 3, 6), (3, 1, 6, 7)), 3, 8, classes=("a", "b"), support=256)
    frames, sizes = [noise(30, 44, 3), noise(40, 25, 3)], (proposer.least, 40)
    if backend.name == "cpu":
        propose, refine = ProposerRun(proposer, 1).candidates, RefinerRun(refiner, 1).detect
        found = [refine(frame, propose(frame, *sizes)) for frame in frames]
    else:
        networks = GpuNetworks(proposer, refiner, backend)
        sent = [stream_of(backend).upload_frame(frame) for frame in frames]
        found = networks.detect(sent, networks.propose(sent, [sizes] * len(sent)))
    return [(each.boxes.tolist(), each.scores.tolist(), each.labels) for each in found]


NETWORKS = Check("the networks", _networks)
FRAMES = Check("converting frames", _frames)
_NMS = [Check(f"NMS in {dtype}", partial(_nms, dtype)) for dtype in ("float32", "float64")]
ALL_CHECKS = (*TRAINING, FRAMES, NETWORKS, *_NMS)


def checks_for_tensors(model: Cascade) -> list[Check]:
    return [FRAMES, SCANNING[model.feature], *([NETWORKS] if model.refiner else [])]
