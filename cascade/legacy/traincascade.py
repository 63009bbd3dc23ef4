"""opencv_traincascade: our stage loop with the `opencv` preset, writing into a -data folder."""

from collections.abc import Iterator
from pathlib import Path

from cascade.backends import start_device
from cascade.errors import CascadeError, OptionError
from cascade.files import check_writable, write_atomically
from cascade.legacy.flags import Log, Settings
from cascade.legacy.training_data import read_training_data
from cascade.legacy.training_flags import adopt_params, check_combination, training_options
from cascade.legacy.training_log import NO_STAGE, TrainingLog
from cascade.model.features import FeatureSpace
from cascade.model.formats.folder import (
    MAX_FEATURES,
    params_path,
    read_folder,
    write_params,
    write_stage,
)
from cascade.model.formats.old import to_old_xml
from cascade.model.formats.write import to_xml
from cascade.model.value import Cascade
from cascade.progress import Note, Progress, Warn
from cascade.threads import thread_count
from cascade.training.options import Options
from cascade.training.stage_loop import State, grow
from cascade.training.stopping import Stop
from cascade.units import count

CLOSING = (
    "That was opencv_traincascade's recipe. `cascade train --pos ... --neg ...` adds augmentation, "
    "thresholds set on held-out objects and an estimate of accuracy, and needs no counts."
)


def train_into_folder(settings: Settings, log: Log, progress: Progress) -> None:
    missing = [flag for flag in ("-data", "-vec", "-bg") if flag not in settings.given]
    if missing:
        raise OptionError(f"give {' and '.join(missing)}, as in: -data out -vec pos.vec -bg bg.txt")
    folder = Path(settings["-data"])
    model = None
    if params_path(folder).exists():
        model = read_folder(folder, settings["-numStages"], progress=progress)
        adopt_params(settings, model, str(params_path(folder)), progress)
    check_combination(settings, progress)
    options = training_options(settings)
    start_device(settings["--device"])  # a missing GPU is refused before anything is read
    output = folder / "cascade.xml"
    check_writable(output)

    training_log = TrainingLog(settings, log, progress)
    n_loaded = len(model.stages) if model else 0
    finished = n_loaded == options.stages  # then the samples need not even exist any more
    states = None if finished else _training(settings, options, model, training_log)
    training_log.heading(_count_features(settings, options), model is not None, n_loaded)
    if states is not None:
        model, stop = _keep_stages(states, folder, n_loaded, training_log)
        if not model.stages:
            log(NO_STAGE)
            raise CascadeError(f"no stage could be trained: {stop.text}")
        if stop.reason != "stages":
            stages = f"{len(model.stages)} of at most {count(options.stages, 'stage')}"
            progress((Warn if stop.premature else Note)(f"Stopped after {stages}: {stop.text}"))
    assert model is not None
    write_atomically(output, to_old_xml(model) if settings["-baseFormatSave"] else to_xml(model))
    progress(Note(f"Wrote {output}."))
    progress(Note(CLOSING))


def _count_features(settings: Settings, options: Options) -> int:
    window = settings["-w"], settings["-h"]
    n_features = len(FeatureSpace(options.feature, *window, options.haar_mode))
    if n_features > MAX_FEATURES:
        raise OptionError(
            f"-w {window[0]} -h {window[1]} gives more features than a stage file can number. "
            "The window is the smallest object to be found: make samples of about 24x24."
        )
    return n_features


def _training(
    settings: Settings, options: Options, start: Cascade | None, progress: Progress
) -> Iterator[State]:
    """Reads the samples now. Each stage is trained when it is asked for."""
    memory = (settings["-precalcValBufSize"] + settings["-precalcIdxBufSize"]) << 20
    asked = settings["-numThreads"] or 0
    threads = thread_count(asked if asked > 0 else None)
    vec, window = settings["-vec"], (settings["-w"], settings["-h"])
    data = read_training_data(vec, settings["-bg"], window, memory, threads, progress)
    if settings["-numPos"] > len(data.crops):
        held = count(len(data.crops), "sample")
        progress(Warn(f"-numPos is {settings['-numPos']:,}, but {vec} holds {held}. Using all."))
    state = State(start) if start else None
    device = settings["--device"]
    return grow(data, options, progress, state, device=device, threads=threads, memory=memory)


def _keep_stages(
    states: Iterator[State], folder: Path, n_kept: int, log: TrainingLog
) -> tuple[Cascade, Stop]:
    """Writes each stage as it comes. Returns the whole model, and why training ended."""
    try:
        log.open_stage(n_kept)
        while (state := next(states)).stop is None:
            write_stage(folder, state.model, n_kept)
            if n_kept == 0:  # only now, so that a first attempt that fails binds no settings
                write_params(folder, state.model)
            n_kept += 1
            log.close_stage()
            log.open_stage(n_kept)
    except KeyboardInterrupt as interrupt:
        if n_kept:
            interrupt.add_note(
                f"{folder} holds {count(n_kept, 'stage')}. Run the same command to go on, "
                f"or get the model so far with: cascade export {folder} -o cascade.xml"
            )
        raise
    log.stopped(state.stop)
    return state.model, state.stop
