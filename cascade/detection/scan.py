"""Scans images for one model, with exactly the hits of cv2.CascadeClassifier."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from cascade.backends import choose_device, falling_back, open_backend
from cascade.backends.protocol import Backend, DeviceError, Hits, Image, Pixels, Scanner
from cascade.backends.tiles import Tiles
from cascade.detection.batches import in_batches
from cascade.detection.scales import Pyramid, pyramid
from cascade.detection.votes import with_total
from cascade.errors import CascadeError, TooManyHitsError
from cascade.model.validate import validate
from cascade.model.value import Cascade
from cascade.progress import Event, Warn, warn_only
from cascade.threads import thread_count
from cascade.units import Size

if TYPE_CHECKING:
    from cascade.backends.trial import Check

MAX_HITS = 3_000_000
ASSUMED_FRAMES = 300  # of a stream whose length is unknown: ten seconds of video
# Measured with the stock face cascades on an H100 and its Xeon (docs/gpu.md): one thread's seconds
# per pixel, then the GPU's per frame and per pixel.
_COSTS = {"lbp": (41e-9, 2.7e-3, 1.2e-9), "haar": (240e-9, 5.3e-3, 2.1e-9)}
_SERIAL_SHARE = 0.05  # there, 16 threads were 9 times as fast as one


class ScoredBoxes(NamedTuple):
    boxes: NDArray[np.int32]  # x, y, width, height; they may stick out of the image
    scores: NDArray[np.float64]


class Scales(NamedTuple):
    """cv2's scaleFactor, minSize and maxSize."""

    factor: float = 1.1
    least: Size = (0, 0)
    most: Size = (0, 0)


def seconds_saved_by_gpu(model: Cascade, pixels: int, n_frames: int, threads: int | None) -> float:
    """Roughly, on frames of this many pixels. It is negative where the CPU is faster."""
    cpu_pixel, gpu_frame, gpu_pixel = _COSTS[model.feature]
    cpu_pixel *= _SERIAL_SHARE + (1 - _SERIAL_SHARE) / thread_count(threads)
    return n_frames * (pixels * (cpu_pixel - gpu_pixel) - gpu_frame)


def clip(boxes: NDArray[np.int32], size: Size) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """The boxes' parts inside an image, and which of these are not empty."""
    near = np.maximum(boxes[:, :2], 0)
    sides = np.minimum(boxes[:, :2] + boxes[:, 2:], size) - near
    return np.hstack([near, sides]).astype(np.int32), np.asarray((sides > 0).all(axis=1))


@dataclass
class Record:
    """A frame on its way through a scan, which fills in the rest. Callers may add fields."""

    pixels: Image  # on the host, or on the GPU that scans
    scales: Scales
    hits: ScoredBoxes = field(init=False)  # set unless there is an error, or a `take`
    # With this, there is no limit on the hits: it is given them, in several parts if need be.
    take: Callable[[ScoredBoxes], None] | None = field(default=None, kw_only=True)
    error: CascadeError | None = field(default=None, kw_only=True)
    warnings: list[str] = field(default_factory=list, kw_only=True)

    def warn(self, event: Event) -> None:
        if isinstance(event, Warn):
            self.warnings.append(event.text)

    def report(self) -> None:
        """Turns the warnings into Python's, and raises the error."""
        for text in self.warnings:
            warn_only(Warn(text))
        if self.error:
            raise self.error


AnyRecord = TypeVar("AnyRecord", bound=Record)


class _Engine:
    """A model on one device."""

    def __init__(self, model: Cascade, device: str, threads: int | None) -> None:
        self._model, self.backend = model, open_backend(device, threads)
        self._scanner: Scanner | None = None

    def scanner(self) -> Scanner:
        # Two threads may both make it. A lock would stay locked in a child forked meanwhile.
        if self._scanner is None:
            self._scanner = self.backend.scanner(self._model)
        return self._scanner


