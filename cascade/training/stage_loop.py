"""The stage loop. It knows neither the device nor the kind of feature."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from cascade.data.value import TrainingData
from cascade.model.value import Cascade
from cascade.progress import Note, Progress, StageDone, Warn
from cascade.threads import thread_count
from cascade.training import stopping, thrift
from cascade.training.advice import warnings_about
from cascade.training.mining.miner import MiningState
from cascade.training.options import Options
from cascade.training.stage_trainer import StageTrainer, Trained, model_without_stages
from cascade.training.stopping import Stop
from cascade.units import count


class State(NamedTuple):
    """All that training needs to go on. Only the last state of a run has a `stop`."""

    model: Cascade
    mining: MiningState | None = None
    stop: Stop | None = None


def grow(
    data: TrainingData,
    options: Options,
    progress: Progress,
    start: State | None = None,
    *,
    device: str = "auto",
    threads: int | None = None,
    memory: int | None = None,
    thrifty: bool = False,
) -> Iterator[State]:
    """Yield the state after each new stage, and once more with the reason for stopping.

    `start` may hold just a model, whose stages are kept. The last model may have no stage.
    A `thrifty` run spends less, as `thrift.py` describes.
    """
    threads = thread_count(threads)
    model = start.model if start else model_without_stages(data, options)
    expected = options.max_false_alarm ** len(model.stages)
    mining = (start and start.mining) or MiningState.fresh(data.window, expected)
    with ThreadPoolExecutor(threads + 1) as helpers:
        trainer = StageTrainer(data, options, progress, device, threads, memory, helpers)
        for text in warnings_about(data, options, threads):
            progress(Warn(text))
        for text in trainer.choices():
            progress(Note(text))
        while True:
            plan = thrift.next_stage(model, mining, options) if thrifty else options
            if isinstance(plan, Options) and plan != trainer.options:
                progress(Note("Stumps do poorly on these objects, so further stages are small."))
                trainer = StageTrainer(data, plan, progress, device, threads, memory, helpers)
            outcome = plan if isinstance(plan, Stop) else _next_stage(trainer, model, mining)
            if isinstance(outcome, Stop):
                break
            model, mining = outcome
            yield State(model, mining)
        most = options.max_trees
        if n_full := sum(len(stage.trees) >= most for stage in model.stages):
            progress(Note(f"{count(n_full, 'stage')} reached the limit of max_trees, {most}."))
        yield State(model, mining, outcome)


def _next_stage(
    trainer: StageTrainer, model: Cascade, left: MiningState
) -> tuple[Cascade, MiningState] | Stop:
    number, began = len(model.stages), time.monotonic()
    if number >= trainer.options.stages:
        return stopping.ALL_STAGES
    # opencv_traincascade's recipe goes by the measured ratio alone; ours saves that scan.
    if (
        number
        and trainer.options.stopping == "budget"
        and (stop := stopping.reached(left.acceptance, trainer.target))
    ):
        return stop
    if isinstance(trained := _useful_stage(trainer, model, left), Stop):
        return trained
    model, survivors, hit_rate, false_alarm, acceptance = trained
    trees, seconds = len(model.stages[-1].trees), time.monotonic() - began
    trainer.progress(StageDone(number, trees, hit_rate, false_alarm, acceptance, seconds))
    return model, survivors


def _useful_stage(trainer: StageTrainer, model: Cascade, left: MiningState) -> Trained | Stop:
    # A model needs its first stage, and rates on the fitted samples cannot show chance.
    is_judged = bool(model.stages) and trainer.options.validation == "held out"
    for attempt in range(stopping.ATTEMPTS):
        trained = trainer.train(model, left, attempt)
        if isinstance(trained, Stop) or not is_judged:
            return trained
        if trained.hit_rate - trained.false_alarm >= stopping.LEAST_STAGE_GAIN:
            return trained
        kept = f"{trained.hit_rate:.0%} of the objects and {trained.false_alarm:.0%} of the rest"
        trainer.progress(Note(f"Dropped a stage that kept {kept}."))
    return stopping.CHANCE
