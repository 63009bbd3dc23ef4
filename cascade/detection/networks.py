"""Runs a model's networks: the proposer or the first stages give candidates, the refiner judges."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade import _cpu
from cascade.backends.cpu.backend import select_instruction_set
from cascade.backends.protocol import Image as DeviceImage
from cascade.detection.detections import Detections
from cascade.detection.scan import ScoredBoxes
from cascade.detection.votes import with_total
from cascade.media.images import Grey
from cascade.model.networks import CERTAIN, SUBPIXELS, Proposer, Refiner
from cascade.model.value import Cascade
from cascade.threads import thread_count

Pixels = NDArray[np.uint8]  # grey or BGR
Candidates = NDArray[np.int32]  # each row is a cascade_candidate of ext/core/networks/candidates.h


def proposing(model: Cascade, stages: int) -> Cascade:
    """The cascade whose hits are a refiner's candidates. Each is scored by its total."""
    return with_total(dataclasses.replace(model.without_networks(), stages=model.stages[:stages]))


def border_for(shape: tuple[int, ...], reach: int) -> int:
    """The pixels by which the stumps' windows may pass the edge of a picture of this shape."""
    return min(reach, min(shape[:2]) // 4)


def padded(grey: Grey, border: int) -> Grey:
    return np.pad(grey, border, "edge")


class HitCollector:
    """Keeps the best of the stumps' hits in each place. Scan its `pixels` for them."""

    def __init__(
        self,
        grey: DeviceImage,
        model: Cascade,
        reach: int,
        pad: Callable[[DeviceImage, int], DeviceImage] = padded,
    ) -> None:
        """Windows may pass the picture's edge by `reach` pixels, which repeat the edge."""
        border = border_for(grey.shape, reach)
        if border:
            grey = pad(grey, border)
        self._grid = _cpu.HitGrid(grey.shape[1], grey.shape[0], model.width, model.height, border)
        self.pixels = grey

    def take(self, hits: ScoredBoxes) -> None:
        self._grid.offer(*hits)

    def candidates(self) -> Candidates:
        return self._grid.candidates()


def distinct_edges(candidates: Candidates) -> NDArray[np.float64]:
    """The left, top, right and bottom of those that a refiner would look at."""
    return np.asarray(_cpu.thin(candidates)[:, :4] / SUBPIXELS)


def with_channels(pixels: Pixels) -> Pixels:
    """As the extension takes them: [y, x, channel]."""
    return np.ascontiguousarray(np.atleast_3d(pixels))


class ProposerRun:
    """A validated proposer, ready to run. Threads may share one, and it pickles."""

    def __init__(self, proposer: Proposer, threads: int | None) -> None:
        select_instruction_set()
        self.proposer, self._threads = proposer, threads
        self._native = _cpu.Proposer(proposer.layers, proposer.channels, proposer.least_odds)

    def __reduce__(self) -> tuple[Any, ...]:
        return ProposerRun, (self.proposer, self._threads)

    def candidates(self, pixels: Pixels, least: int, largest: int) -> Candidates:
        """For objects of these sizes, as `size_of` measures them."""
        largest, threads = min(largest, max(pixels.shape[:2])), thread_count(self._threads)
        return self._native.propose(with_channels(pixels), least, largest, threads)


class RefinerRun:
    """A validated refiner, ready to run. Threads may share one, and it pickles."""

    def __init__(self, refiner: Refiner, threads: int | None) -> None:
        select_instruction_set()
        self.refiner, self._threads = refiner, threads
        self._native = _cpu.Refiner(refiner.layers, **refiner.settings)

    def __reduce__(self) -> tuple[Any, ...]:
        return RefinerRun, (self.refiner, self._threads)

    def detect(self, pixels: Pixels, candidates: Candidates) -> Detections:
        """The boxes by falling confidence."""
        found = self._native.refine(with_channels(pixels), candidates, thread_count(self._threads))
        return as_detections(found, self.refiner.classes)


def as_detections(refined: Candidates, classes: tuple[str, ...]) -> Detections:
    labels = [classes[label] for label in refined[:, 5].tolist()] if classes else None
    boxes = np.hstack([refined[:, :2], refined[:, 2:4] - refined[:, :2]])
    return Detections(boxes, refined[:, 4] / CERTAIN, labels)
