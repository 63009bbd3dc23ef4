"""Short trial runs that choose the options, and the channel, which suit the object."""

import math
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from cascade.data.inputs import Inputs
from cascade.errors import CascadeError, OptionError
from cascade.model.value import Cascade, Channel
from cascade.progress import Event, Note, Progress, StageDone, Step, ignore
from cascade.training.channel import candidate_channels
from cascade.training.job import Job, Machine, finding_nothing, window_of
from cascade.training.options import Options
from cascade.training.seeds import Use, stream
from cascade.training.split import split
from cascade.training.stage_trainer import model_without_stages
from cascade.training.validation.validate import TIGHT_IOU, affordable, misses, sweep_held_out
from cascade.units import format_size

DEFAULT_TRIALS = 8
# A trial has at most these, and takes about a quarter of a default run.
TRIAL_LIMITS = {
    "copies": 4000,
    "num_neg": 2500,
    "tree_budget": 20,
    "max_trees": 40,
    "features_per_stage": 1500,
    "features_per_tree": 400,
    "stages": 12,
}
TRIAL_ACCEPTANCE = 3e-5
# A recipe that doubles the scan time wins only if it also removes a twentieth of the misses.
COST_EXPONENT = 0.07
MISS_FLOOR = 0.02  # below it, differences are a few objects

# Each is tried on top of the best so far. Those that most often helped on validation come first.
CHANGES: tuple[dict[str, Any], ...] = (
    {"max_depth": 2},
    {"window_area": 1000},
    {"margin": 0.1},
    {"max_depth": 3},
    {"turn": 40},
    {"mirror": True},
    {"window_area": 1400},
    {"margin": 0.16},
    {"window_area": 400},
    {"turn": 180},
    {"margin": 0.05},
    {"turn": 5},
    {"mirror": False},
    {"window_area": 1800},
    {"max_depth": 4},
    {"turn": 90},
)
# The winner also gets a longer run, which trials are too short to judge. These factors took the
# misses on validation scenes down by a sixth, for a third more time.
LONGER = {
    "copies": 1.5,
    "num_neg": 4 / 3,
    "tree_budget": 1.75,
    "max_trees": 1.5,
    "shrinkage": 0.8,
    "stop_acceptance": 0.25,
}
# With networks, the trials change what they learn from, and have this share of their steps.
NETWORK_CHANGES: tuple[dict[str, Any], ...] = (
    {"paste": 0.0},
    {"colour_change": 0.4},
    {"turn": 35},
    {"paste": 0.5},
    {"colour_change": 2.0},
    {"mirror": True},
    {"turn": 180},
    {"turn": 4},
    {"mirror": False},
    {"colour_change": 0.0},
    {"paste": 0.8},
)
NETWORKS_LONGER: dict[str, float] = {"proposer_steps": 2, "refiner_steps": 2}
TRIAL_STEPS = 0.25
MOST_TRIALS = len(CHANGES) + 1


def count_trials(tune: bool | int | None) -> int:
    if isinstance(tune, bool | None):
        return DEFAULT_TRIALS if tune else 0
    if not isinstance(tune, int) or tune < 0:
        raise OptionError(f"tune (--tune) takes a number of trials, such as 8, not {tune!r}")
    return min(tune, MOST_TRIALS)


class NothingHeldOutError(CascadeError):
    pass


class Trial(NamedTuple):
    miss: float
    cost: float  # tests per window, in a scan

    @property
    def loss(self) -> float:
        return float(f"{(self.miss + MISS_FLOOR) * self.cost**COST_EXPONENT:.6g}")


FAILED = Trial(math.inf, 1)


def _scan_cost(model: Cascade, stages: list[StageDone]) -> float:
    """A tree is a test per level. Resizing and summing a window's pixels costs about three."""
    tests = 3 + model.record.max_depth * math.fsum(s.trees * s.acceptance for s in stages)
    # A larger window needs fewer of the finest scales to find the same objects, or more.
    least = model.window_for(model.sizes[0])[0] if model.sizes else 0
    scale = max(least / model.width, 1)
    return tests / scale**2 * (4 if scale >= 2 else 1)


