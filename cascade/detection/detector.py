"""Finds objects: a scan, then a merge of its hits."""

import dataclasses
import itertools
import math
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Integral, Real
from typing import Any, Generic, Literal, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade.backends.tensors import borrowed, downloaded, gpu_of
from cascade.detection.channel import has_colour, scanned_pixels
from cascade.detection.detections import Detections
from cascade.detection.grouping import group_hits
from cascade.detection.networks import HitCollector, ProposerRun, RefinerRun, proposing
from cascade.detection.parts import are_parts
from cascade.detection.scan import ASSUMED_FRAMES, Record, Scales, Scan, ScoredBoxes, clip
from cascade.detection.sizes import Sizes
from cascade.detection.votes import DEFAULT_NMS_IOU, DEFAULT_THRESHOLD, merge_by_votes, voting_for
from cascade.errors import CascadeError, OptionError, check_type, wrong_type
from cascade.files import PathLike
from cascade.media.images import MAX_PIXELS, Decoded, Image, decoded
from cascade.model.load import BUNDLED, load
from cascade.model.networks import SHARE_ONE
from cascade.model.validate import validate
from cascade.model.value import Cascade
from cascade.units import Size, format_size, parse_size

Merge = Literal["nms", "group", "none"]
MOST_ENLARGEMENT = 8


Item = TypeVar("Item")


@dataclasses.dataclass
class Outcome(Record, Generic[Item]):
    """One image on its way through a detector. It ends with `found`, or with an `error`."""

    item: Item  # whatever the caller gave for this image
    size: Size = (0, 0)
    seen: NDArray[np.uint8] | None = None  # by the networks
    collector: HitCollector | None = None  # if the stumps propose
    found: Detections = dataclasses.field(init=False)


