"""Trains the networks of `cascade train` in short rounds, each of which goes on from the last."""

import math
import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cascade.data.scene import Scene
from cascade.detection.detector import Detector
from cascade.labelling.record import Record, Region
from cascade.media.images import Colour, to_grey
from cascade.model.load import BUNDLED, load
from cascade.model.networks import MAX_CLASSES
from cascade.threads import thread_count
from cascade.training.networks import train
from cascade.training.networks.descent import NO_CANDIDATES, Descent
from cascade.training.networks.poses import poses_of
from cascade.training.networks.recipe import PROPOSER, REFINER
from cascade.training.networks.sheets import IGNORED, ObjectSizes, Sheet, cut, whole_sheet
from cascade.training.networks.weights import Weights
from cascade.training.options import resolve

PROPOSER_STEPS, REFINER_STEPS = 200, 200  # of a round
CANDIDATE_WORK = 8e9  # the multiplications that a round spends on finding the refiner's examples
# The pixels that are kept of one picture, and of all. Each takes four bytes, with its levels.
PICTURE_PIXELS, KEPT_PIXELS = 1_000_000, 50_000_000
MOST_THREADS = 8
LEAST_SCORE = 0.05  # of a box that is reported at all


def scene_of(path: str, record: Record, read: Callable[[str], Colour]) -> Scene:
    """Each class is named by its index, which stays the same when the user renames it."""
    return Scene(
        path,
        record.size,
        b"",
        lambda: to_grey(read(path)),
        lambda: read(path),
        boxes=tuple(region.box for region in record.objects),
        ignored=tuple(region.box for region in record.regions if region.ignored),
        labels=tuple(str(region.label) for region in record.objects),
    )


def found_by(detector: Detector, pixels: Colour) -> list[Region]:
    """What a round's detector finds. Unlike `detect`, this does not warn of a grey picture."""
    (outcome,) = detector.outcomes([pixels], lambda image: image, 1)
    found = outcome.found
    rows = zip(found.boxes.tolist(), found.labels or (), found.scores.tolist(), strict=True)
    return [Region(tuple(box), int(name), score=round(score, 3)) for box, name, score in rows]


def _n_pixels(sheet: Sheet) -> int:
    return math.prod(sheet.levels[0].shape[:2])


class Rounds:
    """The weights so far, and the sheets of the pictures that were read last."""

    def __init__(self, random: np.random.Generator, stopping: threading.Event) -> None:
        self.sheets: dict[str, list[Sheet]] = {}  # by the picture's path, the oldest first
        self._random, self._stopping, self._options = random, stopping, resolve()
        self._weights: dict[str, Weights] = {}  # by the network's name
        self._threads = min(thread_count(), MOST_THREADS)

    def read(self, scene: Scene, pixels: Colour, n_classes: int, sizes: ObjectSizes) -> None:
        """Keeps the scene's sheets. The oldest ones make room for them."""
        whole = whole_sheet(pixels, scene, _names(n_classes), sizes)
        self.sheets.pop(scene.name, None)
        self.sheets[scene.name] = cut(whole, sizes.halvings, PICTURE_PIXELS, self._random)
        while sum(map(_n_pixels, self._newest_first())) > KEPT_PIXELS:
            del self.sheets[next(iter(self.sheets))]

    def learn(self, n_classes: int, sizes: ObjectSizes, scene_side: int) -> Detector | None:
        """One round. It gives nothing if it was stopped, or if the sheets show no object."""
        sheets, classes, options = self._newest_first(), _names(n_classes), self._options
        if all((sheet.labels == IGNORED).all() for sheet in sheets):
            return None
        poses = poses_of(sheets, len(classes), options.mirror, options.turn)
        candidates = NO_CANDIDATES
        for design, n_steps in (PROPOSER, PROPOSER_STEPS), (REFINER, REFINER_STEPS):
            earlier, adjusted = self._weights.get(design.name), train.adjusted(design, options)
            descent = Descent(adjusted, sheets, poses, n_steps, self._random, candidates, earlier)
            while not descent.is_done:
                if self._stopping.is_set():
                    return None
                descent.go_on(self._threads)
            self._weights[design.name] = descent.weights
            if design.is_dense:
                proposer = train.proposer_of(descent, sizes)
                edges_in = train.dense_candidates(proposer, self._threads)
                candidates = train.candidates_in(
                    sheets, range(len(sheets)), edges_in, CANDIDATE_WORK
                )
        # Every model has stumps, but they do not run beside a proposer, so any will do.
        refiner = train.refiner_of(descent, classes)
        model = replace(load(BUNDLED), proposer=proposer, refiner=refiner, scene_side=scene_side)
        return Detector(model, "cpu", threads=1, threshold=LEAST_SCORE)

    def _newest_first(self) -> list[Sheet]:
        return [sheet for sheets in reversed(self.sheets.values()) for sheet in sheets]


def _names(n_classes: int) -> tuple[str, ...]:
    return tuple(map(str, range(min(n_classes, MAX_CLASSES))))
