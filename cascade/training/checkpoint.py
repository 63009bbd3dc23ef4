"""What lies beside the output while training runs, so that no finished stage is ever lost.

The checkpoint is a NumPy .npz file: `pool` holds the surviving negatives, and `header` is JSON with
the format version, options, data fingerprints, choices, mining position, model and why it stopped.
"""

import dataclasses
import hashlib
import io
import json
import zipfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from cascade.data.inputs import Inputs
from cascade.data.scene import fingerprint
from cascade.errors import CascadeError
from cascade.files import (
    CHECKPOINT,
    MODEL,
    PathLike,
    check_output,
    first_bytes,
    previous_of,
    remove_leftovers,
    with_suffix_added,
    write_atomically,
)
from cascade.model.formats.write import to_xml
from cascade.model.load import load
from cascade.model.validate import validate
from cascade.model.value import (
    Cascade,
    Channel,
    HaarFeature,
    HaarRect,
    LbpFeature,
    Node,
    Stage,
    TrainingRecord,
    Tree,
)
from cascade.progress import Note, Progress, ignore
from cascade.training.mining.miner import MiningState
from cascade.training.options import Options, resolve
from cascade.training.split import HeldOutUnit, Split
from cascade.training.stage_loop import State
from cascade.training.stopping import Stop
from cascade.units import count, format_size

FORMAT_VERSION = 3
GO_ON = "Run the same command with --resume to go on."
# Version 2 stored whether it held out scenes.
_UNITS: dict[object, HeldOutUnit] = {False: "objects", True: "scenes"}
_UNITS |= {unit: unit for unit in get_args(HeldOutUnit)}
_MODEL_FIELDS = ("feature", "width", "height", "stages", "record", "margin", "threshold")


class Choices(NamedTuple):
    """What a run decided before its first stage, and what its networks were trained on."""

    # Version 1 held out single objects, and version 2 scenes with their near copies. A resumed run
    # keeps its way, or it would be measured on scenes that it has learned from.
    holds_out: HeldOutUnit = "objects"
    tuned: dict[str, Any] = {}  # noqa: RUF012 (it is never changed)
    channel: Channel | None = None
    networks: str | None = None  # see `_networks_digest`; None before version 3


def _networks_digest(model: Cascade, split: Split) -> str:
    """Ties a saved model to the pictures, boxes and class names that it was trained on."""
    parts = (split.scenes, split.backgrounds, split.held.scenes)
    inputs = [(fingerprint(scenes), [scene.labels for scene in scenes]) for scenes in parts]
    return hashlib.sha256(ascii(inputs).encode() + to_xml(model)).hexdigest()


def _fingerprints_before_version_3(inputs: Inputs, seed: int) -> dict[str, str]:
    crops = inputs.all_crops(seed, None, ignore)
    positives = hashlib.sha256(np.array([crop.box for crop in crops], "<f8").tobytes())
    for crop in crops:
        positives.update(b"%d,%d,%d" % (crop.in_scene, *crop.pixels.shape) + crop.pixels.tobytes())
    backgrounds = hashlib.sha256()
    for scene in inputs.mined:
        regions = np.array(scene.regions, "<i8")
        backgrounds.update(b"%d," % len(regions) + scene.digest + regions.tobytes())
    return {"positives": positives.hexdigest(), "backgrounds": backgrounds.hexdigest()}


def _model_from(fields: dict[str, Any]) -> Cascade:
    def node(feature: list[Any], *rest: Any) -> Node:
        if fields["feature"] == "lbp":
            return Node(LbpFeature(*feature), *rest)
        return Node(HaarFeature(tuple(HaarRect(*rect) for rect in feature[0]), feature[1]), *rest)

    stages = tuple(
        Stage(
            threshold,
            tuple(Tree(tuple(node(*n) for n in nodes), tuple(leaves)) for nodes, leaves in trees),
        )
        for threshold, trees in fields["stages"]
    )
    typed: dict[str, Any] = {
        "stages": stages,
        "record": TrainingRecord(*fields["record"]),
        "margin": tuple(fields["margin"]),
    }
    return Cascade(**fields | typed)


def _refusal(path: Path, cause_and_remedy: str) -> CascadeError:
    return CascadeError(
        f"cannot resume from {path}: {cause_and_remedy}, or leave out --resume to start afresh."
    )


class Saved(NamedTuple):
    state: State
    settings: dict[str, Any]
    stages_asked: int
    choices: Choices
    version: int


def read_checkpoint(path: Path) -> Saved:
    try:
        with np.load(path) as arrays:
            header, pool = json.loads(arrays["header"].tobytes()), arrays["pool"]
        if header["version"] <= FORMAT_VERSION:
            model = _model_from(header["model"])
            validate(model)
            stop = Stop(*header["stop"]) if header["stop"] else None
            state = State(model, MiningState(pool, **header["mining"]), stop)
            stored = Choices(*header.get("choices", ()))
            channel = stored.channel and Channel(*stored.channel)
            stored = stored._replace(holds_out=_UNITS[stored.holds_out])
            choices = stored._replace(tuned=dict(stored.tuned), channel=channel)
            resolve(**choices.tuned)
            settings, stages_asked = dict(header["settings"]), int(header["stages_asked"])
            return Saved(state, settings, stages_asked, choices, header["version"])
    except (ValueError, TypeError, LookupError, EOFError, zipfile.BadZipFile):
        raise _refusal(path, "it is damaged, or no checkpoint. Restore it") from None
    raise _refusal(path, "a later release wrote it. Upgrade")


def beside(output: PathLike, ending: str) -> Path:
    """The name of a file that belongs to the model `output`."""
    stem = Path(output).name.removesuffix(".gz").removesuffix(".xml")
    return with_suffix_added(Path(output).with_name(stem or "cascade"), f".{ending}")


