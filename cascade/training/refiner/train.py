"""From a cascade and its pictures to a refiner."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TypeVar

import numpy as np
import torch

from cascade.data.scene import Scene as Picture
from cascade.errors import CascadeWarning
from cascade.model.refiner import SHARE_ONE, Refiner, check_classes
from cascade.model.value import Cascade
from cascade.progress import Note, Progress, Step
from cascade.training.refiner.examples import Examples, Lesson, Sight
from cascade.training.refiner.fit import fit
from cascade.training.refiner.network import Network
from cascade.training.refiner.proposals import (
    Candidates,
    Proposing,
    choose_proposing,
    for_detection,
    try_out,
)
from cascade.training.refiner.scenes import Scene, SceneReader, are_in_colour
from cascade.units import count

STEPS = 2000
SIDE, TAPS = 36, 2
SHAPES = ((4, 2, 16), (3, 2, 32), (3, 1, 32), (3, 1, 32), (4, 1, 32))
CONTEXT = 1.4  # crops have no surroundings, so those get 1
OVERLAP, SUPPORT = 0.35, 0.5
N_CALIBRATION = 512

# These bound the time and the memory that a large set takes.
MOST_PIXELS = {"labelled": 400e6, "background": 60e6, "validation": 20e6}
N_PASTED, N_PASTED_FOR_VALIDATION = (2000, 6000), 300

_Item = TypeVar("_Item")


def train_refiner(
    model: Cascade,
    examples: Sequence[Picture],
    validation: Sequence[Picture],
    backgrounds: Sequence[Picture],
    classes: tuple[str, ...],
    seed: int,
    device: str,
    threads: int,
    progress: Progress,
) -> Refiner | None:
    check_classes(classes)
    random = np.random.default_rng(seed)
    labelled, crops = _parted(examples)
    backdrops = backgrounds if crops else ()
    n_objects = sum(len(picture.boxes or ()) for picture in labelled)
    if not (n_objects or backdrops):
        return None
    # Colour would tell crops from grey backgrounds, and nothing else.
    in_colour = are_in_colour(examples) and (n_objects > 0 or are_in_colour(backgrounds))
    reader = SceneReader(model, classes, in_colour)

    def scenes_of(pictures: Sequence[Picture], kind: str) -> Iterator[Scene]:
        room = MOST_PIXELS[kind]
        for number in random.permutation(len(pictures)):
            yield (scene := reader.read(pictures[number]))
            if (room := room - scene.scanned.size) < 0:
                return

    def pasted(crops: Sequence[Picture], n_copies: int) -> Iterator[Scene]:
        return reader.pasted(crops, backgrounds, n_copies if crops and backgrounds else 0, random)

    def trial_scenes(pictures: Sequence[Picture]) -> list[Scene]:
        labelled, crops = _parted(pictures)
        with_objects = [picture for picture in labelled if picture.boxes]
        scenes = list(scenes_of(with_objects, "validation"))
        return scenes or list(pasted(crops, N_PASTED_FOR_VALIDATION))

    with warnings.catch_warnings(action="ignore", category=CascadeWarning):
        trials = trial_scenes(validation) or trial_scenes(examples)
        crowd = np.quantile([len(p.boxes or ()) for p in labelled] or [len(trials[0].objects)], 0.9)
        how = choose_proposing(model, trials, math.ceil(crowd), threads).how
        lean = try_out(model, for_detection(how, math.ceil(crowd)), trials, threads)
        progress(Note(_proposing_text(model, lean.how, lean.cover)))
        scenes = chain(
            scenes_of(labelled, "labelled"),
            pasted(crops, int(np.clip(len(crops), *N_PASTED))),
            scenes_of(backgrounds, "background"),
        )
        candidates = Candidates(model, how, threads)
        scale = _scale(labelled) if not crops else 1
        lessons = []
        for scene in scenes:
            lessons.append(Lesson.of(scene, candidates.of(scene), scale))
            progress(Step("Finding candidates", len(lessons), 0))

    context = round(SHARE_ONE * (1 if len(crops) > n_objects else CONTEXT))
    sight = Sight(SIDE, 3 if in_colour else 1, context, TAPS)
    drawn = Examples(lessons, sight, model.width / model.height, random, threads)
    with _torch_set_up(seed, device, threads) as place:
        network = Network(sight.side, sight.channels, SHAPES, len(classes)).to(place)
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        fit(network, drawn, STEPS, progress)
        layers = network.quantised(torch.from_numpy(drawn.batch(N_CALIBRATION).patches).to(place))
    return Refiner(
        layers=layers,
        classes=classes,
        overlap=round(OVERLAP * SHARE_ONE),
        support=round(SUPPORT * SHARE_ONE),
        **lean.how._asdict(),
        **sight._asdict(),
    )


def _parted(pictures: Sequence[Picture]) -> tuple[list[Picture], list[Picture]]:
    """The labelled scenes, and the crops."""
    return [p for p in pictures if p.boxes is not None], [p for p in pictures if p.boxes is None]


def _scale(labelled: Sequence[Picture]) -> float:
    """By how much scenes can be shrunk while nearly every object keeps a pixel for each tap."""
    sides = [math.sqrt(w * h) for picture in labelled for _, _, w, h in picture.boxes or ()]
    return min(1, 2 * SIDE * TAPS / float(np.quantile(sides, 0.1)))


def _proposing_text(model: Cascade, how: Proposing, cover: float) -> str:
    reach = f", from up to {count(how.reach, 'pixel')} past the edge" if how.reach else ""
    return (
        f"Refiner: {how.stages} of {count(len(model.stages), 'stage')} propose up to "
        f"{how.most_candidates:,} candidates an image{reach}, covering {cover:.0%} of the objects"
    )


@contextmanager
def _torch_set_up(seed: int, device: str, threads: int) -> Iterator[torch.device]:
    """The device to train on. The calling program gets its threads and random state back."""
    before = torch.get_num_threads()
    on_gpu = device != "cpu" and torch.cuda.is_available()
    torch.set_num_threads(min(threads, 4))
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield torch.device((device if ":" in device else "cuda") if on_gpu else "cpu")
    finally:
        torch.set_num_threads(before)
