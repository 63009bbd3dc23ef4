"""Warnings about data that trains, but will give a poor detector."""

import math
from collections.abc import Iterator

import numpy as np

from cascade.backends import open_backend
from cascade.backends.protocol import FLAT
from cascade.data.crops import patches
from cascade.data.value import TrainingData
from cascade.model.value import Cascade
from cascade.training.options import Options
from cascade.units import count

FEW_OBJECTS = 30
FEW_PIXELS = 1_000_000
ALIKE_CORRELATION = 0.97  # neighbouring frames of a video reach it; different objects do not
OBJECTS_COMPARED = 64


def _are_alike(data: TrainingData) -> bool:
    some = patches(data.crops[:: math.ceil(len(data.crops) / OBJECTS_COMPARED)], data.window)
    rows = some.reshape(len(some), -1).astype(np.float64)
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return bool(np.median(np.einsum("ik,jk->ij", rows, rows)) > ALIKE_CORRELATION)


def warnings_about(data: TrainingData, options: Options, threads: int) -> Iterator[str]:
    n_objects = len(data.crops)
    if options.num_pos is not None and options.num_pos > n_objects:
        asked = count(options.num_pos, "positive")
        yield f"{asked} were asked for, but there are {n_objects:,}. Using all."
    if options.feature == "haar":
        scanner = open_backend("cpu", threads).scanner(Cascade("haar", *data.window, ()))
        passed = scanner.classify(patches(data.crops, data.window)).stages_passed
        if len(flat := np.flatnonzero(passed == FLAT)):
            yield (
                f"{len(flat):,} of {count(n_objects, 'positive')}, such as "
                f"{data.crops[flat[0]].name}, have so little contrast that OpenCV never reports "
                "them with Haar features. Use --feature lbp."
            )
    if options.validation == "none":  # the stand-ins for OpenCV's programs judge nothing
        return
    if n_objects < FEW_OBJECTS * (1 - options.hold_out):
        yield (
            f"{count(n_objects, 'object')} are too few to generalise from. "
            f"Collect at least {FEW_OBJECTS}, better hundreds."
        )
    elif _are_alike(data):
        yield (
            "the objects are nearly all alike, so the model may find only these, and its figures "
            "will be too good. Add other specimens, views and lighting."
        )
    if (pixels := data.backgrounds.n_pixels) < FEW_PIXELS * (1 - options.hold_out):
        kind = "backgrounds" if any(s.boxes is None for s in data.backgrounds.scenes) else "scenes"
        yield (
            f"the {kind} hold only {pixels / 1e6:.2f} megapixels, so expect false boxes "
            "in new pictures. Add whole, varied scenes: 20 megapixels are a good start."
        )
