"""The models of one command, run as one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cascade.detection.detections import Detections
from cascade.detection.detector import Detector
from cascade.detection.finders import Outcome
from cascade.errors import CascadeError
from cascade.media.frames import Frame
from cascade.model.describe import summary
from cascade.model.load import load
from cascade.progress import Event, Note, Warn
from cascade.tracking.tracker import weak_threshold
from cascade.units import format_size


@dataclass
class Result:
    """A frame, with all that the models have to say of it."""

    frame: Frame
    by_model: list[Detections] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: CascadeError | None = None

    @property
    def found(self) -> Detections:
        """All boxes in the models' order, since their scores need not be comparable."""
        each = self.by_model
        if len(each) == 1:
            return each[0]
        boxes, scores = map(np.concatenate, zip(*each, strict=True))
        labels = [label for found in each for label in found.labels or ()]
        ids = [number for found in each for number in found.ids or ()]
        return Detections(boxes, scores, labels, None if each[0].ids is None else ids)


class Models:
    """`options` are those of `Detector`, and hold for each.

    `with_weak` also gives the boxes below `thresholds` with which a tracker carries tracks on.
    """

    def __init__(
        self, paths: Sequence[Path], options: dict[str, Any], with_weak: bool = False
    ) -> None:
        self.paths = list(dict.fromkeys(paths))
        self._detectors = [Detector(load(path), **options) for path in self.paths]
        self.thresholds = [detector.threshold for detector in self._detectors]
        if with_weak:
            self._detectors = [
                Detector(each.model, threshold=weak_threshold(each.threshold), **each.options)
                for each in self._detectors
            ]
        self.names = _names(self.paths)
        self.needs_colour = any(detector.needs_colour for detector in self._detectors)
        are_several = len(self.paths) > 1
        # What a model's boxes are called if its refiner does not name them.
        self._own_labels = [
            each.model.class_name or (name if are_several else None)
            for name, each in zip(self.names, self._detectors, strict=True)
        ]
        pairs = zip(self._own_labels, self._detectors, strict=True)
        labels = (one for own, each in pairs for one in _classes(each) or [own] if one)
        self.labels = list(dict.fromkeys(labels))
        self.labels_vary = are_several or bool(_classes(self._detectors[0]))

    def margin_shares(self) -> list[tuple[float, float]]:
        """For each model, the context that its cascade saw beside a box, over the box's sides."""
        shares = []
        for detector in self._detectors:
            model = detector.model
            x, y = (0, 0) if detector.refines else model.margin
            shares.append((x / (model.width - 2 * x), y / (model.height - 2 * y)))
        return shares

    def remarks(self) -> Iterator[Event]:
        """The device is known once a frame has been scanned."""
        for path, detector, threshold in zip(
            self.paths, self._detectors, self.thresholds, strict=True
        ):
            refiner = ", with its networks" if detector.refines else ""
            yield Note(
                f"Scanning on {detector.device} with {path} ({summary(detector.model)}){refiner}."
            )
            if detector.model.sizes and not (detector.refines and detector.model.proposer):
                least, most = detector.sizes
                low = format_size(least) if any(least) else "the window's size"
                high = format_size(most) if all(most) else "the image's size"
                yield Note(
                    f"Looking for objects from {low} to {high}. --min-size and --max-size override "
                    "the range that the model records."
                )
            if detector.refines and threshold > 1:
                yield Warn(
                    f"{path} has a refiner, whose scores go up to 1, so --threshold "
                    f"{threshold:g} leaves no box. Lower it, or add --no-refine."
                )

    def results(self, frames: Iterable[Frame], n_frames: int, live: bool) -> Iterator[Result]:
        """Each frame passes through the models in turn. `n_frames` may be a guess."""
        results: Iterator[Result] = map(Result, frames)
        for label, detector in zip(self._own_labels, self._detectors, strict=True):
            outcomes = detector.outcomes(results, lambda each: each.frame.image, n_frames, live)
            results = map(partial(_noted, label), outcomes)
        return results


def _noted(label: str | None, outcome: Outcome[Result]) -> Result:
    result = outcome.item
    result.warnings += [text for text in outcome.warnings if text not in result.warnings]
    result.error = result.error or outcome.error
    if not outcome.error:
        found = outcome.found
        if found.labels is None and label:
            found.labels = (label,) * len(found)
        result.by_model.append(found)
    return result


def _classes(detector: Detector) -> tuple[str, ...]:
    refiner = detector.model.refiner
    return refiner.classes if refiner and detector.refines else ()


def _names(paths: list[Path]) -> list[str]:
    """Each file's stem, or its whole path where two have one stem."""
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    pairs = zip(paths, stems, strict=True)
    return [stem if stems.count(stem) == 1 else path.as_posix() for path, stem in pairs]
