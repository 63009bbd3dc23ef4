"""A model as the constant tables that runtime/types.h describes, for the header and the module."""

import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.backends.flat import passing_sum
from cascade.detection.sizes import scene_side_of
from cascade.detection.votes import DEFAULT_THRESHOLD, voting_for
from cascade.errors import CascadeError
from cascade.model.networks import Network, Refiner
from cascade.model.structure import CHANNEL_UNIT
from cascade.model.trees import all_nodes, only_stumps
from cascade.model.validate import validate
from cascade.model.value import Cascade, HaarFeature, HaarRect, LbpFeature, Node, Stage

MOST_WINDOW_SIDE = 255  # a node holds its rectangles in bytes
NARROW_CELL_AREA = 256  # the largest LBP cell whose sum fits 16 bits
KINDS = ("lbp", "wide_lbp", "haar")  # as the runtime numbers them
GREY = (3735, 19235, 9798, 16384, 15)  # cv2's, as a channel
MODEL = "model"  # the table that leads to all others

Row = tuple[object, ...] | int


class Pointer(NamedTuple):
    """To a table, or else NULL."""

    table: str


class Function(NamedTuple):
    """One of the runtime's."""

    name: str


class Table(NamedTuple):
    c_type: str
    layout: str  # of a row, as `struct` writes it
    rows: list[Row]

    def format(self, native: bool = False) -> str:
        """Of all rows, for this machine or else for one of 32 bits."""
        rows = self.layout * len(self.rows)
        return f"@{rows}" if native else "<" + rows.replace("P", "I")


def kind_of(model: Cascade) -> str:
    cells = (node.feature for node in all_nodes(model) if isinstance(node.feature, LbpFeature))
    wide = any(cell.width * cell.height > NARROW_CELL_AREA for cell in cells)
    return "wide_lbp" if wide else model.feature


def classes_of(model: Cascade) -> tuple[str, ...]:
    return model.refiner.classes if model.refiner else ()


def threshold_of(model: Cascade) -> float:
    threshold = model.refiner.threshold if model.refiner else model.threshold
    return DEFAULT_THRESHOLD if threshold is None else threshold


def scanned_stages(model: Cascade) -> tuple[Stage, ...]:
    return model.stages[: model.refiner.stages] if model.refiner else model.stages


def tables_of(model: Cascade) -> dict[str, Table]:
    """Each comes after those that it points to."""
    validate(model)
    if not model.proposer:
        _refuse_unfit(model)
    if proposer := model.proposer:
        settings = (proposer.channels, proposer.least, proposer.largest, proposer.least_odds)
        tables = _network_tables("proposer", proposer, settings)
    else:
        tables = _cascade_tables(model)
    if model.refiner:
        tables |= _network_tables("refiner", model.refiner, _refiner_settings(model.refiner))
    return tables | {MODEL: Table("cascade_classifier", "19i4x5d10P", [_classifier(model)])}


