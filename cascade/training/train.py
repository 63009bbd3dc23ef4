"""`cascade.train`: read, split, fit, measure, write."""

import os
from collections import deque
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from cascade.backends import start_device
from cascade.data.classes import ALL, ClassChoice, ClassNames
from cascade.data.inputs import read_inputs
from cascade.data.scene import has_scenes
from cascade.data.sources import Source
from cascade.errors import CascadeError, OptionError, check_type
from cascade.files import GENERATED, PathLike, check_output, write_atomically
from cascade.model.networks import check_classes
from cascade.model.value import Cascade
from cascade.progress import Note, Progress, Verdict, Warn, callback
from cascade.threads import thread_count
from cascade.training.budget import seconds_saved_by_gpu
from cascade.training.checkpoint import Checkpoints, Choices, beside, check_outputs
from cascade.training.commands import command_with
from cascade.training.job import Job, Machine, finding_nothing
from cascade.training.options import Options, resolve, to_toml
from cascade.training.stage_loop import State
from cascade.training.tuning import Trials, count_trials
from cascade.training.validation.causes import Evidence
from cascade.training.validation.validate import validate
from cascade.training.validation.verdict import give_verdict, outcome_of
from cascade.units import count, parse_memory


def train(
    pos: Source,
    neg: Source | None = None,
    *,
    val: Source | None = None,
    config: PathLike = "default",
    output: PathLike | None = None,
    resume: bool = False,
    class_name: ClassNames = None,
    tune: bool | int = False,
    refine: bool | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress | None = None,
    **options: object,
) -> Cascade:
    """Train a cascade on objects (`pos`) and backgrounds (`neg`), given as paths or uint8 arrays.

    `config` is a preset or a TOML file, and `options` override it. `val` names labelled scenes to
    validate on; otherwise some of the data is held out. `tune` is True or a number of trials.
    Labelled scenes also get two small networks, which tell their classes apart. `refine` asks for
    networks on any data, or with False for the stumps alone.
    With `output`, the model is saved there and a checkpoint beside it after each stage, from which
    `resume` goes on. `device`, `threads` and `memory` never change the model.
    The model's `verdict` says how well it did on the held-out data.
    """
    progress = callback(progress)
    options |= {"refine": refine}
    asked, n_trials = resolve(config, **options), count_trials(tune)
    n_bytes = None if memory is None else parse_memory(memory)
    machine = Machine(device, thread_count(threads), n_bytes)
    _check_arguments(output, resume)
    # A missing GPU is refused at once, and one that is there starts while the images are read.
    start_device(device, seconds_saved_by_gpu(asked, machine.threads))
    class_name = ClassChoice(class_name).wanted or None

    # Read.
    inputs = read_inputs(
        pos,
        neg,
        val,
        size=asked.size,
        class_name=class_name or (ALL if asked.refine else None),
        area=asked.window_area,
        validates=asked.validation == "held out",
        memory=n_bytes,
        threads=machine.threads,
        progress=progress,
    )
    for label, text in inputs.summary().items():
        progress(Note(f"{label}: {text}"))
    checkpoints = None if output is None else Checkpoints(output, inputs, asked, n_trials)
    state, choices = checkpoints.load(progress) if checkpoints and resume else (None, None)
    refine = asked.refine is True
    if asked.refine == "auto":
        # A run that an earlier release began goes on as it began.
        is_new = choices is None or choices.holds_out == "runs"
        has_networks = bool(checkpoints and checkpoints.refined)
        refine = has_networks or (is_new and has_scenes(inputs.positives))
    if len(inputs.classes) > 1 and refine:
        check_classes(inputs.classes)
    elif len(inputs.classes) > 1:
        progress(Note("The classes are learned as one object. With --refine, boxes are named."))

    # Split.
    if choices is None:
        fixed = [key for key, value in options.items() if value is not None]
        tuned_file = beside(output, "tuned.toml") if n_trials and output is not None else None
        if tuned_file:
            check_output(tuned_file, GENERATED, [config])
        trials = Trials(inputs, refine and has_scenes(inputs.positives), machine, progress)
        choices = _choose(trials, asked, n_trials, fixed, tuned_file, progress)
    elif choices.holds_out == "objects" and val is None:
        inputs = inputs._replace(validation=[])
    chosen = replace(asked, **choices.tuned)
    job = Job(inputs, chosen, choices.channel, machine, progress, holds_out=choices.holds_out)
    if job.split.held.scenes:
        progress(Note(f"Validation: {job.split.held}"))

    # Fit.
    # Networks that are stored may be kept, so only new ones start beside the stumps.
    with (
        job.networks_beside(progress)
        if refine and not (checkpoints and checkpoints.refined)
        else nullcontext()
    ):
        state = _fit_stumps(job, state, choices, checkpoints, refine, progress)
    assert state.stop is not None and state.mining is not None
    model = job.runnable(state.model)
    kept = refine and checkpoints and checkpoints.kept_networks(model, job.split, choices, progress)
    if kept:
        model = replace(model, proposer=kept.proposer, refiner=kept.refiner)
    elif refine:
        with checkpoints.keeping(model) if checkpoints else nullcontext():
            model = job.with_networks(model, progress)

    # Measure.
    acceptance = state.mining.acceptance
    model, validated = validate(
        model, job.split.held, acceptance, machine.method, progress, not kept
    )
    if state.model.threshold is not None:  # a finished run of version 1 has chosen its own
        model = replace(model, threshold=state.model.threshold)

    # Write.
    if checkpoints:
        checkpoints.finish(model, job.split, state, choices)
    verdict = Verdict("unmeasured", (), None, None)
    if job.is_judged:
        given: dict[str, object] = {"pos": pos, "neg": neg, "val": val, "class_name": class_name}
        given |= {"output": output, "config": config, "tune": tune}
        evidence = Evidence(model, job, state.stop, acceptance, validated)
        sheet = None if output is None else beside(output, "suspects.png")
        command = partial(command_with, given | options)
        verdict = give_verdict(evidence, sheet, command, bool(n_trials), progress)
    return replace(model, verdict=outcome_of(model, verdict, output))


