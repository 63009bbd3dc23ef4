"""Finds objects: checks the settings, sends each image to a device, and cuts the boxes to size."""

import dataclasses
import itertools
import math
import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np

from cascade.backends import choose_device, falling_back, gpu_of, open_backend
from cascade.backends.protocol import DeviceError
from cascade.detection.detections import Detections
from cascade.detection.finders import CpuNetworkFinder, Finder, Item, Outcome, StumpFinder
from cascade.detection.parts import are_parts
from cascade.detection.scan import ASSUMED_FRAMES, clip
from cascade.detection.search import Merge, Search
from cascade.detection.sizes import Sizes
from cascade.detection.votes import DEFAULT_NMS_IOU, DEFAULT_THRESHOLD
from cascade.errors import OptionError, check_type, wrong_type
from cascade.files import PathLike
from cascade.media.images import Image
from cascade.model.load import BUNDLED, load
from cascade.model.networks import SHARE_ONE
from cascade.model.validate import validate
from cascade.model.value import Cascade
from cascade.progress import warn_only
from cascade.units import Size, parse_size

MOST_ENLARGEMENT = 8


def finder_for(search: Search, device: str) -> Finder:
    """ "auto" keeps networks on the CPU, since nobody has measured when a GPU repays them."""
    if not search.model.refiner:
        return StumpFinder(search, device)
    if choose_device(device) == "cpu":
        return CpuNetworkFinder(search, device)
    from cascade.detection.gpu_finder import GpuNetworkFinder

    return GpuNetworkFinder(search, device)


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
        least, largest = (
            None if size is None else parse_size(size) for size in (min_size, max_size)
        )
        proposer = self.model.proposer if refiner else None
        self._search = Search(
            dataclasses.replace(self.model, proposer=proposer, refiner=refiner),
            Sizes(self.model, least, largest, enlarge),
            threads,
            scale_factor,
            merge,
            DEFAULT_NMS_IOU if nms_iou is None else nms_iou,
            min_neighbors,
        )
        self.sizes = self._search.sizes.for_stumps()
        self._drops_parts = merge == "nms" and not keep_parts and not refiner
        self._finder = finder_for(self._search, device)
        # With "auto", by the GPU that tensors lie on. None stands for a GPU that has failed.
        self._tensor_finders: dict[str, Finder | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tensor_finders": {}}

    @property
    def device(self) -> str:
        return self._finder.device

    @property
    def refines(self) -> bool:
        return self._search.model.refiner is not None

    @property
    def needs_colour(self) -> bool:
        return self._search.needs_colour

    def detect(self, image: Image) -> Detections:
        """The boxes in an image, by falling score.

        It is a file, or a uint8 array or CUDA tensor (grey, BGR or BGRA; channels last).
        """
        (found,) = self.detect_many([image])
        return found

    def detect_many(self, images: Iterable[Image]) -> Iterator[Detections]:
        """What `detect` gives for each image, in order. It may read a few images ahead."""
        if isinstance(images, str | os.PathLike) or not np.iterable(images):
            raise wrong_type("images", images, "several images, such as a list or cascade.frames()")
        n_images = operator.length_hint(images, ASSUMED_FRAMES)
        # Tensors are not copied. A source that makes them one by one may write over the last.
        may_change = not (isinstance(images, list | tuple) or gpu_of(images))
        for gpu, alike in itertools.groupby(images, gpu_of):
            if gpu:
                yield from self._detect_tensors(gpu, alike, n_images, may_change)
            else:
                yield from self._detect_with(self._finder, alike, n_images, False)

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
        images = ((item, image_of(item)) for item in items)
        return map(self._concluded, self._finder.find(images, n_items, live))

    def _detect_with(
        self, finder: Finder, images: Iterable[Image], n_images: int, live: bool
    ) -> Iterator[Detections]:
        for outcome in finder.find(((image, image) for image in images), n_images, live):
            outcome.report()
            yield self._concluded(outcome).found

    def _detect_tensors(
        self, gpu: str, tensors: Iterator[Any], n_tensors: int, live: bool
    ) -> Iterator[Detections]:
        """Where they lie, if that GPU may be used. If not, or once it fails, through the host."""
        from cascade.backends.cuda.tensors import downloaded

        unanswered: deque[Any] = deque()

        def noted(tensor: Any) -> Any:
            unanswered.append(tensor)
            return tensor

        try:
            if finder := self._finder_on(gpu):
                for found in self._detect_with(finder, map(noted, tensors), n_tensors, live):
                    unanswered.popleft()
                    yield found
        except DeviceError as error:
            if self.options["device"] != "auto":
                raise
            self._tensor_finders[gpu] = None
            warn_only(falling_back(error))
        arrays = (downloaded(tensor, gpu) for tensor in itertools.chain(unanswered, tensors))
        yield from self._detect_with(self._finder, arrays, 1, live)

    def _finder_on(self, gpu: str) -> Finder | None:
        from cascade.backends.trial import try_out
        from cascade.detection.trial import checks_for_tensors

        if self.options["device"] != "auto":
            return self._finder if self.device == gpu else None
        if gpu not in self._tensor_finders:
            try_out(open_backend(gpu, 1), checks_for_tensors(self._search.model))
            self._tensor_finders[gpu] = finder_for(self._search, gpu)
        return self._tensor_finders[gpu]

    def _concluded(self, outcome: Outcome[Item]) -> Outcome[Item]:
        if outcome.error:
            return outcome
        (boxes, scores), sizes = outcome.found, self._search.sizes
        wanted = scores >= self.threshold
        if self._search.model.proposer:  # its levels span an octave, which is too coarse
            wanted &= sizes.were_asked_for(boxes[:, 2:] / sizes.enlarge)
        if sizes.enlarge != 1:
            boxes = np.rint(boxes / sizes.enlarge).astype(np.int32)
        boxes, inside = clip(boxes, outcome.size)
        kept = np.flatnonzero(inside & wanted)
        if self._search.merge != "none":
            kept = kept[np.argsort(-scores[kept], kind="stable")]
        if self._drops_parts:
            kept = kept[~are_parts(boxes[kept], scores[kept])]
        outcome.found = Detections(boxes, scores, outcome.found.labels)[kept]
        return outcome
