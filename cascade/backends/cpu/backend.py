"""The backend protocol on all cores, with the best instruction set that the processor has."""

import os
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade import _cpu
from cascade.backends import protocol
from cascade.backends.cpu.booster import CpuBooster, Slots
from cascade.backends.flat import flatten
from cascade.backends.protocol import BoostRules, Classified, Counts, Hits, Pixels, Selection
from cascade.backends.tiles import Tiles
from cascade.errors import OptionError
from cascade.model.features import FeatureSpace
from cascade.model.value import Cascade
from cascade.threads import thread_count
from cascade.units import Size, count

_USABLE_SETS = _cpu.instruction_sets()


def select_instruction_set() -> str:
    """Makes the kernels use the best set, or the one that CASCADE_ISA names, and returns it."""
    name = os.environ.get("CASCADE_ISA") or _USABLE_SETS[-1]
    if name not in _USABLE_SETS:
        raise OptionError(
            f"CASCADE_ISA is {name!r}, but this machine runs only {', '.join(_USABLE_SETS)}"
        )
    _cpu.use_instruction_set(name)
    return name


def oriented(pixels: Pixels, orientation: int) -> Pixels:
    flip = {1: 1, 2: 0, 3: -1}.get(orientation & (protocol.MIRRORED | protocol.UPSIDE_DOWN))
    image: cv2.typing.MatLike = pixels if flip is None else cv2.flip(pixels, flip)
    if orientation & protocol.TRANSPOSED:
        image = cv2.transpose(image)
    if orientation & protocol.NEGATED:
        image = cv2.bitwise_not(image)
    return np.ascontiguousarray(image, np.uint8)


class CpuScanner:
    def __init__(self, model: Cascade, threads: int | None) -> None:
        self._model = _cpu.Model(*flatten(model))
        self._native = _cpu.Scanner(self._model)
        self._threads = threads

    def start_scan(
        self, images: Sequence[Pixels], tiles: Tiles, skip: bool, max_hits: int
    ) -> Callable[[], Hits | None]:
        threads = thread_count(self._threads)
        found = self._native.scan(images, tiles.records, skip, max_hits, threads)
        return lambda: None if found is None else Hits(*found)

    def classify(self, patches: Pixels) -> Classified:
        return Classified(*_cpu.classify(self._model, patches, thread_count(self._threads)))


class CpuBackend:
    name = "cpu"
    batch_windows = 1 << 23  # a tenth of a second for a core
    batch_pixels = 1 << 17  # a camera's 320x240 frames still go one by one, without delay
    batches_ahead = 0

    def __init__(self, threads: int | None = None) -> None:
        self._asked_threads = threads  # None follows set_num_threads
        self._slots = Slots()
        self.description = f"cpu ({select_instruction_set()}, {count(self._threads, 'thread')})"

    @property
    def _threads(self) -> int:
        return thread_count(self._asked_threads)

    def free_memory(self) -> int | None:
        return None

    def upload(self, pixels: Pixels) -> Pixels:
        return np.ascontiguousarray(pixels)

    def download(self, pixels: Pixels) -> Pixels:
        return pixels

    def image_source(
        self, read: Callable[[int], Pixels], n_bytes: int
    ) -> Callable[[int, int], Pixels]:
        return lambda index, orientation: oriented(read(index), orientation)

    def scanner(self, model: Cascade) -> CpuScanner:
        return CpuScanner(model, self._asked_threads)

    def cut(self, images: Sequence[Pixels], tiles: Tiles, window: Size) -> Pixels:
        patches = np.empty((len(tiles), window[1], window[0]), np.uint8)
        _cpu.cut_patches(images, tiles.records, patches, self._threads)
        return patches

    def warp(self, pixels: Pixels, warps: NDArray[np.int64], size: Size) -> Pixels:
        patches = np.empty((len(warps), size[1], size[0]), np.uint8)
        _cpu.warp(pixels, warps, patches, self._threads)
        return patches

    def mix(self, patches: Pixels, others: Selection, shares: Pixels) -> None:
        _cpu.mix(patches, *others, shares, self._threads)

    def gather(self, selections: Sequence[Selection]) -> Pixels:
        ends = np.cumsum([len(chosen) for _, chosen in selections])
        gathered = np.empty((ends[-1], *selections[0][0].shape[1:]), np.uint8)
        for (patches, chosen), end in zip(selections, ends, strict=True):
            _cpu.gather(patches, chosen, gathered[end - len(chosen) : end], self._threads)
        return gathered

    def digests(self, patches: Pixels) -> NDArray[np.uint64]:
        return _cpu.digests(patches, self._threads)

    def booster(
        self,
        patches: Pixels,
        counts: Counts,
        scores: NDArray[np.float64],
        space: FeatureSpace,
        rules: BoostRules,
    ) -> CpuBooster:
        return CpuBooster(patches, counts, scores, space, rules, self._slots, self._threads)
