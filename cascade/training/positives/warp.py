"""Varied copies of objects, as a scan would meet them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.backends.protocol import Backend, Patches
from cascade.data.crops import framed
from cascade.data.value import Crop
from cascade.units import Size

_Floats = NDArray[np.float64]
_FIXED_ONE = 1 << 16


class Poses(NamedTuple):
    """Where each copy's window lies on its object."""

    shift: _Floats  # [copy, 2], in windows
    zoom: _Floats  # [copy, 2]: above 1 the window takes in more
    turn: _Floats  # radians
    mirrored: NDArray[np.bool_]


class Warper:
    """Keeps the crops on a device, and makes its patches there."""

    def __init__(self, crops: Sequence[Crop], window: Size, margin: Size, backend: Backend) -> None:
        self.window, self.backend = window, backend
        self._pixels = backend.upload(np.concatenate([crop.pixels.ravel() for crop in crops]))
        sizes = np.array([crop.pixels.shape[::-1] for crop in crops], np.int64)
        areas = sizes.prod(axis=1)
        self._layout = np.column_stack([np.cumsum(areas) - areas, sizes])
        frames = [framed(crop, window, margin) for crop in crops]
        self._frames = np.array(frames, np.float64).T.copy()

    def warp(
        self,
        sources: NDArray[np.int64],
        poses: Poses,
        extent: int = 1,
    ) -> Patches:
        """Patches of `extent` windows a side. Beyond a crop, its edge repeats."""
        width, height = self.window[0] * extent, self.window[1] * extent
        # Here x and y are rows, since NumPy is slow over rows of two.
        corner, sides = np.split(self._frames.take(sources, axis=1), 2)
        pitch = sides / np.array(self.window)[:, None]  # source pixels per window pixel
        # A rational turn, since sine and cosine round differently from one processor to the next.
        t = poses.turn / 2 * (1 + poses.turn * poses.turn / 12)
        cos, sin = (1 - t * t) / (1 + t * t), 2 * t / (1 + t * t)
        across = np.array([cos, sin]) * pitch * poses.zoom[:, 0] * np.where(poses.mirrored, -1, 1)
        down = np.array([-sin, cos]) * pitch * poses.zoom[:, 1]
        centre = corner + sides * (0.5 + poses.shift.T.copy()) - 0.5
        origin = centre - across * (width - 1) / 2 - down * (height - 1) / 2
        warps = np.empty((len(sources), 9), np.int64)
        warps[:, :3] = self._layout.take(sources, axis=0)
        for first, steps in enumerate((origin, across, down), 3):
            warps[:, first], warps[:, first + 3] = np.rint(steps * _FIXED_ONE)
        return self.backend.warp(self._pixels, warps, (width, height))
