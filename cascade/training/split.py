"""Divides the inputs, by their content, into what is learned from and what measures the result."""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from cascade.data.inputs import NO_BACKGROUNDS, Inputs
from cascade.data.mosaic import mosaics
from cascade.data.scene import Object, Scene
from cascade.data.value import Indices
from cascade.errors import CascadeError
from cascade.evaluation.truth import as_truth
from cascade.progress import Progress, Warn, ignore
from cascade.training.options import Options
from cascade.training.seeds import Use, stream
from cascade.training.similar import held_out_groups
from cascade.units import count

LEAST_SPARE_OBJECTS = 3
# More than this sharpens the estimate too little to be worth its time.
MOST_SPARE_OBJECTS, MOST_SPARE_PIXELS = 400, 10_000_000
MOSAICS = 10  # so that some can choose a threshold while the others are measured at it
# Trials are judged on scenes of their own, so that the closing figures come from scenes that chose
# nothing. Telling two recipes apart takes more scenes than measuring one.
TRIAL_SHARE = 0.25

HeldOutUnit = Literal["objects", "scenes", "runs"]


class HeldOut(NamedTuple):
    """Scenes with boxes, of which nothing is learned. There may be none."""

    # "given": the user's validation scenes. "scenes": whole scenes that were held out.
    # "objects": mosaics of held-out objects, then held-out backgrounds.
    kind: Literal["given", "scenes", "objects"]
    scenes: list[Scene]
    groups: list[int]  # per scene; those of one group are too alike to count as several

    @property
    def n_objects(self) -> int:
        return sum(len(scene.objects) for scene in self.scenes)

    def __str__(self) -> str:
        objects = count(self.n_objects, "object")
        if self.kind != "objects":
            return f"{objects} in {count(len(self.scenes), 'scene')}"
        pixels = sum(scene.n_pixels for scene in self.scenes if not scene.objects)
        return f"{objects} and {pixels / 1e6:.1f} megapixels of backgrounds"


class Split(NamedTuple):
    scenes: list[Scene]  # the positives to learn from: labelled scenes, and crops
    backgrounds: list[Scene]  # those to learn from, among the ones that were given as such
    held: HeldOut
    # The stumps' share: at most `num_pos` objects, and backgrounds with the labelled scenes.
    objects: list[Object]
    folds: Indices | None
    mined: list[Scene]


def _unlike(scenes: list[Scene], others: list[Scene]) -> list[Scene]:
    digests = {scene.digest for scene in others}
    return [scene for scene in scenes if scene.digest not in digests]


def _whole_scenes(
    inputs: Inputs, share: float, random: np.random.Generator, in_runs: bool = True
) -> HeldOut | None:
    groups = held_out_groups([s for s in inputs.positives if not s.is_crop], share, random, in_runs)
    scenes = [scene for group in groups for scene in group]
    numbers = [number for number, group in enumerate(groups) for _ in group]
    return HeldOut("scenes", as_truth(scenes, ignore), numbers) if scenes else None


def _without(inputs: Inputs, held: HeldOut, progress: Progress) -> Inputs:
    backgrounds = _unlike(inputs.backgrounds, held.scenes)
    if copies := _unlike(inputs.backgrounds, backgrounds):
        left_out = f"left out {count(len(copies), 'background')}, such as {copies[0].name}"
        progress(Warn(f"{left_out}, since the same images are among the validation scenes."))
    return inputs._replace(
        positives=_unlike(inputs.positives, held.scenes), backgrounds=backgrounds
    )


def split(
    inputs: Inputs,
    options: Options,
    progress: Progress,
    holds_out: HeldOutUnit = "runs",
    for_trial: bool = False,
) -> Split:
    """Holds out the validation scenes, or else whole scenes, or else objects and backgrounds."""
    held, seed, share = None, options.seed, options.hold_out
    if given := inputs.validation:
        held = HeldOut("given", as_truth(given, progress), list(range(len(given))))
    elif share and holds_out != "objects":
        held = _whole_scenes(inputs, share, stream(seed, Use.SCENES), holds_out == "runs")
    inputs = _without(inputs, held, progress) if held else inputs
    if for_trial and (own := _whole_scenes(inputs, TRIAL_SHARE, stream(seed, Use.TRIAL_SCENES))):
        inputs, held = _without(inputs, own, progress), own
    if not (mined := inputs.mined):
        raise CascadeError(NO_BACKGROUNDS)

    objects, random = inputs.objects(seed, progress), stream(seed, Use.HOLD_OUT)
    spare, fitted, folds = _deal_objects(objects, options, held is None, random)
    spare_objects = [objects[index] for index in spare]
    spare_backgrounds = [] if held else _spare_backgrounds(mined, share, random)
    if held is None:
        per_mosaic = math.ceil(len(spare) / MOSAICS) or 1
        scenes = mosaics(spare_objects, per_mosaic, inputs.window, stream(seed, Use.VALIDATION))
        scenes += map(_as_background, spare_backgrounds)
        held = HeldOut("objects", scenes, list(range(len(scenes))))
    spares = [each.scene for each in spare_objects] + spare_backgrounds
    return Split(
        _unlike(inputs.positives, spares) or inputs.positives,
        _unlike(inputs.backgrounds, spares),
        held,
        [objects[index] for index in fitted],
        folds,
        _unlike(mined, spare_backgrounds),
    )


def _as_background(scene: Scene) -> Scene:
    grey, ignored = scene.grey, scene.regions
    return replace(scene, boxes=(), labels=(), ignored=ignored, read_grey=grey, cached=None)


def _deal_objects(
    objects: list[Object], options: Options, keeps_spares: bool, random: np.random.Generator
) -> tuple[Indices, Indices, Indices | None]:
    """The objects to hold out, those to fit, and the latter's folds. A group stays together."""
    groups, share = np.array([each.group for each in objects]), options.hold_out
    rank = random.permutation(n_groups := int(groups.max()) + 1)[groups]
    n_spare = min(int(n_groups * share), MOST_SPARE_OBJECTS)
    n_spare = n_spare if keeps_spares and n_spare >= LEAST_SPARE_OBJECTS else 0
    fitted = np.flatnonzero(rank >= n_spare)
    if options.num_pos and options.positives == "copies":  # else each stage counts them out anew
        fitted = np.sort(random.permutation(fitted)[: options.num_pos])
    ranks, places = np.unique(rank[fitted], return_inverse=True)
    folds = places % round(1 / share) if len(ranks) * share >= LEAST_SPARE_OBJECTS else None
    return np.flatnonzero(rank < n_spare), fitted, folds


def _spare_backgrounds(
    mined: list[Scene], share: float, random: np.random.Generator
) -> list[Scene]:
    pixels = np.array([scene.n_pixels for scene in mined])
    order = random.permutation(len(pixels))[: int(len(pixels) * share)]
    ends = np.cumsum(pixels[order])
    fits = (ends - pixels[order] < MOST_SPARE_PIXELS) & (ends <= 2 * share * pixels.sum())
    spare = [mined[index] for index in np.sort(order[fits])]
    return spare if _unlike(mined, spare) else []  # all may be copies of one picture
