"""Which objects and backgrounds are kept from fitting."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.data.value import TrainingData
from cascade.training.seeds import Use, stream

Indices = NDArray[np.int64]

LEAST_HELD_OBJECTS = 3
# More than this sharpens the estimate too little to be worth its time.
MOST_HELD_OBJECTS, MOST_HELD_PIXELS = 400, 10_000_000


class Holdout(NamedTuple):
    """Indices of crops and of backgrounds. The spare ones only validate the finished model."""

    objects: Indices
    folds: Indices  # per entry of `objects`; a stage sets its threshold on one fold in turn
    spare_objects: Indices
    backgrounds: Indices
    spare_backgrounds: Indices

    def for_stage(self, stage: int) -> tuple[Indices, Indices]:
        """The objects to fit, and those that set the threshold. The second may be empty."""
        n_folds = int(self.folds.max()) + 1
        held_out = (self.folds == stage % n_folds) & (n_folds > 1)
        return self.objects[~held_out], self.objects[held_out]


def hold_out(data: TrainingData, share: float, most_objects: int | None, seed: int) -> Holdout:
    """Objects are held out by group, so that no copy or neighbour of one is fitted."""
    random = stream(seed, Use.HOLD_OUT)
    groups = np.unique([crop.group for crop in data.crops], return_inverse=True)[1]
    rank = random.permutation(int(groups.max()) + 1)[groups]
    n_spare = int((rank.max() + 1) * share)
    n_spare = min(n_spare, MOST_HELD_OBJECTS) if n_spare >= LEAST_HELD_OBJECTS else 0
    n_spare *= data.keeps_spares
    objects = np.flatnonzero(rank >= n_spare)
    if most_objects is not None:
        objects = np.sort(random.permutation(objects)[:most_objects])
    ranks, places = np.unique(rank[objects], return_inverse=True)
    n_folds = round(1 / share) if len(ranks) * share >= LEAST_HELD_OBJECTS else 1

    pixels = data.backgrounds.sizes.prod(axis=1)
    order = random.permutation(len(pixels))[: int(len(pixels) * share) * data.keeps_spares]
    before = np.cumsum(pixels[order]) - pixels[order]
    spare = np.sort(
        order[(before < MOST_HELD_PIXELS) & (before + pixels[order] <= 2 * share * pixels.sum())]
    )
    return Holdout(
        objects,
        places % n_folds,
        np.flatnonzero(rank < n_spare),
        np.delete(np.arange(len(pixels)), spare),
        spare,
    )
