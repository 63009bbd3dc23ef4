"""Runs a model's networks on a GPU, on batches of frames, with the CPU's exact boxes."""

from collections.abc import Iterator
from typing import Any

from cascade.backends import gpu_of
from cascade.backends.cuda.device import open_gpu
from cascade.backends.cuda.tensors import stream_of
from cascade.backends.protocol import Backend
from cascade.backends.protocol import Image as DeviceImage
from cascade.detection.batches import in_batches
from cascade.detection.detections import Detections
from cascade.detection.finders import Finder, Outcome
from cascade.detection.networks import Candidates, HitCollector, as_detections, proposing
from cascade.detection.scan import Scan
from cascade.detection.search import Search, View
from cascade.media.images import Image
from cascade.model.networks import Proposer, Refiner


class GpuNetworks:
    """Validated networks on a backend that is a GPU. Candidates stay there, between the steps."""

    def __init__(self, proposer: Proposer | None, refiner: Refiner, backend: Backend) -> None:
        self._kernels, self._stream = open_gpu(backend.name).kernels, stream_of(backend)
        self._classes = refiner.classes
        self._refiner = self._kernels.Refiner(self._stream, refiner.layers, **refiner.settings)
        if proposer:
            parts = proposer.layers, proposer.channels, proposer.least_odds
            self._proposer = self._kernels.Proposer(self._stream, *parts)

    def propose(self, frames: list[DeviceImage], sizes: list[tuple[int, int]]) -> object:
        return self._proposer.propose(frames, sizes)

    def upload(self, by_frame: list[Candidates]) -> object:
        return self._kernels.Candidates(self._stream, by_frame)

    def detect(self, frames: list[DeviceImage], candidates: object) -> list[Detections]:
        refined = self._refiner.refine(frames, candidates)
        return [as_detections(boxes, self._classes) for boxes in refined]


class GpuNetworkFinder(Finder):
    def __init__(self, search: Search, device: str) -> None:
        super().__init__(search)
        self._proposer, refiner = search.model.proposer, search.model.refiner
        assert refiner
        self._reach = refiner.reach
        self._scan = Scan(proposing(search.model, refiner.stages or 1), device, search.threads)
        self._stream = stream_of(self._scan.backend)
        self._networks = GpuNetworks(self._proposer, refiner, self._scan.backend)

    def __reduce__(self) -> tuple[Any, ...]:
        return GpuNetworkFinder, (self.search, self.device)

    @property
    def device(self) -> str:
        return self._scan.device

    def _view(self, image: Image) -> View:
        if gpu_of(image) == self.device:
            return self.search.view_of_tensor(image, self._scan.backend)
        view = self.search.view_on_host(image)
        scanned = None if self._proposer else self._stream.upload_frame(view.scanned)
        return view._replace(scanned=scanned, seen=self._stream.upload_frame(view.seen))

    def _fill(
        self, outcomes: Iterator[Outcome[Any]], n_images: int, live: bool
    ) -> Iterator[Outcome[Any]]:
        if not self._proposer:
            outcomes = self._scan.fill(map(self._with_collector, outcomes), n_images, live)
        return in_batches(outcomes, self._refined, self._scan.backend, live or n_images == 1)

    def _with_collector(self, outcome: Outcome[Any]) -> Outcome[Any]:
        def padded(pixels: DeviceImage, border: int) -> DeviceImage:
            return self._stream.one_channel(pixels, None, border)

        if not outcome.error:
            outcome.collect(HitCollector(outcome.pixels, self.search.model, self._reach, padded))
        return outcome

    def _refined(self, batch: list[Outcome[Any]]) -> Iterator[Outcome[Any]]:
        sound = [outcome for outcome in batch if not outcome.error]
        frames = [outcome.seen for outcome in sound]
        if self._proposer:
            sizes = [self._object_sizes(outcome) for outcome in sound]
            candidates = self._networks.propose(frames, sizes)
        else:
            lists = [outcome.collector.candidates() for outcome in sound if outcome.collector]
            candidates = self._networks.upload(lists)
        for outcome, found in zip(sound, self._networks.detect(frames, candidates), strict=True):
            outcome.found = found
        yield from batch
