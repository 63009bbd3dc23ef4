"""What the stumps are trained on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.data.backgrounds import Backgrounds
from cascade.data.listed import Rectangle
from cascade.media.images import Grey
from cascade.units import Size

Indices = NDArray[np.int64]


class Crop(NamedTuple):
    """One object with what there is of its surroundings, shrunk if it was large."""

    name: str
    pixels: Grey
    box: Rectangle  # the object within `pixels`
    in_scene: bool  # widen the box to the window's shape; otherwise stretch it
    group: int  # as in `Object`


class TrainingData(NamedTuple):
    crops: list[Crop]  # ordered by path, then box
    backgrounds: Backgrounds
    window: Size
    folds: Indices | None = None  # per crop; each stage sets its threshold on the next fold

    def for_stage(self, stage: int) -> tuple[Indices, Indices]:
        """The crops to fit, and those that set the threshold. The second may be empty."""
        if self.folds is None:
            return np.arange(len(self.crops)), np.arange(0)
        held_out = self.folds == stage % (self.folds.max() + 1)
        return np.flatnonzero(~held_out), np.flatnonzero(held_out)
