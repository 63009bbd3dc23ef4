"""What a device must do. Every implementation gives the same results, bit for bit.

Arrays in these signatures live on the host. `Image` and `Block` are the backend's own.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cascade.model.features import FeatureRows, FeatureSpace
from cascade.model.value import Cascade, Node

Image = Any
Block = Any
Pixels = NDArray[np.uint8]
# [tile, 8]: image, level width, level height, x, y, columns, rows, step (ext/core/model.hpp)
Tiles = NDArray[np.int32]

BOOSTS = ("discrete", "real", "logit", "gentle")  # numbered as in ext/core/weights.hpp
SPILL_SLOT = -1  # for blocks of the value cache that are searched only once

# The bits of an image's orientation, applied in this order.
MIRRORED, UPSIDE_DOWN, TRANSPOSED, NEGATED = 1, 2, 4, 8


class Hits(NamedTuple):
    """Windows that passed every stage, ordered by tile, then y, then x."""

    places: NDArray[np.int32]  # [hit, 3]: tile, and x and y in its level
    scores: NDArray[np.float64]  # the last stage's sum


class Voting(NamedTuple):
    """A hit's vote is int((base + slope * clip(sum - floor, 0, cap)) * VOTE_UNIT), in float64."""

    floor: float
    cap: float
    base: float
    slope: float


class Merging(NamedTuple):
    """How hits become boxes with scores.

    A hit at (x, y) of tile t is the box with the corner rint(float32(x or y) * scales[t]) and the
    size sizes[t]. Greedy NMS at `iou`, on float64 corners, ranks the hits by their sum. A kept box
    gets its own vote and those of the hits that it suppressed.
    """

    scales: NDArray[np.float32]
    sizes: NDArray[np.int32]
    iou: float
    voting: Voting


VOTE_UNIT = 1024


class Scanner(Protocol):
    """One model, ready to run. Threads may share it. Past `max_hits`, the result is None."""

    def scan(self, images: Sequence[Image], tiles: Tiles, skip: bool, max_hits: int) -> Hits | None:
        """With `skip`, as in cv2, a window that stage 0 rejects hides the next of its tile's row.

        A model without stages passes every window, with a score of 0, but for Haar's flat ones.
        """

    def merged(
        self, image: Image, tiles: Tiles, merging: Merging, max_hits: int
    ) -> tuple[NDArray[np.int32], NDArray[np.int64], int] | None:
        """Scan with `skip`. Gives NMS's boxes (x, y, w, h), their votes, and the hit count."""


class Split(NamedTuple):
    gain: float
    row: int  # in the block
    threshold: float  # Haar: float32(least + float32(bins on the left / scale))
    subset: int  # LBP


class Side(NamedTuple):
    """Sums over the fitted samples in one place. The first four leave out the trimmed ones."""

    samples: int
    positive_weight: int
    negative_weight: int
    pull: int  # that of the positives minus that of the negatives
    whole_positive_weight: int
    whole_negative_weight: int


class Counts(NamedTuple):
    """A number for each kind of sample, in the order in which they are stored."""

    positives: int
    negatives: int
    held_out: int  # positives that only follow along


class Samples(Protocol):
    """The samples of one stage. Each has a score, and a place in the tree that is being grown."""

    def fill(self, features: FeatureRows, slot: int) -> Block:
        """The value cache of these features. It may take the memory of that slot's last block."""

    def weigh(self, boost: str, balance: bool, trim: float) -> None:
        """Weigh the fitted samples by their scores, and put every sample in place 0.

        Of the weights in ascending order, the fewest whose sum reaches ceil((1 - trim) * total) are
        passed over; the next (at most the last) is the least that is not trimmed.
        """

    def search(
        self, block: Block, rows: NDArray[np.int32], place: int, smoothing: float, to_beat: float
    ) -> Split | None:
        """The best split of the untrimmed samples in `place`, if its gain is above `to_beat`."""

    def divide(self, place: int, node: Node, left: int, right: int) -> tuple[Side, Side]:
        """Move all samples of `place` to the places `left` and `right`, as the detector would."""

    def add(self, leaves: Sequence[float]) -> None:
        """Add `leaves[place]` to every sample's score."""

    def ranked_score(self, rank: int, held_out: bool) -> float:
        """The score with `rank` others below it, among the fitted or the held-out positives."""

    def count_from(self, least_score: float) -> Counts:
        """How many samples have at least this score."""


class Backend(Protocol):
    name: str  # "cpu" or "cuda:N"
    description: str  # for people

    def free_memory(self) -> int | None:
        """What the device can still hold, if it has a memory of its own."""

    def upload(self, pixels: Pixels) -> Image: ...

    def image_source(
        self, read: Callable[[int], Pixels], n_bytes: int
    ) -> Callable[[int, int], Image]:
        """Gives image i in an orientation, to any thread. A device keeps up to `n_bytes`."""

    def scanner(self, model: Cascade) -> Scanner: ...

    def cut(self, images: Sequence[Image], tiles: Tiles, window: tuple[int, int]) -> Pixels:
        """[tile, y, x]: the first window of each tile."""

    def samples(
        self, patches: Pixels, counts: Counts, scores: NDArray[np.float64], space: FeatureSpace
    ) -> Samples:
        """They may take the memory of the samples before them."""