class Trials:
    """Judges what will be shipped: the networks if there are to be any, and else the stumps."""

    def __init__(
        self, inputs: Inputs, networks: bool, machine: Machine, progress: Progress
    ) -> None:
        self._inputs, self._networks = inputs, networks
        self._machine, self._progress = machine, progress

    def _job(self, options: Options, channel: Channel | None) -> Job:
        job = Job(self._inputs, options, channel, self._machine, ignore, for_trial=True)
        if not job.split.held.n_objects:
            raise NothingHeldOutError(
                "trials need held-out data to be judged on. Give at least 30 crops or 10 labelled "
                "scenes, or --val; or leave out --tune and --channel auto."
            )
        return job

    def run_networks(self, options: Options) -> Trial:
        steps: dict[str, Any] = {
            key: math.ceil(TRIAL_STEPS * getattr(options, key)) for key in NETWORKS_LONGER
        }
        job = self._job(replace(options, **steps), None)
        stumps = job.runnable(finding_nothing(model_without_stages(job.data, options)))
        model = job.with_networks(
            stumps, lambda e: self._progress(e) if isinstance(e, Step) else None
        )
        held, method = job.split.held, self._machine.method._replace(iou=TIGHT_IOU)
        sweeps = sweep_held_out(model, held, method)
        return Trial(misses(sweeps[0].curve(held.n_objects)), 1) if sweeps else FAILED

    def run(self, options: Options, channel: Channel | None) -> Trial:
        limits: dict[str, Any] = {
            key: min(getattr(options, key), most) for key, most in TRIAL_LIMITS.items()
        }
        early = max(options.stop_acceptance, TRIAL_ACCEPTANCE)
        short = replace(options, **limits, stop_acceptance=early)
        stages: list[StageDone] = []

        def record(event: Event) -> None:
            if isinstance(event, StageDone):
                stages.append(event)
                self._progress(Step("Trial, stages", len(stages), 0))

        try:
            job = self._job(short, channel)
            state = deque(job.grow(record), 1).pop()
        except NothingHeldOutError:
            raise
        except CascadeError:  # such as a window that no background holds
            return FAILED
        held = job.split.held
        if not state.model.stages or state.mining is None:
            return FAILED
        model, held = job.runnable(state.model), affordable(held, state.mining.acceptance)
        sweeps = sweep_held_out(model, held, self._machine.method)
        if sweeps is None or not held.n_objects:
            return FAILED
        return Trial(misses(sweeps[0].curve(held.n_objects)), _scan_cost(model, stages))

    def best_channel(self, options: Options) -> Channel | None:
        random = stream(options.seed, Use.CHANNEL)
        mixes = []
        if not self._inputs.cutout:
            mixes = candidate_channels(split(self._inputs, options, ignore, for_trial=True), random)
        if not mixes:
            self._progress(
                Note("Channel: grey. A mix needs several objects and backgrounds in colour.")
            )
            return None
        trials: dict[Channel | None, Trial] = {}
        for mix in (None, *mixes):
            trials[mix] = self.run(options, mix)
            self._progress(Note(f"Channel trial: misses {trials[mix].miss:.3f} with {_words(mix)}"))
        best = min(trials, key=lambda mix: trials[mix].miss)
        self._progress(Note(f"Channel: {_words(best)}"))
        return best

    def _changes(self, fixed: Collection[str]) -> Iterator[Mapping[str, Any]]:
        positives = self._inputs.positives
        closed = set(fixed)
        if any(scene.is_crop for scene in positives):  # crops have no surroundings to show
            closed.add("margin")
        if "size" in closed or any(scene.from_vec for scene in positives):
            closed.add("window_area")
        changes = NETWORK_CHANGES if self._networks else CHANGES
        return filter(None, ({k: v for k, v in c.items() if k not in closed} for c in changes))

    def best_options(
        self, start: Options, channel: Channel | None, n_trials: int, fixed: Collection[str]
    ) -> dict[str, Any]:
        """The changes to `start` that did best. Options that are `fixed` stay."""
        own = "Paste  Colours" if self._networks else "Window  Margin  Depth"
        self._progress(
            Note(f"Trial  {own}  Turn  Mirror  Misses" + "  Scan time" * (not self._networks))
        )
        best: dict[str, Any] = {}
        best_loss, first_cost = math.inf, 0.0
        tried: set[str] = set()
        for change in ({}, *self._changes([*fixed, *(["size"] if start.size else [])])):
            options = replace(start, **best | dict(change))
            if (recipe := self._columns(options)) in tried or len(tried) == n_trials:
                continue
            tried.add(recipe)
            trial = self.run_networks(options) if self._networks else self.run(options, channel)
            first_cost = first_cost or trial.cost
            is_best = trial.loss < best_loss
            if is_best:
                best, best_loss = best | dict(change), trial.loss
            cost = "" if self._networks else f"  {trial.cost / first_cost:8.1f}x"
            row = f"{len(tried):5}  {recipe}  {min(trial.miss, 1):6.3f}{cost}"
            self._progress(Note(row + ("  best so far" if is_best else "")))
        longer = NETWORKS_LONGER if self._networks else LONGER
        return best | {key: _times(start, key, longer[key]) for key in longer if key not in fixed}

    def _columns(self, options: Options) -> str:
        window = format_size(window_of(self._inputs, options))
        own = f"{window:>6}  {options.margin:6g}  {options.max_depth:5}"
        own = f"{options.paste:5g}  {options.colour_change:7g}" if self._networks else own
        return f"{own}  {options.turn:4g}  {str(options.mirror).lower():>6}"


def _times(options: Options, key: str, factor: float) -> float:
    value = getattr(options, key)
    scaled: float = value * factor
    return round(scaled) if isinstance(value, int) else float(f"{scaled:.3g}")


def _words(mix: Channel | None) -> str:
    return "grey" if mix is None else "{:.2f} B {:+.2f} G {:+.2f} R {:+.0f}".format(*mix.matrix[0])
