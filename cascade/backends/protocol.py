"""What a device must do. Every implementation gives the same results, bit for bit.

NumPy arrays in these signatures live on the host. `Image`, `Patches` and `Block` are handles to the
device's memory, which only the backend that made them can read.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cascade.backends.tiles import Tiles
from cascade.errors import CascadeError
from cascade.model.features import FeatureRows, FeatureSpace
from cascade.model.value import Cascade, Tree
from cascade.units import Size

Image = Any  # it has a `shape`: height, width
Patches = Any  # images of the window's size; len() counts them
Block = Any  # rows of the value cache
Pixels = NDArray[np.uint8]
Selection = tuple[Patches, NDArray[np.int64]]  # some of the patches, by index

BOOSTS = ("discrete", "real", "logit", "gentle")  # numbered as in ext/core/weights.hpp
SPILL_SLOT = -1  # for blocks of the value cache that are searched only once
FLAT = -1  # `stages_passed` of a patch with so little contrast that cv2 drops it, for Haar

# The bits of an image's orientation, applied in this order.
MIRRORED, UPSIDE_DOWN, TRANSPOSED, NEGATED = 1, 2, 4, 8


class DeviceError(CascadeError):
    """The GPU failed or is full. The CPU could still do the work."""

    def __init__(self, cause: str, remedy: str = "Use --device cpu.") -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}"


class Hits(NamedTuple):
    """Windows that passed every stage, ordered by tile, then y, then x."""

    tile: NDArray[np.int32]
    position: NDArray[np.int32]  # [hit, 2]: x and y in the tile's level
    scores: NDArray[np.float64]  # the last stage's sum


class Classified(NamedTuple):
    """What a model makes of each patch."""

    stages_passed: NDArray[np.int32]
    sums: NDArray[np.float64]  # of the last stage that it entered


class Scanner(Protocol):
    """One model, ready to run. Threads may share it."""

    def start_scan(
        self, images: Sequence[Image], tiles: Tiles, skip: bool, max_hits: int
    ) -> Callable[[], Hits | None]:
        """Gives a function that waits for the hits. Its result is None past `max_hits`.

        With `skip`, as in cv2, a window that stage 0 rejects hides the next of its tile's row.
        A model without stages passes every window, with a score of 0, but for Haar's flat ones.
        """

    def classify(self, patches: Patches) -> Classified: ...


class Counts(NamedTuple):
    """A number for each kind of sample, in the order in which they are stored."""

    positives: int
    negatives: int
    held_out: int  # positives that are scored, but that no tree is fitted to


class BoostRules(NamedTuple):
    """ext/core/weights.hpp and tree.hpp hold the arithmetic that these choose."""

    boost: str
    balance: bool  # whether both classes get the same weight
    trim: float  # the share of the weight that a tree is fitted to; the lightest samples go
    shrinkage: float
    smoothing: float
    max_depth: int


class Round(NamedTuple):
    tree: Tree
    gain: float  # of its root, out of a total weight of 2^30
    threshold: float
    passing: Counts  # the samples that a stage with this threshold would let through


# It is called once per node, and gives blocks with ascending rows. Of equals the first wins.
Candidates = Callable[[], Iterable[tuple[Block, NDArray[np.int32]]]]


class Booster(Protocol):
    """The samples of one stage, each with its score so far."""

    def fill(self, features: FeatureRows, slot: int) -> Block:
        """The value cache of these features. It may take the memory of that slot's last block."""

    def add_tree(self, candidates: Candidates, rank: int) -> Round | None:
        """One round: weigh the samples by their scores, fit a tree, and add it to the scores.

        The threshold is the score that has `rank` others below it, among the held-out positives,
        or the fitted ones if none is held out. The result is None if nothing splits the samples.
        """

    def scores(self) -> NDArray[np.float64]: ...


class Backend(Protocol):
    name: str  # "cpu" or "cuda:N"
    description: str  # for people
    batch_windows: int  # how many windows are worth scanning before their hits are looked at
    batch_pixels: int  # how many pixels of small frames are worth scanning together
    batches_ahead: int  # how many scans can run while the host prepares the next

    def free_memory(self) -> int | None:
        """What the device can still hold, if it has a memory of its own."""

    def upload(self, pixels: Pixels) -> Image | Patches: ...

    def download(self, pixels: Image | Patches) -> Pixels: ...

    def image_source(
        self, read: Callable[[int], Pixels], n_bytes: int
    ) -> Callable[[int, int], Image]:
        """Wraps `read` as source(index, orientation), which any thread may call.

        A device with a memory of its own keeps up to `n_bytes` of the images there.
        """

    def scanner(self, model: Cascade) -> Scanner: ...

    def cut(self, images: Sequence[Image], tiles: Tiles, window: Size) -> Patches:
        """The first window of each tile."""

    def warp(self, pixels: Image, warps: NDArray[np.int64], size: Size) -> Patches:
        """A patch per record of `Warp` in ext/core/patches.hpp, from images packed in `pixels`."""

    def mix(self, patches: Patches, others: Selection, shares: Pixels) -> None:
        """Blend into each patch its share, out of 256, of the other that is selected for it."""

    def gather(self, selections: Sequence[Selection]) -> Patches:
        """The selected patches, one selection after the other. There is at least one."""

    def digests(self, patches: Patches) -> NDArray[np.uint64]:
        """A hash per patch, for telling equal ones."""

    def booster(
        self,
        patches: Patches,
        counts: Counts,
        scores: NDArray[np.float64],
        space: FeatureSpace,
        rules: BoostRules,
    ) -> Booster:
        """It may take the memory of the booster before it."""


def whole(patches: Patches) -> Selection:
    return patches, np.arange(len(patches))
