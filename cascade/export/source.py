"""The model that an export starts from, and the changes that the user asks for."""

import math
import os
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path

from cascade.errors import CascadeError, OptionError
from cascade.files import PathLike
from cascade.model.load import load, load_path
from cascade.model.value import Cascade
from cascade.progress import Note, Progress, Warn
from cascade.units import count

Source = Cascade | PathLike | bytes


def _path_of(source: Source) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None


def name_of(source: Source) -> str:
    return str(_path_of(source) or "the model")


def read(
    source: Source, n_stages: int | None, line_weight: int | None, progress: Progress
) -> Cascade:
    if n_stages is not None and not (isinstance(n_stages, Integral) and n_stages >= 1):
        raise OptionError(f"--stages takes a whole number from 1 up, not {n_stages!r}.")
    if line_weight not in (None, 2, 3):
        raise OptionError(f"--line-weight takes 2 or 3, not {line_weight!r}.")
    path = _path_of(source)
    if line_weight is not None and not (path and path.is_dir()):
        raise OptionError(
            f"--line-weight is for -data folders, and {name_of(source)} is not a folder."
        )
    if path is not None:
        return load_path(path, progress, n_stages, line_weight)
    return source if isinstance(source, Cascade) else load(source)


def edit(
    model: Cascade,
    name: str,
    n_stages: int | None,
    threshold: float | None,
    refine: bool,
    progress: Progress,
) -> Cascade:
    if n_stages is not None and n_stages > len(model.stages):
        raise CascadeError(
            f"{name} has {count(len(model.stages), 'stage')}, fewer than --stages {n_stages}. "
            "Ask for fewer, or leave --stages out to keep all."
        )
    if not refine:
        model = model.without_networks()
    if n_stages is not None and n_stages < len(model.stages):
        model = _first_stages(model, n_stages, threshold is not None, progress)
    return model if threshold is None else _with_threshold(model, threshold)


def _first_stages(
    model: Cascade, n_stages: int, has_threshold: bool, progress: Progress
) -> Cascade:
    """What describes the objects stays. What was measured on all the stages goes."""
    if model.refiner and model.refiner.stages > n_stages:
        needed = count(model.refiner.stages, "stage")
        progress(Warn(f"The refiner needs {needed}, so it is left out, with any classes."))
        model = model.without_networks()
    if model.threshold is not None and not has_threshold and not model.refiner:
        progress(Note("The score threshold was set for all stages, so it is left out."))
    return replace(model, stages=model.stages[:n_stages], threshold=None, min_neighbors=None)


def _with_threshold(model: Cascade, threshold: float) -> Cascade:
    if not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise OptionError(f"--threshold takes a finite number, not {threshold!r}.")
    if model.refiner is None:
        return replace(model, threshold=float(threshold))
    if not 0 <= threshold <= 1:
        raise OptionError(
            f"this model has a refiner, whose scores go from 0 to 1, so --threshold {threshold:g} "
            "cannot be right. Give one of those, or add --no-refine for the cascade alone."
        )
    return replace(model, refiner=replace(model.refiner, threshold=float(threshold)))


def files_of(source: Source) -> list[Path]:
    """The files that the model is read from."""
    path = _path_of(source)
    if path is None:
        return []
    return [path / "params.xml", *path.glob("stage*.xml")] if path.is_dir() else [path]
