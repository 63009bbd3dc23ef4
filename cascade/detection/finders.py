"""Finds a model's boxes on one device: with the stumps alone, or with its networks."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from cascade.backends import gpu_of
from cascade.backends.protocol import DeviceError
from cascade.backends.protocol import Image as DeviceImage
from cascade.detection.detections import Detections
from cascade.detection.grouping import group_hits
from cascade.detection.networks import HitCollector, ProposerRun, RefinerRun, proposing
from cascade.detection.scan import Record, Scales, Scan
from cascade.detection.search import Search, View
from cascade.detection.votes import merge_by_votes, voting_for
from cascade.errors import CascadeError
from cascade.media.images import Image
from cascade.model.value import Cascade
from cascade.units import Size

Item = TypeVar("Item")


@dataclasses.dataclass
class Outcome(Record, Generic[Item]):
    """One image on its way through a detector. It ends with `found`, or with an `error`."""

    item: Item  # whatever the caller gave for this image
    size: Size = (0, 0)
    seen: DeviceImage = None  # by the networks
    collector: HitCollector | None = None  # if the stumps propose
    found: Detections = dataclasses.field(init=False)

    def collect(self, collector: HitCollector) -> None:
        """Makes the scan hand its hits to that collector."""
        self.collector, self.pixels, self.take = collector, collector.pixels, collector.take


class Finder(ABC):
    """Its boxes are in the enlarged image, and not yet clipped or cut at a threshold."""

    def __init__(self, search: Search) -> None:
        self.search = search

    @property
    @abstractmethod
    def device(self) -> str: ...

    def find(
        self, images: Iterable[tuple[Item, Image]], n_images: int, live: bool
    ) -> Iterator[Outcome[Item]]:
        """`n_images` may be a guess. It reads a few images ahead, unless they are `live`."""
        return self._fill((self._opened(*pair) for pair in images), n_images, live)

    def _opened(self, item: Item, image: Image) -> Outcome[Item]:
        try:
            view = self._view(image)
        except DeviceError:
            raise
        except CascadeError as error:  # it keeps its place in the order, with nothing to scan
            return Outcome(np.zeros((1, 1), np.uint8), Scales(), item, error=error)
        pixels = view.seen if view.scanned is None else view.scanned
        scales, warnings = self.search.scales(view.size), self.search.warnings(view)
        return Outcome(pixels, scales, item, view.size, view.seen, warnings=warnings)

    def _view(self, image: Image) -> View:
        return self.search.view_on_host(image)

    def _object_sizes(self, outcome: Outcome[Item]) -> tuple[int, int]:
        """The least and the largest that the proposer looks for."""
        assert self.search.model.proposer
        least, largest = self.search.sizes.for_proposer(self.search.model.proposer, outcome.size)
        return least, min(largest, max(outcome.seen.shape[:2]))

    @abstractmethod
    def _fill(
        self, outcomes: Iterator[Outcome[Any]], n_images: int, live: bool
    ) -> Iterator[Outcome[Any]]:
        """Gives `found` to each that has no error."""


class StumpFinder(Finder):
    """A scan, then a merge of its hits."""

    def __init__(self, search: Search, device: str) -> None:
        super().__init__(search)
        self._voting = voting_for(search.model) if search.merge == "nms" else None
        self._scan = Scan(search.model, device, search.threads, total=self._voting is not None)

    @property
    def device(self) -> str:
        return self._scan.device

    def _view(self, image: Image) -> View:
        if gpu_of(image) == self.device:
            return self.search.view_of_tensor(image, self._scan.backend)
        return self.search.view_on_host(image)

    def _fill(
        self, outcomes: Iterator[Outcome[Any]], n_images: int, live: bool
    ) -> Iterator[Outcome[Any]]:
        for outcome in self._scan.fill(outcomes, n_images, live):
            if not outcome.error:
                outcome.found = self._merged(*outcome.hits)
            yield outcome

    def _merged(self, boxes: NDArray[np.int32], scores: NDArray[np.float64]) -> Detections:
        if self._voting:
            boxes, scores = merge_by_votes(boxes, scores, self.search.nms_iou, self._voting)
        elif self.search.merge == "group":
            boxes, counts, _ = group_hits(boxes, scores, self.search.min_neighbors)
            scores = counts.astype(np.float64)
        return Detections(without_margin(boxes, self.search.model), scores)


class CpuNetworkFinder(Finder):
    """The networks run on the CPU. Stumps that propose for them scan on `device`."""

    def __init__(self, search: Search, device: str) -> None:
        super().__init__(search)
        model, threads = search.model, search.threads
        assert model.refiner
        self._refiner = RefinerRun(model.refiner, threads)
        self._proposer = ProposerRun(model.proposer, threads) if model.proposer else None
        self._scan = Scan(proposing(model, model.refiner.stages or 1), device, threads)

    @property
    def device(self) -> str:
        return "cpu" if self._proposer else self._scan.device

    def _fill(
        self, outcomes: Iterator[Outcome[Any]], n_images: int, live: bool
    ) -> Iterator[Outcome[Any]]:
        if not self._proposer:
            alone = live or n_images == 1
            collecting = (self._with_collector(outcome, alone) for outcome in outcomes)
            outcomes = self._scan.fill(collecting, n_images, live)
        for outcome in outcomes:
            if not outcome.error:
                outcome.found = self._refiner.detect(outcome.seen, self._candidates(outcome))
            yield outcome

    def _with_collector(self, outcome: Outcome[Item], alone: bool) -> Outcome[Item]:
        if not outcome.error:
            outcome.seen = outcome.seen if alone else outcome.seen.copy()  # its source may reuse it
            reach = self._refiner.refiner.reach
            outcome.collect(HitCollector(outcome.pixels, self.search.model, reach))
        return outcome

    def _candidates(self, outcome: Outcome[Item]) -> NDArray[np.int32]:
        if outcome.collector:
            return outcome.collector.candidates()
        assert self._proposer
        return self._proposer.candidates(outcome.seen, *self._object_sizes(outcome))


def without_margin(boxes: NDArray[np.int32], model: Cascade) -> NDArray[np.int32]:
    """The objects within the boxes of a model that sees some context around them."""
    shares = np.divide(model.margin, (model.width, model.height))
    inset = np.rint(boxes[:, 2:] * shares).astype(np.int32)
    return np.hstack([boxes[:, :2] + inset, boxes[:, 2:] - 2 * inset])
