"""The CUDA kernels. backends/protocol.py states what they do; records are as in `_cpu`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Bytes = NDArray[np.uint8]
_Ints = NDArray[np.int32]
_Indices = NDArray[np.int64]
_Scores = NDArray[np.float64]
_Size = tuple[int, int]
_Capsule = object  # of DLPack, with memory on the stream's device

BUILT_WITH: str

def raise_failures_as(explain: Callable[[str, bool], Exception], /) -> None:
    """`explain` gets CUDA's message, and whether the memory is full."""

def devices() -> list[str]: ...

class Pixels:
    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...

class Stream:
    """Its methods queue their work. Only those that return a result to the host wait."""

    def __init__(self, device: int, lent_handle: int | None, /) -> None: ...
    @property
    def handle(self) -> int: ...
    def free_memory(self) -> int: ...
    def upload(self, pixels: _Bytes, /) -> Pixels: ...
    def borrow(self, image: _Capsule, /) -> Pixels:
        """A grey, BGR or BGRA image as a frame: contiguous, and [y, x] or [y, x, 3]."""
    def upload_frame(self, image: _Bytes, /) -> Pixels:
        """The same for an image on the host."""
    def copy_to_host(self, image: _Capsule, /) -> _Bytes:
        """As [y, x, channel]. It runs no kernel."""
    def enlarged(self, frame: Pixels, size: _Size, /) -> Pixels: ...
    def one_channel(self, frame: Pixels, mix: Sequence[int] | None, border: int, /) -> Pixels:
        """In a model's `Channel` or in grey, with the edge repeated for `border` pixels."""
    def download(self, pixels: Pixels, /) -> _Bytes:
        """The result has one axis."""
    def oriented(self, image: Pixels, orientation: int, /) -> Pixels: ...
    def cut(self, images: Sequence[Pixels], tiles: _Ints, window: _Size, /) -> Pixels: ...
    def warp(self, crops: Pixels, warps: _Indices, size: _Size, /) -> Pixels: ...
    def mix(self, patches: Pixels, others: tuple[Pixels, _Indices], shares: _Bytes, /) -> None: ...
    def gather(self, selections: Sequence[tuple[Pixels, _Indices]], /) -> Pixels: ...
    def digests(self, patches: Pixels, /) -> NDArray[np.uint64]: ...
    def nms(
        self, dets: NDArray[Any], classes: _Indices | None, iou_thr: float, offset: int, /
    ) -> _Indices: ...
    def nms_in_place(
        self,
        dets: _Capsule,
        classes: _Capsule | None,
        iou_thr: float,
        offset: int,
        kept: _Capsule,
        /,
    ) -> int:
        """The number of indices that it wrote to `kept`."""

class Scanning:
    def wait(self) -> tuple[_Ints, _Ints, _Scores] | None: ...

class Scanner:
    def __init__(
        self,
        stream: Stream,
        width: int,
        height: int,
        haar: bool,
        tilted: bool,
        stages: _Ints,
        trees: _Ints,
        nodes: _Ints,
        leaves: NDArray[np.float32],
        batch_points: int,
        /,
    ) -> None: ...
    def start(
        self, images: Sequence[Pixels], tiles: _Ints, skip: bool, max_hits: int, /
    ) -> Scanning: ...
    def classify(self, patches: Pixels, /) -> tuple[_Ints, _Scores]: ...

class Candidates:
    """Of a batch of frames."""

    def __init__(self, stream: Stream, by_frame: Sequence[_Ints], /) -> None: ...

class Proposer:
    def __init__(
        self, stream: Stream, layers: Sequence[tuple[Any, ...]], channels: int, least_odds: int, /
    ) -> None: ...
    def propose(self, frames: Sequence[Pixels], sizes: Sequence[_Size], /) -> Candidates:
        """Each frame has its own least and largest size of an object."""

class Refiner:
    def __init__(
        self, stream: Stream, layers: Sequence[tuple[Any, ...]], **settings: int
    ) -> None: ...
    def refine(self, frames: Sequence[Pixels], candidates: Candidates, /) -> list[_Ints]: ...

class Block: ...

class Booster:
    def __init__(
        self,
        stream: Stream,
        patches: Pixels,
        counts: tuple[int, int, int],
        scores: _Scores,
        haar: bool,
        tilted: bool,
        rules: tuple[Any, ...],
        /,
    ) -> None: ...
    def fill(self, features: NDArray[np.int16], /) -> Block: ...
    def add_tree(
        self, candidates: Callable[[], object], rank: int, /
    ) -> tuple[Any, ...] | None: ...
    def scores(self) -> _Scores: ...
