"""Decides from the objects whether their mirror images may be learned too."""

import dataclasses

import numpy as np

from cascade.backends import open_backend
from cascade.backends.memory import sample_bytes
from cascade.backends.protocol import Counts, Patches
from cascade.data.value import Indices, TrainingData
from cascade.model.features import FeatureSpace
from cascade.model.value import Cascade, Stage
from cascade.training.boosting.cache import FeaturePool
from cascade.training.boosting.stage import GrowingStage, StageSamples
from cascade.training.options import resolve
from cascade.training.positives.copies import Copier
from cascade.training.positives.warp import Warper
from cascade.training.seeds import Use, stream
from cascade.units import Size

LEAST_OBJECTS = 10
COPIES, TREES, FEATURES, MEMORY = 1500, 16, 1000, 8 << 20
# Light from one side gives even symmetric objects away now and then; writing nearly always does.
MOST_TOLD_APART = 0.7


def mirror_is_harmless(data: TrainingData, margin: Size, seed: int, threads: int) -> bool:
    """Whether a stage trained on half the objects cannot tell the rest from their mirror images."""
    random = stream(seed, Use.MIRROR)
    groups = np.array([crop.group for crop in data.crops])
    distinct = random.permutation(np.unique(groups))
    if len(distinct) < LEAST_OBJECTS:
        return False
    in_training = np.isin(groups, distinct[::2])
    backend, options = open_backend("cpu", threads), dataclasses.replace(resolve(), clutter=0)
    warper = Warper(data.crops, data.window, margin, backend)
    copier = Copier(warper, options, False, ())

    def both_ways(chosen: Indices) -> Patches:
        copies = backend.download(copier.to_hold_out(chosen, COPIES, random))
        return backend.upload(np.concatenate([copies, copies[:, :, ::-1]]))

    training, test = (both_ways(np.flatnonzero(half)) for half in (in_training, ~in_training))
    space = FeatureSpace("lbp", *warper.window)
    pool = FeaturePool(space).sample(FEATURES, random)
    given = StageSamples(training, Counts(COPIES, COPIES, 0))
    memory = MEMORY + 2 * COPIES * sample_bytes(space)
    stage = GrowingStage(backend, given, pool, options, memory, random)
    while len(stage.trees) < TREES and stage.add_tree(hit_rate=1):
        pass
    if not stage.trees:
        return True
    model = Cascade("lbp", *warper.window, (Stage(0.0, stage.trees),))
    upright, mirrored = np.split(backend.scanner(model).classify(test).sums, 2)
    return bool(np.mean(upright > mirrored) < MOST_TOLD_APART)
