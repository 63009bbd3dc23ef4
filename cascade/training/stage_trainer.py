"""Trains one stage after another: draws its positives, mines its negatives, and boosts it."""

import dataclasses
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple, TypeVar

from cascade.backends import choose_device, falling_back, open_backend
from cascade.backends.protocol import Counts, DeviceError, Patches, Scanner, whole
from cascade.data.value import TrainingData
from cascade.model.features import FeatureSpace
from cascade.model.value import BOOST_CODES, Cascade, TrainingRecord
from cascade.progress import Progress, StageBegun
from cascade.training import stopping
from cascade.training.boosting.cache import FeaturePool
from cascade.training.boosting.stage import Boosted, StageSamples, affordable_trees, boost_stage
from cascade.training.budget import seconds_saved_by_gpu, share_out, stage_counts
from cascade.training.mining.harvest import Harvester
from cascade.training.mining.miner import Miner, MiningState
from cascade.training.options import Options
from cascade.training.positives.copies import Copier
from cascade.training.positives.draw import (
    CopiedPositives,
    Drawn,
    PlainPositives,
    Positives,
    stream_number,
)
from cascade.training.positives.warp import Warper
from cascade.training.seeds import Use, stream
from cascade.training.stopping import Stop, target_acceptance
from cascade.units import count, format_memory

CLUTTER_WINDOWS = 2000  # background windows to shine through the copies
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


class Trained(NamedTuple):
    model: Cascade  # with the new stage
    mining: MiningState  # with the negatives that it lets through
    hit_rate: float
    false_alarm: float
    acceptance: float  # the share of background windows that reached it


class _Resident(NamedTuple):
    """A result of `train`, and its parts on the device, which the next stage starts from."""

    trained: Trained
    scanner: Scanner
    pool: Patches


class StageTrainer:
    """Holds what all stages share: the device, the memory budget and the sources of samples."""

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
        self.budget = share_out(data, options, self._space, memory)
        data.backgrounds.limit_cache(self.budget.backgrounds)
        self._features = FeaturePool(self._space)
        self._may_fall_back = device == "auto"
        self._open(choose_device(device, seconds_saved_by_gpu(options, threads, data), progress))

    def _open(self, device: str) -> None:
        """Sets up all that lives on the device."""
        self.backend = backend = open_backend(device, self.threads)
        backgrounds, window, budget = self.data.backgrounds, self.data.window, self.budget
        source = backend.image_source(backgrounds.read, budget.backgrounds)
        harvester = Harvester(backend, source, window, budget.batch, self._helpers, self.threads)
        self._miner = Miner(backgrounds, window, harvester, self.options.seed)
        self._positives: Positives | None = None
        self._last: _Resident | None = None

    def _in_background(self, work: Callable[[], _Result]) -> Callable[[], _Result]:
        """A call that gives the work's result. With several threads the work begins at once."""
        return self._helpers.submit(work).result if self.threads > 1 else work

    def choices(self) -> Iterator[str]:
        """Lines on what was chosen."""
        positives = count(self.n_positives, "positive")
        if self.options.positives == "copies":
            positives += f" (varied copies of {count(len(self.data.crops), 'object')})"
        kind = "LBP" if self.options.feature == "lbp" else "Haar"
        features = count(len(self._space), f"{kind} feature")
        yield f"Each stage: {positives}, {count(self.n_negatives, 'negative')}, {features}"
        yield f"Device: {self.backend.description}"
        if self._memory is not None and self._memory < self.budget.least:
            least, given = format_memory(self.budget.least), format_memory(self._memory)
            yield f"Memory: training needs {least}, and uses that in place of {given}"

    def train(self, model: Cascade, left: MiningState, attempt: int = 0) -> Trained | Stop:
        """The stage that follows those of `model`, or the reason why there is none.

        Each `attempt` at a stage holds out another fold, and draws other copies and features.
        """
        try:
            return self._train(model, left, attempt)
        except DeviceError as error:
            if not self._may_fall_back:
                raise
            self.progress(falling_back(error))
        self._open("cpu")
        return self._train(model, left, attempt)

    def _train(self, model: Cascade, left: MiningState, attempt: int) -> Trained | Stop:
        backend, last = self.backend, self._last
        if last and last.trained.model is model and last.trained.mining is left:
            scanner, pool = last.scanner, last.pool
        else:
            scanner, pool = backend.scanner(model), backend.upload(left.pool)
        self._positives = self._positives or self._source_of_positives()
        positives = self._in_background(partial(self._positives.draw, model, scanner, attempt))
        if isinstance(mined := self._mine(model, scanner, left._replace(pool=pool)), Stop):
            return mined
        if isinstance(boosted := self._boost(model, positives(), mined, attempt), Stop):
            return boosted
        longer = dataclasses.replace(model, stages=(*model.stages, boosted.stage), threshold=None)
        scanner = backend.scanner(longer)
        survivors = self._miner.sift(mined, scanner, len(longer.stages))
        for_checkpoint = survivors._replace(pool=backend.download(survivors.pool))
        trained = Trained(
            longer, for_checkpoint, boosted.hit_rate, boosted.false_alarm, mined.acceptance
        )
        self._last = _Resident(trained, scanner, survivors.pool)
        return trained

    def _source_of_positives(self) -> Positives:
        data, options, backend = self.data, self.options, self.backend
        mirror = options.mirror is True
        if options.positives == "objects":
            return PlainPositives(data, self.n_positives, mirror, backend)
        blank = model_without_stages(data, options)
        warper = Warper(data.crops, data.window, blank.margin, backend)
        any_window = backend.scanner(dataclasses.replace(blank, feature="lbp"))
        nothing = MiningState.fresh(data.window)
        nothing = nothing._replace(pool=backend.upload(nothing.pool))
        clutter = self._miner.top_up(nothing, any_window, CLUTTER_WINDOWS, 1, 0, lambda _: None)
        return CopiedPositives(Copier(warper, options, mirror, clutter.pool), data, options)

    def _mine(self, model: Cascade, scanner: Scanner, left: MiningState) -> MiningState | Stop:
        number, wanted = len(model.stages), self.n_negatives
        target = self.target if number else 0
        passes = self._miner.passes_for(self.options.passes)
        mined = self._miner.top_up(left, scanner, wanted, passes, target, self.progress)
        stop = stopping.reached(mined.acceptance, target)
        return stop or stopping.run_dry(mined, wanted, number, passes) or mined

    def _boost(
        self, model: Cascade, drawn: Drawn, mined: MiningState, attempt: int
    ) -> Boosted | Stop:
        options, number, acceptance = self.options, len(model.stages), mined.acceptance
        fitted, held_out = drawn
        if not fitted.found:
            return stopping.NO_POSITIVES
        counts = Counts(fitted.found, len(mined.pool), held_out.found)
        self.progress(
            StageBegun(number, counts.positives, fitted.tried, counts.negatives, acceptance)
        )
        patches = self.backend.gather([*fitted.selections, whole(mined.pool), *held_out.selections])

        random = stream(options.seed, Use.FEATURES, stream_number(number, attempt))
        features = self._features.sample(options.features_per_stage, random)
        affordable = None
        if options.stopping == "budget":
            n_objects = len(self.data.crops)
            affordable = affordable_trees(options.tree_budget, n_objects, acceptance)
        boosted = boost_stage(
            self.backend,
            StageSamples(patches, counts),
            features,
            options,
            self.budget.stage,
            random,
            self.progress,
            affordable,
        )
        return stopping.INSEPARABLE if boosted is None or boosted.false_alarm == 1 else boosted
