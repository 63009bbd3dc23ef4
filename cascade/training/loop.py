"""The stage loop. It knows neither the device nor the kind of feature."""

import dataclasses
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from cascade.backends.protocol import Counts
from cascade.data.value import TrainingData
from cascade.model.value import Cascade
from cascade.progress import Note, Progress, StageBegun, StageDone, Warn
from cascade.threads import thread_count
from cascade.training import stopping
from cascade.training.advice import warnings_about
from cascade.training.boost import Boosted, StageSamples, affordable_trees, boost_stage
from cascade.training.estimate import estimate
from cascade.training.mining import MiningState, sift
from cascade.training.options import Options
from cascade.training.positives import Drawn
from cascade.training.run import Run, model_without_stages
from cascade.training.seeds import Use, stream
from cascade.training.state import State, Stop


def grow(
    data: TrainingData,
    options: Options,
    progress: Progress,
    start: State | None = None,
    *,
    device: str = "auto",
    threads: int | None = None,
    memory: int | None = None,
) -> Iterator[State]:
    """Yield the state after each new stage, and once more with the reason for stopping.

    `start` may hold just a model, whose stages are kept. The last model may have no stage.
    """
    threads = thread_count(threads)
    model = start.model if start else model_without_stages(data, options)
    expected = options.max_false_alarm ** len(model.stages)
    mining = (start and start.mining) or MiningState.fresh(data.window, expected)
    with ThreadPoolExecutor(threads + 1) as helpers:
        run = Run(data, options, progress, device, threads, memory, helpers)
        for text in warnings_about(data, options, threads):
            progress(Warn(text))
        for text in run.choices():
            progress(Note(text))
        while not isinstance(outcome := _next_stage(run, model, mining), Stop):
            model, mining = outcome
            yield State(model, mining)
        yield State(_with_threshold(run, model, mining), mining, outcome)


def _next_stage(run: Run, model: Cascade, left: MiningState) -> tuple[Cascade, MiningState] | Stop:
    number, began = len(model.stages), time.monotonic()
    if number >= run.options.stages:
        return stopping.ALL_STAGES
    # opencv_traincascade's recipe goes by the measured ratio alone; ours saves that scan.
    if (
        number
        and run.options.tree_budget
        and (stop := stopping.reached(left.acceptance, run.target))
    ):
        return stop
    positives = run.meanwhile(partial(run.positives.draw, model))
    if isinstance(mined := _mine(run, model, left), Stop):
        return mined
    if isinstance(boosted := _boost(run, model, positives(), mined), Stop):
        return boosted

    stage, hit_rate, false_alarm = boosted
    trees, seconds = len(stage.trees), time.monotonic() - began
    run.progress(StageDone(number, trees, hit_rate, false_alarm, mined.acceptance, seconds))
    if false_alarm > run.options.max_false_alarm:
        end = "the limit of max_trees" if trees == run.options.max_trees else "its last split"
        run.progress(Note(f"That stage came to {end} before its false-alarm rate."))
    model = dataclasses.replace(model, stages=(*model.stages, stage), threshold=None)
    return model, sift(mined, model, run.threads)


def _mine(run: Run, model: Cascade, left: MiningState) -> MiningState | Stop:
    number, wanted = len(model.stages), run.n_negatives
    target = run.target if number else 0
    passes = run.miner.passes_for(run.options.passes)
    scanner = run.backend.scanner(model)
    mined = run.miner.top_up(left, scanner, wanted, passes, target, run.progress)
    stop = stopping.reached(mined.acceptance, target)
    return stop or stopping.run_dry(mined, wanted, number, passes) or mined


def _boost(run: Run, model: Cascade, drawn: Drawn, mined: MiningState) -> Boosted | Stop:
    options, number, acceptance = run.options, len(model.stages), mined.acceptance
    fitted, judges = drawn
    if not len(fitted.patches):
        return stopping.NO_POSITIVES
    counts = Counts(len(fitted.patches), len(mined.pool), len(judges))
    run.progress(StageBegun(number, counts.positives, fitted.tried, counts.negatives, acceptance))
    given = StageSamples(np.concatenate([fitted.patches, mined.pool, judges]), counts)

    random = stream(options.seed, Use.FEATURES, number)
    features = run.features.sample(options.features_per_stage, random)
    affordable = affordable_trees(options.tree_budget, len(run.holdout.objects), acceptance)
    boosted = boost_stage(
        run.backend, given, features, options, run.budget.stage, random, run.progress, affordable
    )
    return stopping.INSEPARABLE if boosted is None or boosted.false_alarm == 1 else boosted


def _with_threshold(run: Run, model: Cascade, mining: MiningState) -> Cascade:
    """Reports the estimate, and records the threshold that the held-out data suggests."""
    if not (model.stages and run.options.hold_out):
        return model
    seed = run.options.seed
    result = estimate(model, run.data, run.holdout, mining.acceptance, seed, run.threads)
    if result is None:
        run.progress(Note("No estimate: too little was held out, or the model fires too often."))
        return model
    run.progress(Note(str(result)))
    return dataclasses.replace(model, threshold=result.threshold)
