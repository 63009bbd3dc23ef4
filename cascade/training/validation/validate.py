"""Runs the real detector on what was held out, and writes into the model how it is best run."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cascade.data.crops import widened
from cascade.data.scene import Scene
from cascade.errors import TooManyHitsError
from cascade.evaluation.curve import Curve
from cascade.evaluation.evaluate import sweep
from cascade.evaluation.matching import match
from cascade.evaluation.result import Judged, Method
from cascade.evaluation.sweeps import Sweep, curve_of
from cascade.evaluation.truth import image_hash
from cascade.model.value import Cascade
from cascade.progress import Event, Note, Progress, Step, Warn, ignore
from cascade.training.split import HeldOut
from cascade.training.validation.measure import Measured, measure
from cascade.units import Size

HASHES_KEPT = 100  # about 1 KB
WINDOWS_PER_PIXEL = 2.5
MOST_HITS = 100_000  # a cascade that lets much through is measured on fewer images
LEAST_IMAGES = 4
TIGHT_IOU = 0.5  # a refiner fits the boxes, so it is judged more strictly than the stumps
CLEARLY_WORSE = 0.05  # a few scenes cannot show a smaller difference in the misses
FEW_BOXES = 30  # these say little about the range of sizes, so it gets more room


class Validated(NamedTuple):
    held: HeldOut  # what it was measured on
    ours: Measured
    cv2: Measured | None  # None if the stumps fire too often to be measured
    judged: list[Judged]  # our detector's boxes in each scene, at any score


def object_sizes(scenes: Sequence[Scene], model: Cascade) -> tuple[Size, Size]:
    """The range to scan, from the objects in labelled scenes. Crops say nothing about it."""
    boxes = [box for scene in scenes if not scene.is_crop for box in scene.objects]
    inner = (model.width - 2 * model.margin[0], model.height - 2 * model.margin[1])
    scales = sorted(widened(box, inner)[2] / inner[0] for box in boxes)
    # Small windows are most of a scan's time and of its false boxes, so the rarest are left out.
    least = min(0.8 * scales[len(scales) // 20], scales[len(scales) // 100])
    least = min(least, scales[0] / 2) if len(scales) < FEW_BOXES else least
    largest = max(2 * scales[-1], 2)
    return (
        (max(int(least * inner[0]), 1), max(int(least * inner[1]), 1)),
        (math.ceil(largest * inner[0]), math.ceil(largest * inner[1])),
    )


def image_hashes(scenes: Sequence[Scene]) -> tuple[int, ...]:
    """Enough to recognise the images that were trained on."""
    return tuple(sorted(set(map(image_hash, scenes)))[:HASHES_KEPT])


def affordable(held: HeldOut, acceptance: float) -> HeldOut:
    """The first scenes, as many as can be scanned before the hits are too many to merge."""
    most_pixels = MOST_HITS / (acceptance * WINDOWS_PER_PIXEL)
    if most_pixels > 1e8:
        return held
    kept, pixels, n_images = [], 0, 0
    for index, scene in enumerate(held.scenes):
        if held.kind == "objects" and scene.objects:
            kept.append(index)
        elif pixels < most_pixels or n_images < LEAST_IMAGES:
            kept.append(index)
            pixels, n_images = pixels + scene.n_pixels, n_images + 1
    groups = np.unique([held.groups[index] for index in kept], return_inverse=True)[1].tolist()
    scenes = [held.scenes[index] for index in kept]
    return held._replace(scenes=scenes, groups=groups)


def sweep_held_out(
    model: Cascade, held: HeldOut, method: Method, progress: Progress = ignore
) -> Sequence[Sweep] | None:
    """None if the model fires too often to be measured."""

    def relay(event: Event) -> None:
        if isinstance(event, Step):
            progress(event._replace(label="Validating"))
        elif held.kind == "given":
            progress(event)

    if held.kind == "objects":  # the mosaics have sizes of their own
        method = method._replace(min_size=(0, 0), max_size=(0, 0))
    try:
        return sweep({"the model": model}, held.scenes, method, (), relay)["the model"]
    except TooManyHitsError:
        return None


def misses(curve: Curve) -> float:
    """One figure to compare models by: the mean of the mean miss and of the steadier 1 - AP."""
    return (curve.mean_miss + 1 - curve.average_precision) / 2


def _tight_misses(run: Validated) -> float:
    judged = [
        each._replace(matches=match(each.boxes, scene.objects, scene.ignored, TIGHT_IOU))
        for scene, each in zip(run.held.scenes, run.judged, strict=True)
    ]
    return misses(curve_of(judged, run.held.n_objects))


def validate(
    model: Cascade,
    held: HeldOut,
    acceptance: float,
    method: Method,
    progress: Progress,
    may_drop_refiner: bool = True,
) -> tuple[Cascade, Validated | None]:
    """The model with its thresholds, and its figures. The stumps and the refiner each run once."""
    if not held.scenes:
        return model, None
    stumps, some, alone = model.without_networks(), affordable(held, acceptance), None
    if sweeps := sweep_held_out(stumps, some, method._replace(both_merges=True), progress):
        ours, theirs = (measure(each, some) for each in sweeps)
        alone = Validated(some, ours, theirs, sweeps[0].judged_at(0))
        model = replace(model, threshold=ours.setting, min_neighbors=int(theirs.setting))
    if model.refiner is None:
        return model, alone
    sweeps = sweep_held_out(model, held, method._replace(iou=TIGHT_IOU), progress)
    if not sweeps or not held.n_objects:
        return model, None
    ours = measure(sweeps[0], held, refined=True)
    refined = Validated(held, ours, alone.cv2 if alone else None, sweeps[0].judged_at(0))
    if alone and alone.held.n_objects and not model.refiner.classes:
        before, after = _tight_misses(alone), _tight_misses(refined)
        change = f"the misses on held-out data from {before:.3f} to {after:.3f}"
        if after > before + (held.kind != "objects") * CLEARLY_WORSE and may_drop_refiner:
            progress(Warn(f"the networks are left out, since they take {change}."))
            return model.without_networks(), alone
        progress(Note(f"The networks take {change}."))
    return replace(model, refiner=replace(model.refiner, threshold=ours.setting)), refined
