"""What a header needs on a device, for frames of one size."""

import math
from typing import NamedTuple

from cascade import _cpu
from cascade.detection.scales import pyramid
from cascade.detection.sizes import Sizes
from cascade.export.tables import Table, memory_image
from cascade.model.value import Cascade
from cascade.units import Size


class Overhead(NamedTuple):
    """Bytes on a Cortex-M4 at -Os. Tests hold them to the compiled runtime's."""

    code: int  # with the compiler's own routines for doubles
    stack: int


def overhead_of(model: Cascade) -> Overhead:
    if model.proposer:
        return Overhead(13 << 10, 4 << 10)
    return Overhead(18 << 10, 3 << 10) if model.refiner else Overhead(9 << 10, 1 << 10)


class Footprint(NamedTuple):
    workspace: int  # bytes, in whole KB
    work: str


def footprint_of(model: Cascade, tables: dict[str, Table], frame: Size) -> Footprint:
    """The runtime lays its workspace out here as it would there, where pointers are no larger."""
    workspace, n_cells = _cpu.footprint(memory_image(tables), *frame)
    if proposer := model.proposer:
        cell = math.prod(layer.stride for layer in proposer.layers)
        work = f"{_millions(n_cells * cell**2 * proposer.pixel_work)} multiplications a frame"
    else:
        sizes = map(model.window_for, Sizes(model).for_stumps(frame))
        border = min(model.refiner.reach, min(frame) // 4) if model.refiner else 0
        scanned = (frame[0] + 2 * border, frame[1] + 2 * border)
        n_windows = pyramid((model.width, model.height), scanned, 1.1, *sizes, 1).windows
        work = f"{n_windows:,} windows a frame"
    if model.refiner:
        look = _millions(model.refiner.look_work)
        work += f", and {look} multiplications for each look at a candidate"
    return Footprint(-(-workspace // 1024) * 1024, work)


def _millions(number: float) -> str:
    return f"{number / 1e6:,.1f} million"
