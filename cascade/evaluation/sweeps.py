"""The result of every setting of a detector, from one scan of each image."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cascade.data.classes import class_key
from cascade.data.scene import Scene
from cascade.detection.channel import scanned_pixels
from cascade.detection.detections import Detections
from cascade.detection.detector import Detector
from cascade.detection.grouping import group_hits_at_each
from cascade.detection.scan import Scales, Scan, ScoredBoxes, clip
from cascade.detection.sizes import Sizes
from cascade.evaluation.curve import Curve
from cascade.evaluation.matching import FALSE, IGNORED, match
from cascade.evaluation.result import Judged, Merge, Method
from cascade.media.images import Decoded
from cascade.model.describe import cv2_arguments
from cascade.model.value import Cascade
from cascade.prefetch import branches
from cascade.units import Size

NEIGHBOURS = (*range(1, 13), *range(14, 21, 2), 23, 26, 30, 35, 40, 50, 60, 80, 100, 150, 200)


class Sweep(Protocol):
    merge: Merge
    default: float
    needs_colour: bool

    def judge(self, scenes: Sequence[Scene], images: Iterable[Decoded]) -> Iterator[None]:
        """Each step takes in one more scene."""

    def curve(self, objects: int) -> Curve: ...

    def judged_at(self, setting: float) -> list[Judged]:
        """The boxes of each scene taken in."""


def curve_of(judged: Sequence[Judged], objects: int) -> Curve:
    scores = np.concatenate([each.scores for each in judged])
    matches = np.concatenate([each.matches for each in judged])
    counted = matches != IGNORED
    return Curve.of_scores(scores[counted], matches[counted] >= 0, objects, len(judged))


def class_numbers(labels: Sequence[str], classes: Sequence[str]) -> NDArray[np.int64]:
    """Each label's index among the classes, or -1."""
    numbers = {class_key(name): number for number, name in enumerate(classes)}
    return np.array([numbers.get(class_key(label), -1) for label in labels], np.int64)


class ThresholdSweep:
    """Our detector. A higher threshold only drops boxes from the end, so they are judged once.

    With `classes`, a box must name its object's class, and boxes of other classes are left out.
    """

    merge: Merge = "nms"

    def __init__(self, model: Cascade, method: Method, classes: Sequence[str] = ()) -> None:
        self.default = Detector(model, "cpu", refine=method.refine).threshold
        self._detector = Detector(
            model,
            method.device,
            method.threads,
            threshold=0,
            scale_factor=method.scale_factor,
            nms_iou=method.nms_iou,
            min_size=method.min_size,
            max_size=method.max_size,
            enlarge=method.enlarge,
            refine=method.refine,
        )
        self.needs_colour = self._detector.needs_colour
        self._iou, self._classes = method.iou, classes
        self._judged: list[Judged] = []

    def judge(self, scenes: Sequence[Scene], images: Iterable[Decoded]) -> Iterator[None]:
        return map(self._add, scenes, self._detector.detect_many(images))

    def _add(self, scene: Scene, found: Detections) -> None:
        given, true = np.zeros(len(found.boxes), np.int64), np.zeros(len(scene.objects), np.int64)
        if self._classes and found.labels is not None:
            given = class_numbers(found.labels, self._classes)
            true = class_numbers(scene.labels, self._classes) if scene.labels else true
        matches = match(
            found.boxes, scene.objects, scene.ignored, self._iou, given[:, None] == true
        )
        self._judged.append(Judged(found.boxes, found.scores, matches, given).take(given >= 0))

    def curve(self, objects: int) -> Curve:
        return curve_of(self._judged, objects)

    def judged_at(self, setting: float) -> list[Judged]:
        return [judged.take(judged.scores >= setting) for judged in self._judged]


class NeighbourSweep:
    """cv2's detectMultiScale, which knows nothing of a model's margin, classes or refiner.

    Which groups swallow others depends on minNeighbors, so each value has its own boxes.
    """

    merge: Merge = "group"

    def __init__(self, model: Cascade, method: Method, classes: Sequence[str] = ()) -> None:
        self._scan, self._method = Scan(model, method.device, method.threads), method
        self.default: float = cv2_arguments(model)["minNeighbors"]
        self.needs_colour = model.channel is not None
        self._sizes = window_range(model, method)
        self._judged: dict[int, list[Judged]] = {
            n: [] for n in sorted({*NEIGHBOURS, int(self.default)}, reverse=True)
        }

    def judge(self, scenes: Sequence[Scene], images: Iterable[Decoded]) -> Iterator[None]:
        scanned, judged = branches(images, 2, len(scenes))
        greys = (scanned_pixels(image, self._scan.model) for image in scanned)
        scales = Scales(self._method.scale_factor, *self._sizes)
        hits = self._scan.many(greys, scales, n_frames=len(scenes))
        return map(self._add, scenes, hits, judged)

    def _add(self, scene: Scene, hits: ScoredBoxes, image: Decoded) -> None:
        judged, last_groups = None, None
        settings = sorted(self._judged)
        grouped = group_hits_at_each(*hits, settings)
        for neighbours, (boxes, counts, _) in zip(settings, grouped, strict=True):
            if judged is None or boxes.tobytes() != last_groups:
                judged = self._judge(scene, boxes, counts, image.grey.shape)
            last_groups = boxes.tobytes()
            self._judged[neighbours].append(judged)

    def _judge(
        self, scene: Scene, boxes: NDArray[np.int32], counts: NDArray[np.int32], shape: Size
    ) -> Judged:
        order = np.argsort(-counts, kind="stable")
        boxes, _ = clip(boxes[order], (shape[1], shape[0]))
        matches = match(boxes, scene.objects, scene.ignored, self._method.iou)
        return Judged(boxes, counts[order].astype(np.float64), matches, np.zeros_like(matches))

    def curve(self, objects: int) -> Curve:
        counts = []
        for neighbours, scenes in self._judged.items():
            matches = np.concatenate([judged.matches for judged in scenes])
            counts.append((neighbours, int((matches >= 0).sum()), int((matches == FALSE).sum())))
        return Curve(objects, len(self._judged[1]), tuple(counts))

    def judged_at(self, setting: float) -> list[Judged]:
        return self._judged[int(setting)]


def window_range(model: Cascade, method: Method) -> tuple[Size, Size]:
    """cv2's minSize and maxSize: those given, or else the model's with its margin."""
    least, largest = Sizes(model, method.min_size, method.max_size).for_stumps()
    return (
        model.window_for(least) if method.min_size is None else least,
        model.window_for(largest) if method.max_size is None else largest,
    )


SWEEPS: dict[Merge, Callable[[Cascade, Method, Sequence[str]], Sweep]] = {
    "nms": ThresholdSweep,
    "group": NeighbourSweep,
}
