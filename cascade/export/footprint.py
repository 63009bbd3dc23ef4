"""What a header needs on a device. Tests hold these figures to the compiled runtime's."""

import numpy as np

from cascade.detection.sizes import Sizes
from cascade.export.tables import kind_of
from cascade.model.networks import LEVEL_LEAST, Proposer, Refiner
from cascade.model.trees import only_stumps
from cascade.model.value import Cascade
from cascade.units import Size

# For a Cortex-M4 at -Os, with the compiler's own routines for doubles.
_CODE_BYTES = {False: 8 << 10, True: 13 << 10}
_OVERHANG = 8
_CANDIDATE_BYTES, _GRID_BYTES = 36, 776


def code_bytes(model: Cascade) -> int:
    return _CODE_BYTES[model.refiner is not None]


def workspace_bytes(model: Cascade, width: int, height: int) -> int:
    """cascade_workspace_size() with the model's own options, rounded up to a whole KB."""
    alignment = 128
    if model.proposer and model.refiner:
        total = _proposer_bytes(model, model.proposer, model.refiner, (width, height))
    else:
        total = _scan_bytes(model, width, height)
    return -(-(total + alignment) // 1024) * 1024


def _scan_bytes(model: Cascade, width: int, height: int) -> int:
    refiner, kind = model.refiner, kind_of(model)
    border = min(refiner.reach, min(width, height) // 4) if refiner else 0
    scanned = (width + 2 * border, height + 2 * border)
    scale = _first_scale(model, (width, height), scanned)
    level = round(scanned[0] / scale) + 1
    columns = level + 2 + _OVERHANG
    windows = (width // 2 + border + 1 if scale < 2 else level) + _OVERHANG
    strip = (model.height + 1) * (columns * (2 if kind == "lbp" else 4) + 16) + 2 * model.width
    per_column = 8 + model.height if kind == "haar" else 5
    per_window = (24 if kind == "haar" else 22) + (0 if only_stumps(model) else 4)
    hits = 16 * (256 + width * height // 256)
    if refiner:
        cells = _grid_cells(model, scanned, round(model.width * scale))
        hits = max(_look_bytes(refiner), _GRID_BYTES) + _CANDIDATE_BYTES * cells
    return strip + per_column * columns + per_window * windows + hits


def _first_scale(model: Cascade, frame: Size, scanned: Size) -> float:
    """The first scale that is scanned, or else the last that fits."""
    window = np.array([model.width, model.height])
    least = model.window_for(Sizes(model).for_stumps(frame)[0])
    scale = 1.0
    while (np.rint(window * scale * 1.1) <= np.minimum(least, scanned)).all():
        scale *= 1.1
    return scale


def _grid_cells(model: Cascade, size: Size, least_width: int) -> int:
    """The cells of ext/core/networks/hit_grid.h. Each band's widths start at 2 or 3 times 2^n."""
    starts = [(2 + number % 2 << number // 2) // 2 for number in range(48)]
    first = max(start for start in starts if start <= least_width)
    widths = [min(max(start // 2, 4), size[0]) for start in starts if first <= start <= size[0]]
    heights = [min(max(width * model.height // model.width, 4), size[1]) for width in widths]
    return sum(
        (size[0] // w + 1) * (size[1] // h + 1) for w, h in zip(widths, heights, strict=True)
    )


def _proposer_bytes(model: Cascade, proposer: Proposer, refiner: Refiner, frame: Size) -> int:
    size, largest = Sizes(model).for_proposer(proposer, frame)
    cell = int(np.prod([layer.stride for layer in proposer.layers]))
    scratch, cells = _look_bytes(refiner), 0
    while not cells or size < min(largest, max(frame)):
        step = size * 65536 // LEVEL_LEAST
        columns, rows = ((side * 65536 - 1) // (step * cell) + 1 for side in frame)
        width, channels = columns * cell, proposer.channels
        held = 4 * width * min(max((step * 3 // 4 + 65535) >> 16, 2), 4)
        for layer in proposer.layers:
            held += (width + layer.kernel - 1) * channels * layer.kernel
            width, channels = width // layer.stride, len(layer.biases)
        scratch, cells, size = max(scratch, held), cells + columns * rows, 2 * size
    return scratch + _CANDIDATE_BYTES * (cells if cells < 512 else 384 + cells // 4)


def _look_bytes(refiner: Refiner) -> int:
    side, largest_map = refiner.side, refiner.side**2 * refiner.channels
    for layer in refiner.layers:
        side = (side - layer.kernel) // layer.stride + 1
        largest_map = max(largest_map, side * side * len(layer.biases))
    return 2 * (4 * refiner.side * refiner.taps + largest_map)
