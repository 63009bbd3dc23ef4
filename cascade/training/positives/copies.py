"""Draws copies of objects that differ as their windows in a scan of new pictures would."""

import math

import numpy as np

from cascade.backends.protocol import Patches
from cascade.data.value import Indices
from cascade.training.options import Options
from cascade.training.positives.warp import Poses, Warper

# An object is found if its best windows pass, and those lie closer than the copies that are fitted.
HELD_OUT_JITTER = 0.5


class Copier:
    def __init__(self, warper: Warper, options: Options, mirror: bool, clutter: Patches) -> None:
        """`clutter` holds background windows, to shine through the objects."""
        self._warper, self._options, self._mirror, self._clutter = warper, options, mirror, clutter

    def to_fit(self, objects: Indices, n: int, random: np.random.Generator) -> Patches:
        return self._copies(objects, n, 1, random)

    def to_hold_out(self, objects: Indices, n: int, random: np.random.Generator) -> Patches:
        return self._copies(objects, n, HELD_OUT_JITTER, random)

    def _poses(self, n: int, jitter: float, random: np.random.Generator) -> Poses:
        options = self._options
        width, height = self._warper.window
        side = math.sqrt(width * height)
        zoom = random.uniform(-1, 1, (n, 1)) + random.triangular(-1, 0, 1, (n, 2))
        return Poses(
            random.uniform(-1, 1, (n, 2)) * jitter * options.shift * side / (width, height),
            1 + zoom * jitter * options.zoom,
            # A turn moves the ends of a long object further, so it gets less.
            random.triangular(-1, 0, 1, n) * math.radians(options.turn) * side / max(width, height),
            (random.random(n) < 0.5) & self._mirror,
        )

    def _copies(
        self, objects: Indices, n: int, jitter: float, random: np.random.Generator
    ) -> Patches:
        poses = self._poses(n, jitter, random)
        evenly = np.resize(random.permutation(objects), n)
        patches = self._warper.warp(evenly, poses)
        if self._options.clutter:
            chosen = random.integers(len(self._clutter), size=len(patches))
            shares = random.uniform(0, self._options.clutter, len(patches))
            self._warper.backend.mix(
                patches, (self._clutter, chosen), (shares * 256).astype(np.uint8)
            )
        return patches