def memory_image(tables: dict[str, Table], start: int | None = None) -> NDArray[np.uint8]:
    """The tables as they lie in a 32-bit machine's memory from `start` on, the model's first.

    Without a `start` they are for this machine, in the place where the result lies.
    """
    tables = {MODEL: tables[MODEL]} | tables
    formats = {name: table.format(native=start is None) for name, table in tables.items()}
    offsets, end = {}, 0
    for name, layout in formats.items():
        offsets[name] = end
        end += -(-struct.calcsize(layout) // 8) * 8
    image = np.zeros(end, np.uint8)
    first = image.ctypes.data if start is None else start

    def numbers(value: object) -> Iterator[object]:
        if isinstance(value, Pointer):
            yield first + offsets[value.table] if value.table in offsets else 0
        elif isinstance(value, Function):
            yield 0
        elif isinstance(value, tuple):
            for item in value:
                yield from numbers(item)
        else:
            yield value

    for name, table in tables.items():
        struct.pack_into(formats[name], image.data, offsets[name], *numbers(tuple(table.rows)))
    return image


def _refuse_unfit(model: Cascade) -> None:
    features = (node.feature for node in all_nodes(model))
    if any(isinstance(feature, HaarFeature) and feature.tilted for feature in features):
        raise CascadeError(
            "the model has tilted Haar features, which a header or a module cannot run. "
            "Run its XML with OpenCV, or train with LBP or upright Haar features."
        )
    if max(model.width, model.height) > MOST_WINDOW_SIDE:
        raise CascadeError(
            f"the model's window is {model.width}x{model.height}, and a header or a module takes "
            f"sides up to {MOST_WINDOW_SIDE}. Train with a smaller --size."
        )


def _classifier(model: Cascade) -> Row:
    kind, refiner = kind_of(model), model.refiner
    least, most = model.sizes or ((0, 0), (0, 0))
    return (
        *(model.width, model.height, *model.margin),
        (*least, *most),
        scene_side_of(model),
        (*model.channel, int(math.log2(CHANNEL_UNIT))) if model.channel else GREY,
        refiner.reach if refiner else 0,
        *(KINDS.index(kind), len(scanned_stages(model)), len(classes_of(model))),
        int(model.needs_colour),
        *map(float, (threshold_of(model), *voting_for(model))),
        *map(Pointer, ("stages", "nodes", "jumps", "class_names", "proposer", "refiner")),
        *map(Function, _functions(model)),
    )


def _functions(model: Cascade) -> tuple[str, ...]:
    if model.proposer:
        return "NULL", "NULL", "cascade_propose_memory", "cascade_run_proposed"
    kind = kind_of(model)
    scanning = f"cascade_add_{kind}", "cascade_open_haar_row" if kind == "haar" else "NULL"
    if model.refiner:
        return *scanning, "cascade_refine_memory", "cascade_run_refined"
    return *scanning, "cascade_merge_memory", "cascade_run_merged"


def _cascade_tables(model: Cascade) -> dict[str, Table]:
    """Trees are laid end to end. A branch to a node adds 0, and a leaf leads to the next tree."""
    stages: list[Row] = []
    nodes: list[Row] = []
    jumps: list[Row] = []
    for stage in scanned_stages(model):
        for tree in stage.trees:
            first = len(nodes)
            for node in tree.nodes:
                children = (node.right, node.left)
                values = (np.float32(0 if child > 0 else tree.leaves[-child]) for child in children)
                nodes.append(_node(node, tuple(values)))
                jumps += [first + (child if child > 0 else len(tree.nodes)) for child in children]
        stages.append((len(nodes), np.float32(passing_sum(stage.threshold)), _doubt(stage)))
    layout = "32B2f4B" if model.feature == "lbp" else "6f12B"
    tables = {
        "stages": Table("cascade_stage", "i2f", stages),
        "nodes": Table(f"cascade_{model.feature}_node", layout, nodes),
    }
    return tables if only_stumps(model) else tables | {"jumps": Table("uint16_t", "H", jumps)}


def _node(node: Node, values: tuple[np.float32, ...]) -> Row:
    if isinstance(node.feature, LbpFeature):
        return tuple(node.subset.to_bytes(32, "little")), values, *node.feature
    rects = (*node.feature.rects, *[HaarRect(0, 0, 0, 0, 0.0)] * 2)[:3]
    weights = tuple(np.float32(rect.weight) for rect in rects)
    edges = tuple((x, y, x + width, y + height) for x, y, width, height, _ in rects)
    return np.float32(node.threshold), values, weights, edges


def _doubt(stage: Stage) -> np.float32:
    """Each addition of floats errs by at most 2^-24 of the sum so far. This allows twice that."""
    largest_sums = np.cumsum([max(map(abs, tree.leaves)) for tree in stage.trees], dtype=np.float64)
    return np.float32(min(largest_sums.sum() * 2.0**-23, 1e38))


def _refiner_settings(refiner: Refiner) -> tuple[int, ...]:
    patch = (refiner.side, refiner.channels, refiner.context, refiner.taps)
    return (*patch, refiner.looks, refiner.overlap, refiner.support, len(refiner.classes))


def _network_tables(name: str, network: Network, settings: tuple[int, ...]) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    layers: list[Row] = []
    for number, layer in enumerate(network.layers):
        padding = bytes(-(len(layer.weights) // len(layer.biases)) % 16)  # see runtime/convolve.h
        weights = memoryview(layer.weights + padding).cast("b")
        arrays = {
            f"{name}_weights{number}": Table("int8_t", "b", list(weights)),
            f"{name}_biases{number}": Table("int32_t", "i", list(layer.biases)),
            f"{name}_scales{number}": Table("int32_t", "i", list(layer.scales)),
        }
        tables |= arrays
        layers.append((layer.kernel, layer.stride, len(layer.biases), *map(Pointer, arrays)))
    row = (*settings, len(layers), Pointer(f"{name}_layers"))
    return tables | {
        f"{name}_layers": Table("cascade_layer", "3i3P", layers),
        name: Table(f"cascade_{name}", f"{len(settings) + 1}iP", [row]),
    }
