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
from cascade.detection.parts import are_parts
from cascade.detection.refine import SecondLook, padded, proposing
from cascade.detection.scan import ASSUMED_FRAMES, Record, Scales, Scan, ScoredBoxes, clip
from cascade.detection.votes import DEFAULT_NMS_IOU, DEFAULT_THRESHOLD, merge_by_votes, voting_for
from cascade.errors import CascadeError, OptionError, check_type, wrong_type
from cascade.files import PathLike
from cascade.media.images import MAX_PIXELS, Decoded, Image, decoded
from cascade.model.load import BUNDLED, load
from cascade.model.refiner import SHARE_ONE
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
    seen: NDArray[np.uint8] | None = None  # by the refiner
    found: Detections = dataclasses.field(init=False)


class Detector:
    """Runs a cascade, by default the bundled face model. Threads may share one, and it pickles.

    `merge` says what becomes of the scan's hits:

    - "nms" keeps the strongest of those that overlap by more than `nms_iou`, and scores it by all
      of them. Boxes under `threshold` are cut; the default is the one that the model records.
      So are weak boxes on parts of a far better one, unless `keep_parts`.
    - "group" is cv2's grouping with `min_neighbors`; the score is the number of hits.
    - "none" gives every hit in cv2's order, with the sum of its last stage.

    With "nms", a model's refiner takes over from the scan, unless `refine` is false. Scores are
    then confidences from 0 to 1, and `nms_iou` defaults to the refiner's own in the place of 0.2.

    `min_size` and `max_size` default to the range that the model records; `sizes` holds those in
    use, with 0 for no limit. `enlarge` scales images up, for objects smaller than the window.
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
        self._refiner = refiner
        self._second_look = SecondLook(refiner, threads) if refiner else None
        self._voting = voting_for(self.model) if merge == "nms" and not refiner else None
        scanned = proposing(self.model, refiner.stages) if refiner else self.model
        self._scan = Scan(scanned, device, threads, total=self._voting is not None)
        self._tensor_scans: dict[str, Scan] = {}
        self._merge, self._min_neighbors = merge, min_neighbors
        self._nms_iou = DEFAULT_NMS_IOU if nms_iou is None else nms_iou
        self._keep_parts, self._enlarge = keep_parts, enlarge
        self.sizes = size_range(self.model, min_size, max_size, enlarge)
        least, largest = (self.model.window_for(_times(size, enlarge)) for size in self.sizes)
        self._scales = Scales(scale_factor, least, largest)

    @property
    def device(self) -> str:
        return self._scan.device

    @property
    def refines(self) -> bool:
        return self._refiner is not None

    @property
    def needs_colour(self) -> bool:
        return self.model.channel is not None or self._refines_in_colour

    @property
    def _refines_in_colour(self) -> bool:
        return self._refiner is not None and self._refiner.sees_colour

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
        best = self._refiner.most_hits if self._refiner else None
        return map(self._concluded, self._scan.fill(prepared, self._scales, n_items, best, live))

    def _detect_all(self, n_images: int, images: Iterable[Image]) -> Iterator[Detections]:
        for outcome in self.outcomes(images, lambda image: image, n_images):
            outcome.report()
            yield outcome.found

    def _detect_in_place(self, tensor: Any, gpu: str) -> Detections:
        if gpu not in self._tensor_scans:
            self._tensor_scans[gpu] = Scan(self.model, gpu, total=self._voting is not None)
        grey = borrowed(tensor, gpu)
        outcome = Outcome(grey, None, _size_of(grey), warnings=self._too_small(_size_of(grey)))
        (outcome,) = self._tensor_scans[gpu].fill([outcome], self._scales, 1)
        outcome.report()
        return self._concluded(outcome).found

    def _prepared(self, item: Item, image: Image, alone: bool) -> Outcome[Item]:
        try:
            given = decoded(image, self.needs_colour)
            picture, size = self._enlarged(given), _size_of(given.grey)
        except CascadeError as error:  # it keeps its place in the order, with nothing to scan
            return Outcome(np.zeros((1, 1), np.uint8), item, error=error)
        grey, seen, doubts = scanned_pixels(picture, self.model), None, self._too_small(size)
        if self.needs_colour and not has_colour(given.colour):
            doubts.append("the model was trained on colours, so it may find little in a grey image")
        if self._second_look:
            colour = picture.colour if self._refines_in_colour else None
            seen = picture.grey if colour is None else colour
            seen = seen if alone else seen.copy()  # the source may reuse its buffer
            grey = padded(grey, self._second_look.reach(_size_of(grey)))
        return Outcome(grey, item, size, seen, warnings=doubts)

    def _concluded(self, outcome: Outcome[Item]) -> Outcome[Item]:
        if outcome.error:
            return outcome
        if self._second_look and outcome.seen is not None:
            found = self._second_look.detect(outcome.seen, outcome.hits)
        else:
            found = self._merged(outcome.hits)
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
        if width >= window[0] and height >= window[1]:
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


def size_range(
    model: Cascade, least: Size | None, largest: Size | None, enlarge: float = 1
) -> tuple[Size, Size]:
    """The sizes given, and for those not given the model's, unless they contradict the others."""
    own_least, own_largest = model.sizes or ((0, 0), (0, 0))
    low = _times(own_least, 1 / enlarge) if least is None else parse_size(least)
    high = own_largest if largest is None else parse_size(largest)
    if all(high) and (low[0] > high[0] or low[1] > high[1]):
        return (0, 0) if least is None else low, (0, 0) if largest is None else high
    return low, high


def without_margin(boxes: NDArray[np.int32], model: Cascade) -> NDArray[np.int32]:
    """The objects within the boxes of a model that sees some context around them."""
    shares = np.divide(model.margin, (model.width, model.height))
    inset = np.rint(boxes[:, 2:] * shares).astype(np.int32)
    return np.hstack([boxes[:, :2] + inset, boxes[:, 2:] - 2 * inset])
