"""What each stage learns from the objects: they themselves, or fresh copies of them."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from cascade.backends.protocol import Backend, Patches, Scanner, Selection, whole
from cascade.data.crops import patches
from cascade.data.value import Indices, TrainingData
from cascade.model.value import Cascade
from cascade.training.options import Options
from cascade.training.positives.copies import Copier
from cascade.training.seeds import Use, stream

MOST_DRAWS = 4  # by then so few copies pass that more draws would add little
SPARE_COPIES = 1.3  # so that one draw is enough while three quarters of the copies pass
HELD_OUT_SHARE = 0.4  # of the copies to fit


class Passing(NamedTuple):
    selections: list[Selection]
    found: int
    tried: int


class Drawn(NamedTuple):
    fitted: Passing
    held_out: Passing  # they set the threshold


class Positives(Protocol):
    def draw(self, model: Cascade, scanner: Scanner, attempt: int) -> Drawn:
        """Samples that pass every stage so far. `scanner` runs the model."""


def stream_number(stage: int, attempt: int) -> int:
    return stage + 1000 * attempt  # there are at most 1,000 stages


def _first_passing(model: Cascade, scanner: Scanner, shown: Patches, most: int) -> Passing:
    kept = np.flatnonzero(scanner.classify(shown).stages_passed == len(model.stages))[:most]
    tried = int(kept[-1]) + 1 if len(kept) == most > 0 else len(shown)
    return Passing([(shown, kept)], len(kept), tried)


class PlainPositives:
    """As in opencv_traincascade, the first that pass."""

    def __init__(self, data: TrainingData, wanted: int, mirror: bool, backend: Backend) -> None:
        self._data, self._wanted = data, wanted
        self._backend = backend
        self._per_object = 1 + mirror
        self._patches: Patches = ()  # of the first crops, as far as they have been needed

    def draw(self, model: Cascade, scanner: Scanner, attempt: int) -> Drawn:
        parts = self._data.for_stage(len(model.stages) + attempt)
        return Drawn(*(self._passing(model, scanner, objects) for objects in parts))

    def _passing(self, model: Cascade, scanner: Scanner, objects: Indices) -> Passing:
        if not len(objects):
            return Passing([], 0, 0)
        wanted = self._wanted * self._per_object
        n_objects = self._wanted + self._wanted // 8
        while True:
            shown = self._shown(model, objects[:n_objects])
            passing = _first_passing(model, scanner, shown, wanted)
            if passing.found == wanted or n_objects >= len(objects):
                return passing
            n_objects *= 2

    def _shown(self, model: Cascade, objects: Indices) -> Patches:
        backend, per_object = self._backend, self._per_object
        done, needed = len(self._patches) // per_object, int(objects.max()) + 1
        if done < needed:
            more = patches(self._data.crops[done:needed], (model.width, model.height), model.margin)
            if per_object == 2:
                more = np.stack([more, more[:, :, ::-1]], axis=1).reshape(-1, *more.shape[1:])
            parts = [self._patches] * (done > 0) + [backend.upload(more)]
            self._patches = backend.gather([whole(part) for part in parts])
        chosen = objects[:, None] * per_object + np.arange(per_object)
        return backend.gather([(self._patches, chosen.ravel())])


class CopiedPositives(NamedTuple):
    copier: Copier
    data: TrainingData
    options: Options

    def draw(self, model: Cascade, scanner: Scanner, attempt: int) -> Drawn:
        fit, held = self.data.for_stage(len(model.stages) + attempt)
        random = stream(self.options.seed, Use.COPIES, stream_number(len(model.stages), attempt))
        copies = self.options.copies

        def passing(
            make: Callable[[Indices, int, np.random.Generator], Patches],
            objects: Indices,
            wanted: int,
        ) -> Passing:
            selections: list[Selection] = []
            found = tried = 0
            while not selections or (found < wanted and len(selections) < MOST_DRAWS):
                n = math.ceil((wanted - found) * SPARE_COPIES * (tried + 1) / (found + 1))
                shown = make(objects, min(n, copies), random)
                more = _first_passing(model, scanner, shown, wanted - found)
                selections += more.selections
                found, tried = found + more.found, tried + more.tried
            return Passing(selections, found, tried)

        return Drawn(
            passing(self.copier.to_fit, fit, copies),
            # With too few objects to hold any out, copies that were not fitted are the next best.
            passing(
                self.copier.to_hold_out, held if len(held) else fit, int(copies * HELD_OUT_SHARE)
            ),
        )