class Detector:
    """Runs a cascade, by default the bundled face model. Threads may share one, and it pickles.

    `merge` says what becomes of the scan's hits:

    - "nms" keeps the strongest of those that overlap by more than `nms_iou`, and scores it by all
      of them. Boxes under `threshold` are cut; the default is the one that the model records.
      So are weak boxes on parts of a far better one, unless `keep_parts`.
    - "group" is cv2's grouping with `min_neighbors`; the score is the number of hits.
    - "none" gives every hit in cv2's order, with the sum of its last stage.

    With "nms", a model's networks take over from the scan, unless `refine` is false. Scores are
    then confidences from 0 to 1, and `nms_iou` defaults to the refiner's own in the place of 0.2.

    `min_size` and `max_size` default to the range that the model records, which widens for frames
    of another size than its scenes. `sizes` holds those in use for such scenes, with 0 for no
    limit. `enlarge` scales images up, for objects smaller than the window.
    `options` holds the arguments as they were given, but for the model and the threshold.
    """

    def __init__(
        self,
        model_or_path: Cascade | PathLike | bytes = BUNDLED,
        device: str = "auto",
        threads: int | None = None,
        *,
        merge: Merge = "nms",
        scale_factor: float = 1.1,
        threshold: float | None = None,
        nms_iou: float | None = None,
        min_neighbors: int = 3,
        min_size: Size | None = None,
        max_size: Size | None = None,
        keep_parts: bool = False,
        enlarge: float = 1,
        refine: bool = True,
    ) -> None:
        check_type("scale_factor", scale_factor, Real, "a number")
        check_type("enlarge", enlarge, Real, "a number")
        check_type("threshold", threshold, Real | None, "a number")
        check_type("nms_iou", nms_iou, Real | None, "a number")
        check_type("min_neighbors", min_neighbors, Integral, "a whole number")
        for holds, rule, value in (
            (merge in ("nms", "group", "none"), "merge must be nms, group or none", merge),
            (scale_factor > 1, "the scale factor must be above 1", scale_factor),
            (0 <= (nms_iou or 0) <= 1, "the NMS IoU must be from 0 to 1", nms_iou),
            (min_neighbors >= 0, "the minimum of neighbours must be 0 or more", min_neighbors),
            (1 <= enlarge <= MOST_ENLARGEMENT, "enlarge must be from 1 to 8", enlarge),
            (not math.isnan(threshold or 0), "the threshold must be a number", threshold),
        ):
            if not holds:
                raise OptionError(f"{rule}, not {value!r}")
        self.options: dict[str, Any] = {
            "device": device,
            "threads": threads,
            "merge": merge,
            "scale_factor": scale_factor,
            "nms_iou": nms_iou,
            "min_neighbors": min_neighbors,
            "min_size": min_size,
            "max_size": max_size,
            "keep_parts": keep_parts,
            "enlarge": enlarge,
            "refine": refine,
        }
        self.model = model_or_path if isinstance(model_or_path, Cascade) else load(model_or_path)
        validate(self.model)
        refiner = self.model.refiner if refine and merge == "nms" else None
        if threshold is None and merge == "nms":
            threshold = refiner.threshold if refiner else self.model.threshold
            threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        self.threshold = -math.inf if threshold is None else threshold
        if refiner and nms_iou is not None:
            refiner = dataclasses.replace(refiner, overlap=round(nms_iou * SHARE_ONE))
        proposer = self.model.proposer if refiner else None
        self._refiner = RefinerRun(refiner, threads) if refiner else None
        self._proposer = ProposerRun(proposer, threads) if proposer else None
        self._voting = voting_for(self.model) if merge == "nms" and not refiner else None
        scanned = proposing(self.model, refiner.stages or 1) if refiner else self.model
        self._scan = Scan(scanned, device, threads, total=self._voting is not None)
        self._tensor_scans: dict[str, Scan] = {}
        self._merge, self._min_neighbors = merge, min_neighbors
        self._nms_iou = DEFAULT_NMS_IOU if nms_iou is None else nms_iou
        self._keep_parts, self._enlarge = keep_parts, enlarge
        least, largest = (
            None if size is None else parse_size(size) for size in (min_size, max_size)
        )
        self._sizes, self._scale_factor = Sizes(self.model, least, largest, enlarge), scale_factor
        self.sizes = self._sizes.for_stumps()

    @property
    def device(self) -> str:
        return "cpu" if self._proposer else self._scan.device

    @property
    def refines(self) -> bool:
        return self._refiner is not None

    @property
    def needs_colour(self) -> bool:
        return self.model.needs_colour if self.refines else self.model.channel is not None

    def detect(self, image: Image) -> Detections:
        """The boxes in an image, by falling score.

        It is a file, or a uint8 array or CUDA tensor (grey, BGR or BGRA; channels last).
        """
        if gpu := gpu_of(image):
            needs_host = self.refines or self.needs_colour or self._enlarge != 1
            if not needs_host and (self.device == gpu or self.options["device"] == "auto"):
                return self._detect_in_place(image, gpu)
            image = downloaded(image, gpu)
        (found,) = self._detect_all(1, [image])
        return found

    def detect_many(self, images: Iterable[Image]) -> Iterator[Detections]:
        """What `detect` gives for each image, in order. It may read a few images ahead."""
        if isinstance(images, str | os.PathLike) or not np.iterable(images):
            raise wrong_type("images", images, "several images, such as a list or cascade.frames()")
        n_images = operator.length_hint(images, ASSUMED_FRAMES)
        for gpu, alike in itertools.groupby(images, gpu_of):
            # A tensor is not copied, so it must be done with before its owner goes on.
            detect = partial(map, self.detect) if gpu else partial(self._detect_all, n_images)
            yield from detect(alike)

    def outcomes(
        self,
        items: Iterable[Item],
        image_of: Callable[[Item], Image],
        n_items: int,
        live: bool = False,
    ) -> Iterator[Outcome[Item]]:
        """Each item with its boxes and its warnings. An image that fails does not end the others.

        `n_items` may be a guess. It reads a few items ahead, unless they are `live`.
        """
        alone = live or n_items == 1
        prepared = (self._prepared(item, image_of(item), alone) for item in items)
        scanned = prepared if self._proposer else self._scan.fill(prepared, n_items, live)
        return map(self._concluded, scanned)

    def _detect_all(self, n_images: int, images: Iterable[Image]) -> Iterator[Detections]:
        for outcome in self.outcomes(images, lambda image: image, n_images):
            outcome.report()
            yield outcome.found

    def _detect_in_place(self, tensor: Any, gpu: str) -> Detections:
        if gpu not in self._tensor_scans:
            self._tensor_scans[gpu] = Scan(self.model, gpu, total=self._voting is not None)
        grey = borrowed(tensor, gpu)
        size = _size_of(grey)
        outcome = Outcome(grey, self._scales(size), None, size, warnings=self._too_small(size))
        (outcome,) = self._tensor_scans[gpu].fill([outcome], 1)
        outcome.report()
        return self._concluded(outcome).found

    def _prepared(self, item: Item, image: Image, alone: bool) -> Outcome[Item]:
        try:
            given = decoded(image, self.needs_colour)
            picture, size = self._enlarged(given), _size_of(given.grey)
        except CascadeError as error:  # it keeps its place in the order, with nothing to scan
            return Outcome(np.zeros((1, 1), np.uint8), Scales(), item, error=error)
        grey = picture.grey if self._proposer else scanned_pixels(picture, self.model)
        outcome = Outcome(grey, self._scales(size), item, size, warnings=self._too_small(size))
        if self.needs_colour and not has_colour(given.colour):
            outcome.warnings.append(
                "the model was trained on colours, so it may find little in a grey image"
            )
        if self._refiner:
            colour = picture.colour if self.model.networks_see_colour else None
            outcome.seen = picture.grey if colour is None else colour
        if self._refiner and outcome.seen is not None and not self._proposer:
            outcome.seen = outcome.seen if alone else outcome.seen.copy()  # its source may reuse it
            outcome.collector = HitCollector(grey, self.model, self._refiner.refiner.reach)
            outcome.pixels, outcome.take = outcome.collector.pixels, outcome.collector.take
        return outcome

    def _scales(self, frame: Size) -> Scales:
        sizes = (_times(size, self._enlarge) for size in self._sizes.for_stumps(frame))
        return Scales(self._scale_factor, *map(self.model.window_for, sizes))

    def _refined(self, refiner: RefinerRun, outcome: Outcome[Item]) -> Detections:
        assert outcome.seen is not None
        if outcome.collector:
            return refiner.detect(outcome.seen, outcome.collector.candidates())
        assert self._proposer
        sizes = self._sizes.for_proposer(self._proposer.proposer, outcome.size)
        found = refiner.detect(outcome.seen, self._proposer.candidates(outcome.seen, *sizes))
        # A level spans an octave, which is too coarse for sizes that were asked for.
        least, largest = (self._sizes.least or (0, 0)), (self._sizes.largest or (0, 0))
        sides = found.boxes[:, 2:] / self._enlarge
        return found[((sides >= least) & (sides <= (largest if all(largest) else np.inf))).all(1)]

    def _concluded(self, outcome: Outcome[Item]) -> Outcome[Item]:
        if outcome.error:
            return outcome
        found = (
            self._refined(self._refiner, outcome) if self._refiner else self._merged(outcome.hits)
        )
        boxes, scores = found
        if self._enlarge != 1:
            boxes = np.rint(boxes / self._enlarge).astype(np.int32)
        boxes, inside = clip(boxes, outcome.size)
        kept = np.flatnonzero(inside & (scores >= self.threshold))
        if self._merge != "none":
            kept = kept[np.argsort(-scores[kept], kind="stable")]
        if self._merge == "nms" and not self._keep_parts and not self.refines:
            kept = kept[~are_parts(boxes[kept], scores[kept])]
        outcome.found = Detections(boxes, scores, found.labels)[kept]
        return outcome

    def _merged(self, hits: ScoredBoxes) -> Detections:
        boxes, scores = hits
        if self._voting:
            boxes, scores = merge_by_votes(boxes, scores, self._nms_iou, self._voting)
        elif self._merge == "group":
            boxes, counts, _ = group_hits(boxes, scores, self._min_neighbors)
            scores = counts.astype(np.float64)
        return Detections(without_margin(boxes, self.model), scores)

    def _too_small(self, size: Size) -> list[str]:
        (width, height), window = _times(size, self._enlarge), (self.model.width, self.model.height)
        if self._proposer or (width >= window[0] and height >= window[1]):
            return []
        return [
            f"the image ({format_size(size)}) is smaller than the model's window "
            f"({format_size(window)}), so nothing can be found in it"
        ]

    def _enlarged(self, image: Decoded) -> Decoded:
        if self._enlarge == 1:
            return image
        size = _times(_size_of(image.grey), self._enlarge)
        if size[0] * size[1] > MAX_PIXELS:
            raise CascadeError(f"enlarged to {format_size(size)} it is too large. Enlarge it less.")

        def resized(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
            return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR_EXACT))

        return Decoded(resized(image.grey), None if image.colour is None else resized(image.colour))


def _size_of(pixels: NDArray[Any]) -> Size:
    return pixels.shape[1], pixels.shape[0]


def _times(size: Size, factor: float) -> Size:
    return round(size[0] * factor), round(size[1] * factor)


def without_margin(boxes: NDArray[np.int32], model: Cascade) -> NDArray[np.int32]:
    """The objects within the boxes of a model that sees some context around them."""
    shares = np.divide(model.margin, (model.width, model.height))
    inset = np.rint(boxes[:, 2:] * shares).astype(np.int32)
    return np.hstack([boxes[:, :2] + inset, boxes[:, 2:] - 2 * inset])