class Scan:
    """The device "auto" is settled by the first call: by how many frames it has, and how large.

    A hit's score is the sum of its last stage, or with `total` the sum of all its trees.
    """

    def __init__(
        self, model: Cascade, device: str = "auto", threads: int | None = None, total: bool = False
    ) -> None:
        validate(model)
        thread_count(threads)
        self.model, self._asked_device, self._threads, self._total = model, device, threads, total
        self._open(choose_device(device))
        self._settled = device != "auto"

    def __reduce__(self) -> tuple[type["Scan"], tuple[Cascade, str, int | None, bool]]:
        return Scan, (self.model, self._asked_device, self._threads, self._total)

    @property
    def backend(self) -> Backend:
        return self._engine.backend

    @property
    def device(self) -> str:
        return self._engine.backend.name

    def hits(
        self,
        grey: Pixels,
        scale_factor: float = 1.1,
        min_size: Size = (0, 0),
        max_size: Size = (0, 0),
    ) -> ScoredBoxes:
        """Every hit, by scale, then y, then x."""
        (found,) = self.many([grey], Scales(scale_factor, min_size, max_size))
        return found

    def many(
        self, frames: Iterable[Pixels], scales: Scales, n_frames: int | None = None
    ) -> Iterator[ScoredBoxes]:
        """Each frame's `hits`, as `fill` finds them."""
        n_frames = operator.length_hint(frames, ASSUMED_FRAMES) if n_frames is None else n_frames
        for record in self.fill((Record(frame, scales) for frame in frames), n_frames):
            record.report()
            yield record.hits

    def fill(
        self, records: Iterable[AnyRecord], n_frames: int, live: bool = False
    ) -> Iterator[AnyRecord]:
        """The same records in order, each with its hits, or else the error that it met.

        `n_frames` may be a guess. Unless the frames are `live`, it reads ahead. An exception in
        reading comes only after the records before it.
        """
        waiting = iter(records)
        first = list(islice(waiting, 1))
        if first and not self._settled:
            self._settle(first[0], n_frames)
        alone = live or n_frames == 1
        yield from in_batches(chain(first, waiting), self._start, self.backend, alone)

    def _open(self, device: str) -> None:
        model = with_total(self.model) if self._total else self.model
        self._engine = _Engine(model, device, self._threads)

    def _settle(self, first: Record, n_frames: int) -> None:
        self._settled = True
        pixels = first.pixels.shape[0] * first.pixels.shape[1]
        saved = seconds_saved_by_gpu(self.model, pixels, n_frames, self._threads)
        if (device := choose_device("auto", saved, first.warn, self._checks)) != "cpu":
            self._open(device)

    def _checks(self) -> list["Check"]:
        from cascade.backends.trial import SCANNING

        return [SCANNING[self.model.feature]]

    def _start(self, batch: list[AnyRecord]) -> Iterator[AnyRecord]:
        """Starts the scan at once. Iterating over the result waits for it."""
        engine = self._engine
        pyramids = [self._pyramid(record.pixels, record.scales, len(batch)) for record in batch]
        tiles, starts = joined_tiles(pyramids)

        def launch() -> Callable[[], Hits | None]:
            images = [engine.backend.upload(record.pixels) for record in batch]
            scanner, take = engine.scanner(), batch[0].take
            wait = scanner.start_scan(images, tiles, True, MAX_HITS)
            if take is None or len(batch) > 1:
                return wait
            return lambda: wait() or _take_by_tile(scanner, images[0], pyramids[0], take)

        def results(wait: Callable[[], Hits | None] | None) -> Iterator[AnyRecord]:
            hits = None
            try:
                hits = wait() if wait else None
            except DeviceError as error:
                self._leave(engine, error, batch[0])
            if hits is not None:
                _share_out(hits, batch, pyramids, starts)
                yield from batch
            elif len(batch) > 1 or engine is not self._engine:
                for record in batch:
                    yield from self._start([record])
            else:
                batch[0].error = TooManyHitsError(
                    f"the model fires on more than {MAX_HITS:,} windows of this image, which is "
                    "the limit. Train more stages, or raise the minimum size."
                )
                yield batch[0]

        try:
            return results(launch())
        except DeviceError as error:
            self._leave(engine, error, batch[0])
            return results(None)

    def _leave(self, failed: _Engine, error: DeviceError, record: Record) -> None:
        """Moves to the CPU, unless the caller asked for this very GPU."""
        if self._asked_device != "auto":
            raise error
        if self._engine is failed:
            self._open("cpu")
            record.warn(falling_back(error))

    def _pyramid(self, frame: Pixels, scales: Scales, n_frames: int) -> Pyramid:
        window, size = (self.model.width, self.model.height), (frame.shape[1], frame.shape[0])
        threads = thread_count(self._threads) // n_frames if self.device == "cpu" else 1
        factor, least, most = scales
        return pyramid(window, size, float(factor), tuple(least), tuple(most), max(threads, 1))


def joined_tiles(pyramids: list[Pyramid]) -> tuple[Tiles, NDArray[np.int64]]:
    """The tiles of a batch of images, and where each image's start. A last entry ends them."""
    starts = np.cumsum([0] + [len(levels.tiles) for levels in pyramids])
    tiles = Tiles.joined([levels.tiles for levels in pyramids])
    tiles.image[:] = np.repeat(np.arange(len(pyramids)), np.diff(starts))
    return tiles, starts


def _take_by_tile(
    scanner: Scanner, image: Image, levels: Pyramid, take: Callable[[ScoredBoxes], None]
) -> Hits:
    """Hands over the hits of an image that has too many to hold at once, and returns none."""
    for number, n_windows in enumerate(levels.tiles.window_counts().tolist()):
        hits = scanner.start_scan([image], levels.tiles[number : number + 1], True, n_windows)()
        assert hits is not None
        take(ScoredBoxes(levels.boxes(hits.tile + number, hits.position), hits.scores))
    return Hits(np.empty(0, np.int32), np.empty((0, 2), np.int32), np.empty(0))


def _share_out(
    hits: Hits, batch: Iterable[Record], pyramids: list[Pyramid], first_tiles: NDArray[np.int64]
) -> None:
    """Gives each record of a batch its own hits."""
    spans = pairwise(np.searchsorted(hits.tile, first_tiles).tolist())
    for record, levels, tile, (first, end) in zip(
        batch, pyramids, first_tiles, spans, strict=False
    ):
        boxes = levels.boxes(hits.tile[first:end] - tile, hits.position[first:end])
        if record.take:
            record.take(ScoredBoxes(boxes, hits.scores[first:end]))
            continue
        record.hits = ScoredBoxes(boxes, hits.scores[first:end])
        if end - first > max(10_000, levels.windows / 2):
            record.warnings.append(
                "the model fires on most windows, so its boxes mean little. Train more stages."
            )
