"""Chooses a detector's setting on held-out scenes, and measures it on those that had no say."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.detection.votes import DEFAULT_THRESHOLD
from cascade.evaluation.curve import best_setting
from cascade.evaluation.matching import FALSE
from cascade.evaluation.sweeps import NEIGHBOURS, Sweep
from cascade.training.split import HeldOut

VGA_PIXELS = 640 * 480
FOLDS = 5
# Each threshold is about a fifth above the last, and so are the odds of each confidence.
_DECADE = (10, 12, 15, 18, 22, 27, 33, 39, 47, 56, 68, 82)
THRESHOLDS = tuple(step * 10**power / 10 for power in range(4) for step in _DECADE)
CONFIDENCES = tuple(round(odds / (odds + 100), 3) for odds in THRESHOLDS[6:])
_Z = 1.96  # for 95% intervals


class Figure(NamedTuple):
    value: float
    low: float
    high: float


class Measured(NamedTuple):
    """The setting that all the held-out data suggests, and what to expect of such a choice."""

    setting: float
    recall: Figure | None
    false_per_image: Figure | None  # for backgrounds, per 640x480 pixels
    f1: float | None


class _Tally(NamedTuple):
    """A row for each group of scenes."""

    found: NDArray[np.int64]  # [group, setting]
    false: NDArray[np.int64]
    objects: NDArray[np.int64]
    images: NDArray[np.float64]

    def of(self, groups: NDArray[np.bool_]) -> "_Tally":
        return _Tally(
            self.found[groups], self.false[groups], self.objects[groups], self.images[groups]
        )


def _tally(sweep: Sweep, held: HeldOut, settings: Sequence[float]) -> _Tally:
    n_groups = max(held.groups) + 1
    found, false = np.zeros((2, n_groups, len(settings)), np.int64)
    if sweep.merge == "nms":
        for group, (_, scores, matches, _) in zip(held.groups, sweep.judged_at(0), strict=True):
            found[group] += (scores[matches >= 0, None] >= settings).sum(axis=0)
            false[group] += (scores[matches == FALSE, None] >= settings).sum(axis=0)
    else:
        for column, setting in enumerate(settings):
            for group, judged in zip(held.groups, sweep.judged_at(setting), strict=True):
                found[group, column] += np.count_nonzero(judged.matches >= 0)
                false[group, column] += np.count_nonzero(judged.matches == FALSE)
    objects = np.bincount(held.groups, [len(scene.objects) for scene in held.scenes])
    images = np.bincount(held.groups).astype(np.float64)
    if held.kind == "objects":
        images = np.array([0 if s.objects else s.n_pixels / VGA_PIXELS for s in held.scenes])
    return _Tally(found, false, objects.astype(np.int64), images)


def _f1(
    found: NDArray[np.int64], false: NDArray[np.int64], tally: _Tally, held: HeldOut
) -> NDArray[np.float64]:
    """Crops do not say how common the object is, so one to an image is assumed."""
    objects = int(tally.objects.sum())
    weight = objects / (math.fsum(tally.images) or 1) if held.kind == "objects" else 1
    f1: NDArray[np.float64] = 2 * found / np.maximum(found + false * weight + objects, 1)
    return f1


def _best(tally: _Tally, held: HeldOut, default: int) -> int:
    """The index of the setting to use. Without both objects and images there is no evidence."""
    f1 = _f1(tally.found.sum(axis=0), tally.false.sum(axis=0), tally, held)
    if not (f1.any() and tally.images.any()):
        return default
    best = best_setting(f1, smoothed=True)
    # Real scenes give more false boxes than backgrounds do, so these never lower the default.
    return max(best, default) if held.kind == "objects" else best


def _recall(found: NDArray[np.int64], objects: NDArray[np.int64]) -> Figure:
    """Wilson's interval, for as many independent objects as the groups' spread is worth."""
    total = int(objects.sum())
    share = int(found.sum()) / total
    variance = float(((found - share * objects) ** 2).sum()) / total**2
    n = min(total, share * (1 - share) / variance) if variance else total
    middle = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    reach = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n * n)) / (1 + _Z**2 / n)
    return Figure(share, max(middle - reach, 0), min(middle + reach, 1))


def _rate(false: NDArray[np.int64], images: NDArray[np.float64]) -> Figure:
    """A Poisson interval, widened as far as false boxes come in clusters."""
    total, n_images = int(false.sum()), math.fsum(images)
    spread = float(((false - total / n_images * images) ** 2).sum())
    cluster = max(spread / total, 1) if total else 1
    root = math.sqrt(total / cluster)
    low, high = max(root - _Z / 2, 0) ** 2, (math.sqrt(root * root + 1) + _Z / 2) ** 2
    return Figure(total / n_images, low * cluster / n_images, high * cluster / n_images)


def measure(sweep: Sweep, held: HeldOut, refined: bool = False) -> Measured:
    """Each fifth of the scenes is measured at the setting that the other four choose."""
    settings: Sequence[float] = CONFIDENCES if refined else sorted({*THRESHOLDS, DEFAULT_THRESHOLD})
    default = 0.5 if refined else DEFAULT_THRESHOLD
    if sweep.merge == "group":
        settings, default = NEIGHBOURS, 3
    tally, fallback = _tally(sweep, held, settings), settings.index(default)
    folds = np.arange(len(tally.objects)) % FOLDS
    chosen = np.array([_best(tally.of(folds != fold), held, fallback) for fold in range(FOLDS)])
    rows = np.arange(len(folds))
    found, false = tally.found[rows, chosen[folds]], tally.false[rows, chosen[folds]]
    has_objects, has_images = bool(tally.objects.any()), bool(tally.images.any())
    return Measured(
        settings[_best(tally, held, fallback)],
        _recall(found, tally.objects) if has_objects else None,
        _rate(false, tally.images) if has_images else None,
        float(_f1(found.sum(), false.sum(), tally, held)) if has_objects and has_images else None,
    )
