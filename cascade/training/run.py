"""What stays the same from stage to stage: the device, the budget, and where samples come from."""

import dataclasses
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import cached_property
from typing import TypeVar

import numpy as np

from cascade.backends import choose_device, open_backend
from cascade.data.augment import Warper
from cascade.data.value import TrainingData
from cascade.model.features import FeatureSpace
from cascade.model.value import BOOST_CODES, Cascade, TrainingRecord
from cascade.progress import Note, Progress
from cascade.training.budget import cpu_seconds, share_out, stage_counts
from cascade.training.cache import FeaturePool
from cascade.training.copies import Copier
from cascade.training.harvest import Harvester
from cascade.training.holdout import hold_out
from cascade.training.mining import Miner, MiningState
from cascade.training.mirror import mirror_is_harmless
from cascade.training.options import Options
from cascade.training.positives import CopiedPositives, PlainPositives, Positives
from cascade.training.stopping import target_acceptance
from cascade.units import count, format_memory

CLUTTER_WINDOWS = 2000
_Result = TypeVar("_Result")


def model_without_stages(data: TrainingData, options: Options) -> Cascade:
    record = TrainingRecord(
        BOOST_CODES[options.boost],
        options.min_hit_rate,
        options.max_false_alarm,
        options.weight_trim,
        options.max_depth,
        options.max_trees,
        options.haar_mode if options.feature == "haar" else "BASIC",
    )
    # Crops have no surroundings to show.
    share = options.margin if all(crop.in_scene for crop in data.crops) else 0
    margin = (int(data.window[0] * share), int(data.window[1] * share))
    return Cascade(options.feature, *data.window, (), record, margin)


class Run:
    def __init__(
        self,
        data: TrainingData,
        options: Options,
        progress: Progress,
        device: str,
        threads: int,
        memory: int | None,
        helpers: Executor,
    ) -> None:
        self.data, self.options, self.progress, self.threads = data, options, progress, threads
        self._memory, self._helpers = memory, helpers
        self._space = FeatureSpace(options.feature, *data.window, options.haar_mode)
        self.n_positives, self.n_negatives = stage_counts(data, options)
        self.target = target_acceptance(options)
        most_objects = options.num_pos if options.copies else None  # else each stage takes its own
        self.holdout = hold_out(data, options.hold_out, most_objects, options.seed)
        self.budget = budget = share_out(data, options, self._space, memory)
        seconds = cpu_seconds(data, options, self._space, self.target) / threads
        self.backend = open_backend(choose_device(device, seconds), threads)

        backgrounds, window = data.backgrounds, data.window
        backgrounds.limit_cache(budget.backgrounds)
        source = self.backend.image_source(backgrounds.read, budget.backgrounds)
        harvester = Harvester(self.backend, source, window, budget.batch, helpers, threads)
        self.miner = Miner(backgrounds, self.holdout.backgrounds, window, harvester, options.seed)

    def meanwhile(self, work: Callable[[], _Result]) -> Callable[[], _Result]:
        """A call that gives the work's result. With several threads the work begins at once."""
        return self._helpers.submit(work).result if self.threads > 1 else work

    def choices(self) -> Iterator[str]:
        """Lines on what was chosen."""
        holdout = self.holdout
        positives = count(self.n_positives, "positive")
        if self.options.copies:
            positives += f" (varied copies of {count(len(holdout.objects), 'object')})"
        kind = "LBP" if self.options.feature == "lbp" else "Haar"
        features = count(len(self._space), f"{kind} feature")
        yield f"Each stage: {positives}, {count(self.n_negatives, 'negative')}, {features}"
        if len(holdout.spare_objects) or len(holdout.spare_backgrounds):
            objects = count(len(holdout.spare_objects), "object")
            backgrounds = count(len(holdout.spare_backgrounds), "background")
            yield f"Held out for the estimate: {objects}, {backgrounds}"
        yield f"Device: {self.backend.description}"
        if self._memory is not None and self._memory < self.budget.least:
            least, given = format_memory(self.budget.least), format_memory(self._memory)
            yield f"Memory: training needs {least}, and uses that in place of {given}"

    @cached_property
    def features(self) -> FeaturePool:
        return FeaturePool(self._space)

    @cached_property
    def positives(self) -> Positives:
        data, options, holdout, threads = self.data, self.options, self.holdout, self.threads
        mirror = options.mirror is True
        if not options.copies:
            return PlainPositives(data.crops, holdout, self.n_positives, mirror, threads)
        blank = model_without_stages(data, options)
        warper = Warper(data.crops, data.window, blank.margin, threads)
        if options.mirror == "auto":
            groups = np.array([data.crops[i].group for i in holdout.objects])
            mirror = mirror_is_harmless(warper, holdout.objects, groups, options.seed, threads)
            verdict = "yes, objects look alike both ways" if mirror else "no; --mirror adds them"
            self.progress(Note(f"Mirror images: {verdict}"))
        any_window = self.backend.scanner(dataclasses.replace(blank, feature="lbp"))
        nothing = MiningState.fresh(data.window)
        clutter = self.miner.top_up(nothing, any_window, CLUTTER_WINDOWS, 1, 0, lambda _: None)
        copier = Copier(warper, options, mirror, clutter.pool)
        return CopiedPositives(copier, holdout, options, threads)
