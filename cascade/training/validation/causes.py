"""What a run can see of why its model is poor, and what to try about each."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.data.classes import class_key
from cascade.detection.channel import has_colour
from cascade.evaluation.matching import FALSE
from cascade.media.images import Colour
from cascade.model.value import Cascade
from cascade.training.job import Job
from cascade.training.options import resolve
from cascade.training.stopping import Stop
from cascade.training.validation.suspects import Suspects
from cascade.training.validation.validate import Validated
from cascade.units import count, format_size

# A 640x480 image has about 750,000 windows, so from here on a hundred of them pass.
LAX_ACCEPTANCE = 1.3e-4
FEW_OBJECTS, FEW_PIXELS = 100, 5_000_000
SMALL_SHARE = 0.15  # of the objects, under 0.8 of the window
STRAINED_SHARE = 1 / 3  # of the stages, at max_trees
COLOUR_SEPARATION = 0.9  # the share of pairs of an object and a false box that their hues order
LEAST_BOXES_COMPARED = 8
# A class is far worse if its recall lies this far under that of the others, on enough objects.
WEAK_CLASS_GAP, LEAST_CLASS_OBJECTS = 0.35, 4
UNLABELLED = "objects without labels"


class Cause(NamedTuple):
    name: str
    text: str
    change: Mapping[str, object] = {}  # keywords of `train` to try next

    def __str__(self) -> str:
        return f"{self.name}: {self.text}"


class Evidence(NamedTuple):
    model: Cascade
    job: Job
    stop: Stop
    acceptance: float  # the share of background windows that the finished cascade lets through
    validated: Validated | None

    @property
    def strained_stages(self) -> int:
        return sum(len(stage.trees) >= self.job.options.max_trees for stage in self.model.stages)

    @property
    def has_no_pattern(self) -> bool:
        if self.model.refiner:  # which does not need one
            return False
        strained = self.strained_stages >= STRAINED_SHARE * len(self.model.stages)
        return strained or self.stop.reason in ("chance", "inseparable")


def objects_among_backgrounds(run: Evidence, suspects: Suspects, sheet: Path | None) -> Cause:
    given = {scene.name for scene in run.job.split.backgrounds}
    backgrounds = [name for name in suspects.images if name in given]
    searched = count(suspects.n_searched, "picture")
    found = (
        f"{len(suspects.images)} of {searched} searched, such as "
        f"{(backgrounds or suspects.images)[0]}, show what looks like the object where no box "
        f"marks one, so the model learns to reject it.{f' See {sheet}.' if sheet else ''}"
    )
    if not backgrounds:
        return Cause(UNLABELLED, f"{found} Label every object (cascade label).")
    return Cause(
        "objects among the backgrounds",
        f"{found} Give backgrounds without the object, or label it there (cascade label).",
        {"neg": "OTHER_BACKGROUNDS"},
    )


def weak_classes(run: Evidence) -> list[Cause]:
    """The classes of which far fewer held-out objects are found, and named, than of the rest."""
    if run.validated is None or len(run.model.classes) < 2:
        return []
    objects, found = Counter[str](), Counter[str]()
    for scene, judged in zip(run.validated.held.scenes, run.validated.judged, strict=True):
        labels = list(map(class_key, scene.labels))
        matches = judged.matches[judged.scores >= run.validated.ours.setting]
        objects.update(labels)
        found.update(label for number, label in enumerate(labels) if number in matches)
    learned = Counter(label for scene in run.job.split.scenes for label in scene.labels)
    causes = []
    for name in run.model.classes:
        own, own_found = objects[class_key(name)], found[class_key(name)]
        if min(own, others := objects.total() - own) < LEAST_CLASS_OBJECTS:
            continue
        if (rest := (found.total() - own_found) / others) - own_found / own >= WEAK_CLASS_GAP:
            text = (
                f"{own_found} of {own} held-out objects of {name} were found and named, and "
                f"{rest:.0%} of the others. It has {count(learned[name], 'box')} to learn from: "
                "add more, and check their labels."
            )
            causes.append(Cause("a weak class", text))
    return causes


def too_few_stages(run: Evidence) -> Cause | None:
    if run.model.refiner:  # which rejects what the stages let through
        return None
    if run.stop.reason != "stages" or run.acceptance < LAX_ACCEPTANCE or run.has_no_pattern:
        return None
    return Cause(
        "too few stages",
        f"after {count(len(run.model.stages), 'stage')}, 1 in {1 / run.acceptance:,.0f} "
        "background windows still passes, and an image has hundreds of thousands.",
        {"stages": max(resolve().stages, 2 * run.job.options.stages), "resume": True},
    )


def _small_objects(run: Evidence) -> Cause | None:
    if (model := run.model).proposer:  # which has no window
        return None
    boxes = [box for scene in run.job.split.scenes if not scene.is_crop for box in scene.objects]
    windows = np.array([model.window_for(box[2:]) for box in boxes]).reshape(-1, 2)
    scales = np.sort((windows / run.job.data.window).max(axis=1))
    if (n_small := int((scales < 0.8).sum())) <= SMALL_SHARE * len(boxes):
        return None
    scale = float(scales[len(scales) // 20])
    smaller = tuple(round(side * scale) for side in run.job.data.window)
    return Cause(
        "objects smaller than the window",
        f"{n_small:,} of {count(len(boxes), 'object')} are well under "
        f"{format_size(run.job.data.window)}, and no scan finds those. Use a smaller window, or "
        f"`cascade detect --enlarge {min(math.ceil(10 / scale) / 10, 8):g}`.",
        {"size": format_size((smaller[0], smaller[1]))} if min(smaller) >= 10 else {},
    )


def _hue(image: Colour, box: NDArray[np.int32] | tuple[int, ...]) -> NDArray[np.float64]:
    """The shares of blue and red in the middle of a box."""
    x, y, w, h = np.maximum(box, 0)
    middle = image[y + h // 4 : y + h - h // 4, x + w // 4 : x + w - w // 4].reshape(-1, 3)
    sums = middle.sum(axis=0, dtype=np.float64) + 1
    shares: NDArray[np.float64] = sums[::2] / sums.sum()
    return shares


def _colour(run: Evidence) -> Cause | None:
    if run.validated is None or run.model.channel or run.model.refiner:
        return None
    true, false = [], []
    for scene, judged in zip(run.validated.held.scenes[:60], run.validated.judged, strict=False):
        if has_colour(image := scene.colour()):
            true += [_hue(image, box) for box in scene.objects]
            false += [_hue(image, box) for box in judged.boxes[judged.matches == FALSE][:5]]
    if min(len(true), len(false)) < LEAST_BOXES_COMPARED:
        return None
    spread = np.linalg.inv(np.cov(np.transpose(true)) + 1e-4 * np.eye(2))
    offsets = (np.subtract(hues, np.median(true, axis=0)) for hues in (true, false))
    near, far = (((offset @ spread) * offset).sum(axis=1) for offset in offsets)
    if (separation := float(np.mean(near[:, None] < far))) < COLOUR_SEPARATION:
        return None
    return Cause(
        "colour would tell them apart",
        f"a cascade sees grey, and hue alone tells an object from a false box {separation:.0%} of "
        "the time. --refine looks at the colours; for cv2, --channel auto does.",
        {"refine": True, "resume": True},
    )


def _no_pattern(run: Evidence) -> Cause | None:
    if not run.has_no_pattern:
        return None
    return Cause(
        "no common pattern",
        "the stages could hardly tell the objects from the backgrounds. A cascade needs a rigid "
        "object, seen from one side and boxed the same way each time. A refiner copes with more.",
        {"refine": True, "resume": True} if run.job.has_scenes else {},
    )


def _little_data(run: Evidence) -> Cause | None:
    wants = []
    if (n_objects := len(run.job.data.crops)) < FEW_OBJECTS:
        wants.append(f"more than {count(n_objects, 'object')}: hundreds, in varied views")
    pixels = run.job.data.backgrounds.n_pixels
    if pixels < FEW_PIXELS or run.stop.reason == "backgrounds":
        kind = "backgrounds" if run.job.inputs.backgrounds else "scenes"
        wants.append(f"more varied {kind} than these {pixels / 1e6:.1f} megapixels")
    return Cause("too little data", f"give {'; and '.join(wants)}.") if wants else None


def causes_of(run: Evidence) -> Iterator[Cause]:
    """The likeliest first."""
    checks = (too_few_stages, _small_objects, _colour, _no_pattern, _little_data)
    return filter(None, (check(run) for check in checks))