def _check_arguments(output: PathLike | None, resume: bool) -> None:
    check_type("output", output, str | os.PathLike | None, "a path")
    check_type("resume", resume, int | None, "True or False")
    if output is not None:
        check_outputs(output, resume)
    elif resume:
        raise OptionError("resume needs the output of the run to go on with")


def _choose(
    trials: Trials,
    options: Options,
    n_trials: int,
    fixed: Collection[str],
    tuned_file: Path | None,
    progress: Progress,
) -> Choices:
    channel = trials.best_channel(options) if options.channel == "auto" else None
    tuned = trials.best_options(options, channel, n_trials, fixed) if n_trials else {}
    if tuned_file:
        config = f"# Written by `cascade train --tune`.\n{to_toml(replace(options, **tuned))}"
        write_atomically(tuned_file, config.encode(), GENERATED)
        progress(Note(f"Wrote the best options to {tuned_file}, which --config takes."))
    return Choices("runs", tuned, channel, "")


def _fit_stumps(
    job: Job,
    state: State | None,
    choices: Choices,
    checkpoints: Checkpoints | None,
    refine: bool,
    progress: Progress,
) -> State:
    if state is None or state.stop is None or (state.stop.reason == "work" and not refine):
        states = job.grow(progress, state, refine)
        state = checkpoints.follow(states, choices) if checkpoints else deque(states, 1).pop()
    assert state.stop is not None
    stop, stages = (
        state.stop,
        f"{len(state.model.stages)} of at most {count(job.options.stages, 'stage')}",
    )
    has_rescue = refine and job.has_scenes  # the networks do not need the stumps then
    if not state.model.stages:
        if not has_rescue or state.mining is None:
            raise CascadeError(f"no stage could be trained: {stop.text}")
        progress(Warn(f"cv2 will find nothing, since no stage could be trained: {stop.text}"))
        return state._replace(model=finding_nothing(state.model))
    kind = Warn if stop.premature and not has_rescue else Note
    progress(kind(f"Stopped after {stages}: {stop.text}"))
    return state
