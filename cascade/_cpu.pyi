"""The CPU kernels. Arrays are contiguous; records are laid out as in ext/core/model.hpp."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Bytes = NDArray[np.uint8]
_Ints = NDArray[np.int32]
_Floats = NDArray[np.float32]
_Scores = NDArray[np.float64]

NARROW_CELL_AREA: int

def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str, /) -> None: ...
def footprint(tables: NDArray[np.uint8], width: int, height: int, /) -> tuple[int, int]:
    """The workspace of an exported header, and its proposer's cells. See export/footprint.py."""

def parallel_seconds() -> float:
    """The processor time that calling threads have spent on work that threads can share."""

def kept_sum_words(haar: bool, /) -> int: ...

class Model:
    def __init__(
        self,
        width: int,
        height: int,
        haar: bool,
        tilted: bool,
        stages: _Ints,
        trees: _Ints,
        nodes: _Ints,
        leaves: _Floats,
        /,
    ) -> None: ...

class Scanner:
    def __init__(self, model: Model, /) -> None: ...
    def scan(
        self, images: Sequence[_Bytes], tiles: _Ints, skip: bool, max_hits: int, threads: int, /
    ) -> tuple[_Ints, _Ints, _Scores] | None: ...

class Block:
    def screening(self) -> tuple[list[float], int]:
        """How far each class's kept sums may be off, and how many samples they last took in."""

class Booster:
    def __init__(
        self,
        patches: _Bytes,
        counts: tuple[int, int, int],
        scores: _Scores,
        haar: bool,
        tilted: bool,
        rules: tuple[Any, ...],
        allocate: Callable[[int], _Bytes],
        threads: int,
        /,
    ) -> None: ...
    def fill(self, features: NDArray[np.int16], codes: _Bytes, sums: _Ints | None, /) -> Block: ...
    def add_tree(
        self, candidates: Callable[[], object], rank: int, /
    ) -> tuple[Any, ...] | None: ...
    def scores(self) -> _Scores: ...
    def weights(self) -> NDArray[np.uint32]:
        """Those of the last round, with 0 for the trimmed samples."""

def shrink(pixels: _Bytes, result: _Bytes, /) -> None:
    """As cv2's INTER_AREA on x86-64, for a ratio that is not whole. Both are [y, x, channel]."""

def cut_patches(
    images: Sequence[_Bytes], tiles: _Ints, patches: _Bytes, threads: int, /
) -> None: ...
def classify(model: Model, patches: _Bytes, threads: int, /) -> tuple[_Ints, _Scores]: ...
def warp(pixels: _Bytes, warps: NDArray[np.int64], patches: _Bytes, threads: int, /) -> None: ...
def gather(patches: _Bytes, chosen: NDArray[np.int64], out: _Bytes, threads: int, /) -> None: ...
def digests(patches: _Bytes, threads: int, /) -> NDArray[np.uint64]: ...
def mix(
    patches: _Bytes, others: _Bytes, chosen: NDArray[np.int64], shares: _Bytes, threads: int, /
) -> None: ...
def nms(
    dets: NDArray[np.float32] | NDArray[np.float64], iou_thr: float, offset: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
def group(
    rects: NDArray[np.int32], scores: NDArray[np.float64], min_neighbors: list[int], eps: float
) -> list[tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]]: ...

TRACK_WORDS: int
TRACK_RANGE: int
MOST_LINES: int

def follow(
    tracks: NDArray[np.int32],
    boxes: NDArray[np.int32],
    scores: NDArray[np.float64],
    labels: NDArray[np.int32],
    lines: Sequence[Sequence[int]],
    frame_rate: float,
    threshold: float,
    patience: float,
    size: tuple[int, int],
    n_ids: int,
    started: bool,
) -> NDArray[np.int32]:
    """The tracks after one more frame. Each row is a `cascade_track` of core/track_types.h."""

# A layer's kernel, stride, weights, biases and scales. core/networks says what each number does.
_Layers = Sequence[tuple[int, int, bytes, Sequence[int], Sequence[int]]]
_Candidates = NDArray[np.int32]  # each row is a cascade_candidate

class Proposer:
    def __init__(self, layers: _Layers, channels: int, least_odds: int, /) -> None: ...
    def propose(
        self, pixels: NDArray[np.uint8], least: int, largest: int, threads: int, /
    ) -> _Candidates: ...

class HitGrid:
    def __init__(
        self, width: int, height: int, window_width: int, window_height: int, border: int, /
    ) -> None: ...
    def offer(self, boxes: NDArray[np.int32], totals: NDArray[np.float64], /) -> None: ...
    def candidates(self) -> _Candidates: ...

class Refiner:
    def __init__(
        self,
        layers: _Layers,
        side: int,
        channels: int,
        context: int,
        taps: int,
        looks: int,
        overlap: int,
        support: int,
        n_classes: int,
    ) -> None: ...
    def refine(
        self, pixels: NDArray[np.uint8], candidates: _Candidates, threads: int, /
    ) -> _Candidates: ...

def thin(candidates: _Candidates, /) -> _Candidates:
    """Those that a refiner would look at."""

class Trainer:
    """Changes the arrays of its layers in place: see training/networks/weights.py."""

    def __init__(
        self,
        layers: Sequence[tuple[int, int, NDArray[np.float32], NDArray[np.float32]]],
        side: int,
        channels: int,
        dense: bool,
        batch: int,
        /,
    ) -> None: ...
    def show(
        self,
        sheets: Sequence[
            tuple[Sequence[NDArray[np.uint8]], NDArray[np.float32], NDArray[np.int32], float, float]
        ],
        candidates: NDArray[np.float32],
        recipe: NDArray[np.float32],
        poses: Sequence[int],
        keeping_class: Sequence[int],
        /,
    ) -> None:
        """Sets what examples are drawn from. A candidate is a sheet's number and four edges."""

    def learn(self, rates: NDArray[np.float32], seed: int, threads: int, /) -> None:
        """A step for each row of Muon's and Adam's rate. The seed counts up with the steps."""

    def gradients(
        self, patches: NDArray[np.uint8], outputs: NDArray[np.float32], threads: int, /
    ) -> list[NDArray[np.float32]]:
        """One pass alone. `outputs` brings their own gradients, and is filled with their values.

        Each layer's result has a row for each input of its filters, then the gains and the biases.
        """
