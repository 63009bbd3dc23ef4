"""The backend protocol on a CUDA device."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cascade.backends.cuda import device as cuda_device
from cascade.backends.cuda.booster import CudaBooster
from cascade.backends.cuda.device import Gpu
from cascade.backends.flat import flatten
from cascade.backends.protocol import (
    BoostRules,
    Classified,
    Counts,
    Hits,
    Image,
    Patches,
    Pixels,
    Selection,
)
from cascade.backends.tiles import Tiles
from cascade.model.features import FeatureSpace
from cascade.model.value import Cascade
from cascade.units import Size

if TYPE_CHECKING:
    from cascade._cuda import Scanner, Stream

# A 1080p pyramid is one batch. A point takes 4 to 12 bytes, and a window 24.
BATCH_POINTS = 1 << 24


class CudaScanner:
    def __init__(self, gpu: Gpu, model: Cascade) -> None:
        self._native: Scanner = gpu.kernels.Scanner(gpu.stream, *flatten(model), BATCH_POINTS)

    def start_scan(
        self, images: Sequence[Image], tiles: Tiles, skip: bool, max_hits: int
    ) -> Callable[[], Hits | None]:
        scanning = self._native.start(images, tiles.records, skip, max_hits)
        return lambda: None if (found := scanning.wait()) is None else Hits(*found)

    def classify(self, patches: Patches) -> Classified:
        return Classified(*self._native.classify(patches))


class ResidentImages:
    """Keeps the first images that fit. Passes go round all of them, so evicting would not help."""

    def __init__(self, gpu: Gpu, read: Callable[[int], Pixels], n_bytes: int) -> None:
        self._stream, self._read, self._room = gpu.stream, read, n_bytes
        self._kept: dict[int, Image] = {}
        self._lock = threading.Lock()

    def __call__(self, index: int, orientation: int) -> Image:
        image = self._kept.get(index)
        if image is None:
            image = self._stream.upload(np.ascontiguousarray(self._read(index)))
            with self._lock:
                if index not in self._kept and math.prod(image.shape) <= self._room:
                    self._kept[index] = image
                    self._room -= math.prod(image.shape)
        return self._stream.oriented(image, orientation) if orientation else image


class CudaBackend:
    """Each has a stream and a pool of memory of its own, which end with it."""

    batch_windows = 1 << 26
    batch_pixels = 1 << 22  # two 1080p frames, or thirteen of 640x480
    batches_ahead = 1

    def __init__(self, device: str) -> None:
        self._gpu = cuda_device.open_gpu(device)._replace(stream=cuda_device.new_stream(device))
        self._stream = self._gpu.stream
        self.name, self.description = self._gpu.name, self._gpu.description

    @property
    def stream(self) -> "Stream":
        return self._stream

    def free_memory(self) -> int:
        return self._stream.free_memory()

    def upload(self, pixels: Pixels | Image) -> Image:
        """A borrowed tensor is there already."""
        if not isinstance(pixels, np.ndarray):
            return pixels
        return self._stream.upload(np.ascontiguousarray(pixels))

    def download(self, pixels: Image | Patches) -> Pixels:
        return self._stream.download(pixels).reshape(pixels.shape)

    def image_source(self, read: Callable[[int], Pixels], n_bytes: int) -> ResidentImages:
        return ResidentImages(self._gpu, read, min(n_bytes, self.free_memory() // 4))

    def scanner(self, model: Cascade) -> CudaScanner:
        return CudaScanner(self._gpu, model)

    def cut(self, images: Sequence[Image], tiles: Tiles, window: Size) -> Patches:
        return self._stream.cut(images, tiles.records, window)

    def warp(self, pixels: Image, warps: NDArray[np.int64], size: Size) -> Patches:
        return self._stream.warp(pixels, warps, size)

    def mix(self, patches: Patches, others: Selection, shares: Pixels) -> None:
        self._stream.mix(patches, others, shares)

    def gather(self, selections: Sequence[Selection]) -> Patches:
        return self._stream.gather(selections)

    def digests(self, patches: Patches) -> NDArray[np.uint64]:
        return self._stream.digests(patches)

    def booster(
        self,
        patches: Patches,
        counts: Counts,
        scores: NDArray[np.float64],
        space: FeatureSpace,
        rules: BoostRules,
    ) -> CudaBooster:
        return CudaBooster(self._gpu, patches, counts, scores, space, rules)