def check_outputs(output: PathLike, resume: bool) -> None:
    """Refuses, before any work, a run that could not write its files or would lose a user's."""
    for path in (output, beside(output, "partial.xml"), previous_of(output)):
        check_output(path, MODEL)
    if not resume:  # resuming says what is wrong with a checkpoint
        check_output(beside(output, "checkpoint"), CHECKPOINT)


class Checkpoints:
    """The files of one run: its output, and what lies beside that."""

    def __init__(self, output: PathLike, inputs: Inputs, options: Options, n_trials: int) -> None:
        self._output, self._inputs, self._options = Path(output), inputs, options
        self.path, self.partial = beside(output, "checkpoint"), beside(output, "partial.xml")
        self.refined: Cascade | None = None  # the output, if the resumed run gave it networks
        # What must not change between a run and its continuation.
        self._settings = dataclasses.asdict(options) | {
            "size": format_size(inputs.window),
            "positives": fingerprint(inputs.positives),
            "backgrounds": fingerprint(inputs.backgrounds),
            "tune": n_trials,
            "val": bool(inputs.validation),
        }
        del self._settings["stages"], self._settings["refine"]

    def save(self, state: State, choices: Choices) -> None:
        assert state.mining is not None
        if state.stop is None:
            dataclasses.replace(state.model, channel=choices.channel).save(self.partial)
        position = state.mining._asdict()
        pool = position.pop("pool")
        header = {
            "version": FORMAT_VERSION,
            "settings": self._settings,
            "stages_asked": self._options.stages,
            "choices": choices,
            "model": {name: getattr(state.model, name) for name in _MODEL_FIELDS},
            "mining": position,
            "stop": state.stop,
        }
        content = io.BytesIO()
        np.savez(content, header=np.frombuffer(json.dumps(header).encode(), np.uint8), pool=pool)
        write_atomically(self.path, content.getvalue(), CHECKPOINT)

    def follow(self, states: Iterator[State], choices: Choices) -> State:
        """The last state. Each is saved while the next stage trains."""
        saving: Future[None] | None = None
        try:
            with ThreadPoolExecutor(1) as writer:
                for state in states:
                    if saving:
                        saving.result()
                    if state.model.stages:
                        saving = writer.submit(self.save, state, choices)
            if saving:
                saving.result()
        except KeyboardInterrupt as interrupt:
            if saving:
                interrupt.add_note(f"{self.partial} holds the stages so far.")
            interrupt.add_note(GO_ON)
            raise
        return state

    @contextmanager
    def keeping(self, stumps: Cascade) -> Iterator[None]:
        """Keeps the finished stumps on disk while the networks train."""
        stumps.save(self.partial)
        try:
            yield
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"{self.partial} holds the finished cascade.")
            interrupt.add_note(GO_ON)
            raise

    def kept_networks(
        self, stumps: Cascade, split: Split, choices: Choices, progress: Progress
    ) -> Cascade | None:
        """The stored model, if its networks were trained for these stages on these inputs."""
        if (stored := self.refined) is None:
            return None
        # Earlier versions checked all the inputs but the classes.
        is_same = (
            not stored.classes and len(self._inputs.classes) < 2
            if choices.networks is None
            else choices.networks == _networks_digest(stored, split)
        )
        if is_same and stored.stages == stumps.stages:
            progress(Note(f"Keeping the networks of {self._output}."))
            return stored
        progress(Note("Training the networks again, since the stages or the labels have changed."))
        return None

    def finish(self, model: Cascade, split: Split, state: State, choices: Choices) -> None:
        """Writes the output, and keeps the model that it replaces."""
        replaced = first_bytes(self._output, -1)
        with suppress(CascadeError):
            replaced = b"" if replaced and load(self._output) == model else replaced
        if replaced:
            check_output(self._output, MODEL)
            write_atomically(previous_of(self._output), replaced, MODEL)
        model.save(self._output)
        if model.refiner:
            self.save(state, choices._replace(networks=_networks_digest(model, split)))
        self.partial.unlink(missing_ok=True)
        for path in (self._output, self.path, self.partial):
            remove_leftovers(path)

    def load(self, progress: Progress) -> tuple[State, Choices] | tuple[None, None]:
        """The state to go on from, if there is one. It has a `stop` if this very run finished."""
        if not self.path.exists():
            progress(Note(f"There is no {self.path} to resume from, so training starts afresh."))
            return None, None
        state, settings, stages_asked, choices, version = read_checkpoint(self.path)
        now = self._settings
        if version < 3:
            now = now | _fingerprints_before_version_3(self._inputs, self._options.seed)
        changes = [
            f"the {name} are other images"
            if name in ("positives", "backgrounds")
            else f"{name} was {was}, now {now[name]}"
            for name, was in settings.items()
            if was != now.get(name, was)
        ]
        if changes:
            raise _refusal(self.path, f"{'; '.join(changes)}. Give what that run was given")
        n_stages, most = len(state.model.stages), self._options.stages
        if n_stages > most:
            raise _refusal(
                self.path,
                f"it has {n_stages} stages, and now {most} are asked for. "
                "Cut the model with `cascade export --stages`",
            )
        with suppress(CascadeError):
            stored = load(self._output)
            if stored.refiner and stored.stages == state.model.stages[: len(stored.stages)]:
                self.refined = stored
        state = state if most <= stages_asked else state._replace(stop=None)
        stages = count(n_stages, "stage")
        progress(
            Note(
                f"This run has finished with {stages}."
                if state.stop
                else f"Resuming after {stages}."
            )
        )
        return state, choices
