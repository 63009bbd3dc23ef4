"""From the scenes to a model's networks: first whatever proposes, then the refiner."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cascade.data.mosaic import mosaics
from cascade.data.scene import Scene, has_scenes, objects_of, usual_side
from cascade.detection.channel import has_colour, scanned_pixels
from cascade.detection.networks import ProposerRun, distinct_edges
from cascade.media.images import Decoded, to_grey
from cascade.model.networks import LEAST_SIZE, LEVEL_LEAST, OUTPUT_ONE, SHARE_ONE, Proposer, Refiner
from cascade.model.value import Cascade
from cascade.progress import Note, Progress, Step
from cascade.training.networks import proposing
from cascade.training.networks.descent import NO_CANDIDATES, Descent
from cascade.training.networks.poses import Poses, poses_of
from cascade.training.networks.recipe import PROPOSER, REFINER, Design
from cascade.training.networks.sheets import ObjectSizes, Sheet, Sheets
from cascade.training.options import Options
from cascade.training.seeds import Use, stream
from cascade.training.split import Split
from cascade.units import count

# As log2 of the odds: the least confidence of a candidate, and of one that the refiner learns from.
LEAST_ODDS, LEAST_ODDS_TO_LEARN = -7 * OUTPUT_ONE // 2, -4 * OUTPUT_ONE
OVERLAP = 0.6
# A proposer and the refiner err differently, so each has part of the say in a box and its score.
REFINER_SAY, SUPPORT = 0.6, 1.25
SUPPORT_OF_STUMPS, LOOKS_AFTER_STUMPS = 0.5, 2  # their candidates fit less well, and say less
# Candidates are the refiner's hard examples. They come from as many sheets as this work allows.
CANDIDATE_WORK = 60e9
LEAST_PASTED, PASTED_PER_SCENE = 2000, 16
AMPLE_OBJECTS = 120  # fewer get fewer steps, down to a half
# In busy scenes the refiner has far more to learn. Beyond this many candidates, it takes a further
# step for every two. With classes it takes at least its usual steps again. The further steps are
# never more than twice its usual ones, or than this limit.
USUAL_CANDIDATES, MOST_FURTHER_STEPS = 2000, 2600
USUAL_TURN = 14  # the option's value for which the recipes are written


def are_in_colour(scenes: Sequence[Scene]) -> bool:
    """Whether at least half of a sample is."""
    sample = scenes[:: max(1, len(scenes) // 7)]
    return 2 * sum(has_colour(scene.colour()) for scene in sample) >= len(sample)


def scenes_to_learn(split: Split, stumps: Cascade, seed: int) -> list[Scene]:
    """The labelled scenes, the crops pasted on backgrounds, and the backgrounds."""
    scenes = [scene for scene in split.scenes if not scene.is_crop]
    if crops := objects_of(scene for scene in split.scenes if scene.is_crop):
        random, window = stream(seed, Use.PASTING), (stumps.width, stumps.height)
        n_pasted = len(crops) if scenes else max(len(crops), LEAST_PASTED)
        chosen = [crops[number] for number in np.resize(random.permutation(len(crops)), n_pasted)]
        backdrops = split.backgrounds or [scene for scene in scenes if not scene.regions]
        scenes += mosaics(chosen, PASTED_PER_SCENE, window, random, backdrops)
    return scenes + split.backgrounds


def adjusted(design: Design, options: Options, from_crops: bool = False) -> Design:
    """With examples that vary as the options say."""
    recipe = design.recipe
    colours = {
        name: getattr(recipe, name) * options.colour_change
        for name in ("tint", "light", "haze", "saturation")
    }
    recipe = recipe._replace(
        **colours,
        turn=recipe.turn * min(options.turn, 45) / USUAL_TURN,
        paste=options.paste,
        context=1 if from_crops else recipe.context,  # crops have no surroundings
    )
    return design._replace(recipe=recipe)


def proposer_of(descent: Descent, sizes: ObjectSizes) -> Proposer:
    least = max(sizes.least, LEAST_SIZE)
    largest = max(sizes.largest, least)
    return Proposer(descent.layers(), descent.channels, least, largest, LEAST_ODDS)


def refiner_of(
    descent: Descent, classes: tuple[str, ...], stumps: proposing.StumpProposer | None = None
) -> Refiner:
    """For the candidates of these stumps, or else of a proposer."""
    return Refiner(
        descent.layers(1 if stumps else REFINER_SAY),
        descent.channels,
        descent.design.side,
        stages=stumps.stages if stumps else 0,
        classes=classes,
        context=round(descent.design.recipe.context * SHARE_ONE),
        taps=4,
        looks=LOOKS_AFTER_STUMPS if stumps else 1,
        reach=stumps.reach if stumps else 0,
        overlap=round(OVERLAP * SHARE_ONE),
        support=round((SUPPORT_OF_STUMPS if stumps else SUPPORT) * SHARE_ONE),
    )


class NetworkJob:
    """Trains the networks for `stumps`, whose stages it needs only at the end.

    `classes` is empty unless several are to be told apart. The threshold is left to validation.
    """

    def __init__(
        self, stumps: Cascade, split: Split, classes: tuple[str, ...], options: Options, memory: int
    ) -> None:
        self._split, self._classes, self._options = split, classes, options
        self._scenes = scenes_to_learn(split, stumps, options.seed)
        self._from_crops = not has_scenes(split.scenes)
        # Colour would tell crops from grey backgrounds, and nothing else.
        in_colour = are_in_colour(split.scenes) and (
            not self._from_crops or are_in_colour(split.backgrounds or split.scenes)
        )
        self.sheets = Sheets(self._scenes, classes, in_colour, memory)
        self._channels, self._threads = 3 if in_colour else 1, 1
        least = max(self.sheets.sizes.least, LEAST_SIZE)
        size = sorted((scene.size for scene in split.scenes), key=math.prod)[len(split.scenes) // 2]
        self._dense_work = _dense_work(math.prod(size), least)
        self._stumps_may_propose = self._from_crops or (
            bool(split.held.n_objects) and proposing.scan_work(stumps, size) < self._dense_work
        )
        self._poses, self._proposer = Poses([0], []), list[Proposer]()
        self._first_part = self._start()

    def _start(self) -> Iterator[Step]:
        """The work that needs no stumps."""
        for done in self.sheets.read(self._options.seed, self._threads):
            yield Step("Reading scenes in colour", done, len(self._scenes))
        options = self._options
        self._poses = poses_of(self.sheets.all, len(self._classes), options.mirror, options.turn)
        if not self._stumps_may_propose:
            yield from self._train_proposer()

    @contextmanager
    def head_start(self, threads: int) -> Iterator[None]:
        """Works on this many threads beside the block, as far as it gets."""
        ended, self._threads = threading.Event(), threads

        def work() -> None:
            while not ended.is_set() and next(self._first_part, None):
                pass

        with ThreadPoolExecutor(1) as beside:
            working = beside.submit(work)
            try:
                yield
            finally:
                ended.set()
        working.result()

    def finish(self, stumps: Cascade, threads: int, progress: Progress) -> Cascade:
        """The model with its networks. The threads do not change them."""
        self._threads = threads
        for step in self._first_part:
            progress(step)
        progress(Note(f"Networks: they learn the objects {self._poses}"))
        trial = self._try_stumps(stumps) if self._stumps_may_propose else None
        if trial:
            how, proposer = trial.proposer, None
            stages = f"{how.stages} of {count(len(stumps.stages), 'stage')}"
            progress(Note(f"Candidates: from {stages}, covering {trial.cover:.0%} of the objects"))
            candidates = self._candidates(lambda sheet: self._stump_candidates(how, sheet))
        else:
            for step in () if self._proposer else self._train_proposer():
                progress(step)
            (proposer,) = self._proposer
            candidates = self._candidates(dense_candidates(proposer, threads))

        steps = self._options.refiner_steps
        further = max((len(candidates) - USUAL_CANDIDATES) // 2, steps if self._classes else 0)
        steps += min(further, 2 * steps, MOST_FURTHER_STEPS)
        descent = self._descent(REFINER, steps, Use.REFINER, candidates)
        for step in self._descend(descent):
            progress(step)
        refiner = refiner_of(descent, self._classes, trial.proposer if trial else None)
        side = None if self._from_crops else usual_side(self._split.scenes)
        return replace(stumps, proposer=proposer, refiner=refiner, scene_side=side)

    def _try_stumps(self, stumps: Cascade) -> proposing.Trial | None:
        """Crops have no scenes to train a proposer on, so for them the stumps always propose."""
        held = self._scenes if self._from_crops else self._split.held.scenes
        scenes = [scene for scene in held if scene.boxes]
        most_work = math.inf if self._from_crops else self._dense_work
        trial = proposing.choose_stages(stumps, scenes, most_work, self._threads)
        is_good = trial.cover >= proposing.ENOUGH_COVER and trial.work < most_work
        return trial if is_good or self._from_crops else None

    def _train_proposer(self) -> Iterator[Step]:
        descent = self._descent(PROPOSER, self._options.proposer_steps, Use.PROPOSER)
        yield from self._descend(descent)
        self._proposer = [proposer_of(descent, self.sheets.sizes)]

    def _descent(
        self,
        design: Design,
        n_steps: int,
        use: Use,
        candidates: NDArray[np.float32] = NO_CANDIDATES,
    ) -> Descent:
        n_objects = sum(len(scene.objects) for scene in self._split.scenes)
        n_steps = math.ceil(n_steps * min(max(n_objects / AMPLE_OBJECTS, 0.5), 1))
        design = adjusted(design, self._options, self._from_crops)
        random = stream(self._options.seed, use)
        return Descent(design, self.sheets.all, self._poses, n_steps, random, candidates)

    def _descend(self, descent: Descent) -> Iterator[Step]:
        while not descent.is_done:
            descent.go_on(self._threads)
            self.sheets.release()
            yield Step(f"Training the {descent.design.name}", descent.n_done, descent.n_steps)

    def _candidates(self, edges_in: Callable[[Sheet], NDArray[np.float64]]) -> NDArray[np.float32]:
        def released(sheet: Sheet) -> NDArray[np.float64]:
            self.sheets.release()
            return edges_in(sheet)

        order = stream(self._options.seed, Use.CANDIDATES).permutation(len(self.sheets.all))
        return candidates_in(self.sheets.all, order, released, CANDIDATE_WORK)

    def _stump_candidates(self, how: proposing.StumpProposer, sheet: Sheet) -> NDArray[np.float64]:
        pixels = sheet.levels[0]
        picture = Decoded(to_grey(pixels), pixels if self._channels == 3 else None)
        return how.edges(scanned_pixels(picture, how.model), sheet.least / self.sheets.sizes.least)


def _dense_work(n_pixels: int, least: float) -> float:
    """Of a proposer's levels, each of which has a quarter of the pixels of the one before."""
    return proposing.PIXEL_WORK * n_pixels * LEVEL_LEAST * LEVEL_LEAST / (least * least) * 4 / 3


def dense_candidates(proposer: Proposer, threads: int) -> Callable[[Sheet], NDArray[np.float64]]:
    """Gives the edges of the candidates in a sheet that the refiner learns from."""
    run = ProposerRun(replace(proposer, least_odds=LEAST_ODDS_TO_LEARN), threads)

    def edges_in(sheet: Sheet) -> NDArray[np.float64]:
        least = max(round(sheet.least), LEAST_SIZE)
        return distinct_edges(run.candidates(sheet.levels[0], least, round(sheet.largest)))

    return edges_in


def candidates_in(
    sheets: Sequence[Sheet],
    order: Iterable[int],
    edges_in: Callable[[Sheet], NDArray[np.float64]],
    most_work: float,
) -> NDArray[np.float32]:
    """Rows of a sheet's number and four edges, from as many sheets as the work allows."""
    rows, work = [], 0.0
    for number in order:
        edges = edges_in(sheet := sheets[number])
        rows.append(np.column_stack([np.full(len(edges), number), edges]))
        work += _dense_work(math.prod(sheet.levels[0].shape[:2]), sheet.least)
        if work > most_work:
            break
    return np.vstack(rows).astype(np.float32)
