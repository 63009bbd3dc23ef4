"""The rules of a usable model. Native code relies on them and checks none of them again."""

from collections.abc import Iterable
from weakref import WeakValueDictionary

import numpy as np

from cascade.errors import CascadeError
from cascade.model.features import HAAR_MODES
from cascade.model.networks import MAX_NAME_LENGTH, faults
from cascade.model.structure import (
    BOOST_CODES,
    CascadeData,
    Channel,
    Feature,
    HaarFeature,
    HaarRect,
    LbpFeature,
    Node,
    Stage,
    TrainingRecord,
    Tree,
)

MIN_SIDE, MAX_SIDE = 3, 1024  # an LBP grid and the Haar variance both need three pixels
MAX_STAGES = 1000
MAX_TREE_NODES = 4096
MAX_NODES = 50_000  # about six times the largest cascade that OpenCV ships
BOOST_TYPES = tuple(BOOST_CODES.values())


_FLOAT32_MAX = float(np.finfo(np.float32).max)
_SUBSETS = 1 << 256
_WHOLE = (int, np.integer)
_REAL = (float, int, np.floating, np.integer)
_SEQUENCE = (tuple, list)
_loaded: WeakValueDictionary[int, CascadeData] = WeakValueDictionary()


class Fault(Exception):
    """What is wrong with a model, before the name of its file is added."""


def refusal(name: object, fault: object) -> CascadeError:
    return CascadeError(
        f"{name} is not a complete cascade: {fault}. "
        "Use the cascade.xml that training wrote, or a fresh copy of the file."
    )


def validate(model: CascadeData, name: str = "the model") -> None:
    """Raise CascadeError unless every index, rectangle and number of `model` is sound."""
    if id(model) in _loaded:
        return
    try:
        check_header(model)
        _check_stages(model)
        _check_networks(model)
    except Fault as fault:
        raise refusal(name, fault) from None


def trust(model: CascadeData) -> None:
    """Spare a validated model further checks. It must hold tuples only, as a loaded one does."""
    _loaded[id(model)] = model


def check_header(model: CascadeData) -> None:
    """Raise Fault for anything wrong outside the stages."""
    if not isinstance(model, CascadeData):
        raise Fault(f"it is a {type(model).__name__}, not a Cascade")
    if model.feature not in ("lbp", "haar"):
        raise Fault(f"its features are {model.feature!r}, not 'lbp' or 'haar'")
    window = (model.width, model.height)
    if not all(isinstance(side, _WHOLE) and MIN_SIDE <= side <= MAX_SIDE for side in window):
        raise Fault(
            f"its window is {model.width}x{model.height}, "
            f"and each side must be a whole number from {MIN_SIDE} to {MAX_SIDE}"
        )
    margin = model.margin
    if not (isinstance(margin, _SEQUENCE) and len(margin) == 2 and _all_whole(margin)):
        raise Fault(f"its margin is {margin!r}, not two whole numbers")
    if not all(0 <= 2 * int(m) < side for m, side in zip(margin, window, strict=True)):
        raise Fault(f"its margin {margin} is negative or leaves nothing of the window")
    if model.threshold is not None:
        _check_number(model.threshold, "its score threshold")
    _check_record(model.record)
    _check_scan_settings(model)


def _check_scan_settings(model: CascadeData) -> None:
    def within(values: object, length: int, least: int, most: int) -> bool:
        if not (isinstance(values, _SEQUENCE) and len(values) == length and _all_whole(values)):
            return False
        return all(least <= value <= most for value in values)

    sizes = model.sizes
    if sizes is not None and not (
        isinstance(sizes, _SEQUENCE)
        and len(sizes) == 2
        and all(within(size, 2, 1, 1 << 20) for size in sizes)
        and all(least <= most for least, most in zip(*sizes, strict=True))
    ):
        raise Fault(f"its object sizes are {sizes!r}, not a least and a largest width and height")
    if model.scene_side is not None and not within([model.scene_side], 1, 1, 1 << 24):
        raise Fault(f"the side of its scenes is {model.scene_side!r}")
    if model.min_neighbors is not None and not within([model.min_neighbors], 1, 0, 1 << 20):
        raise Fault(f"its minNeighbors is {model.min_neighbors!r}")
    channel = model.channel
    if channel is not None and not (
        isinstance(channel, Channel)
        and within(channel[:3], 3, -1024, 1024)
        and abs(channel.offset) <= 1 << 20
    ):
        raise Fault(f"its colour mix is {channel!r}")
    if not within(model.image_hashes, len(model.image_hashes), 0, (1 << 31) - 1):
        raise Fault("its hashes of training images are not 31-bit numbers")
    name = model.class_name
    if name is not None and not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH):
        raise Fault(f"its class has no name of 1 to {MAX_NAME_LENGTH} characters")


def _check_record(record: TrainingRecord) -> None:
    sound = (
        isinstance(record, TrainingRecord)
        and record.boost in BOOST_TYPES
        and record.haar_mode in HAAR_MODES
        and _all_whole((record.max_depth, record.max_trees))
    )
    if not sound:
        raise Fault(f"its training record is {record!r}")
    for rate in (record.min_hit_rate, record.max_false_alarm, record.weight_trim):
        _check_number(rate, "a rate of its training record")


def _check_stages(model: CascadeData) -> None:
    if not isinstance(model.stages, _SEQUENCE) or not model.stages:
        raise Fault("it has no stages")
    if len(model.stages) > MAX_STAGES:
        raise Fault(f"it has {len(model.stages):,} stages, and the limit is {MAX_STAGES:,}")
    n_nodes, checked = 0, set()  # a last stage may repeat the trees of all others
    for stage_number, stage in enumerate(model.stages):
        if not (isinstance(stage, Stage) and isinstance(stage.trees, _SEQUENCE) and stage.trees):
            raise Fault(f"stage {stage_number} has no trees")
        _check_number(stage.threshold, f"the threshold of stage {stage_number}")
        for tree_number, tree in enumerate(stage.trees):
            try:
                if id(tree) not in checked:
                    _check_tree(tree, model)
                    checked.add(id(tree))
            except Fault as fault:
                raise Fault(f"in stage {stage_number}, tree {tree_number}, {fault}") from None
            n_nodes += len(tree.nodes)
            if n_nodes > MAX_NODES:
                raise Fault(f"it has more than {MAX_NODES:,} nodes, which is the limit")


def _check_networks(model: CascadeData) -> None:
    for fault in faults(model.proposer, model.refiner, len(model.stages)):
        raise Fault(fault)


def _check_tree(tree: Tree, model: CascadeData) -> None:
    if not (isinstance(tree, Tree) and all(isinstance(part, _SEQUENCE) for part in tree)):
        raise Fault("there is no Tree of nodes and leaves")
    n_nodes = len(tree.nodes)
    if not 1 <= n_nodes <= MAX_TREE_NODES:
        raise Fault(f"there are {n_nodes:,} nodes, and a tree has 1 to {MAX_TREE_NODES:,}")
    if len(tree.leaves) != n_nodes + 1:
        raise Fault(f"there are {len(tree.leaves)} leaves where its nodes need {n_nodes + 1}")
    for leaf in tree.leaves:
        _check_number(leaf, "a leaf")
    for index, node in enumerate(tree.nodes):
        if not isinstance(node, Node):
            raise Fault(f"node {index} is not a Node")
        for child in (node.left, node.right):
            # Only later nodes, so that every walk ends.
            if not (
                isinstance(child, _WHOLE) and (-n_nodes <= child <= 0 or index < child < n_nodes)
            ):
                raise Fault(f"node {index} leads to {child}, which is no leaf and no later node")
        _check_number(node.threshold, "a node's threshold")
        if not (isinstance(node.subset, int) and 0 <= node.subset < _SUBSETS):
            raise Fault(f"the subset of node {index} is not an int of 256 bits")
        if model.feature == "lbp":
            _check_lbp(node.feature, model)
        else:
            _check_haar(node.feature, model)


def _check_lbp(feature: Feature, model: CascadeData) -> None:
    if not (isinstance(feature, LbpFeature) and _all_whole(feature)):
        raise Fault("a feature is not an LbpFeature of whole numbers")
    x, y, width, height = map(int, feature)  # NumPy's integers could wrap around
    if not (0 <= x < x + 3 * width <= model.width and 0 <= y < y + 3 * height <= model.height):
        raise Fault(f"the 3x3 grid of the cell {x} {y} {width} {height} {_misfit(model)}")


def _check_haar(feature: Feature, model: CascadeData) -> None:
    if not (isinstance(feature, HaarFeature) and isinstance(feature.rects, tuple)):
        raise Fault("a feature is not a HaarFeature with a tuple of rectangles")
    if not (isinstance(feature.tilted, (int, np.integer, np.bool_)) and feature.tilted in (0, 1)):
        raise Fault(f"a feature's tilted is {feature.tilted!r}, not True or False")
    if not 1 <= len(feature.rects) <= 3:
        raise Fault(f"a feature has {len(feature.rects)} rectangles, and 3 is the most")
    for rect in feature.rects:
        if not (isinstance(rect, HaarRect) and _all_whole(rect[:4])):
            raise Fault("a rectangle is not a HaarRect of whole numbers")
        _check_number(rect.weight, "a rectangle's weight")
        x, y, width, height = map(int, rect[:4])
        # A tilted one hangs from (x, y): its width runs down to the right, its height to the left.
        left, bottom = (x - height, y + width + height) if feature.tilted else (x, y + height)
        if min(left, y, width, height) < 0 or x + width > model.width or bottom > model.height:
            kind = "tilted rectangle" if feature.tilted else "rectangle"
            raise Fault(f"the {kind} {x} {y} {width} {height} {_misfit(model)}")


def _misfit(model: CascadeData) -> str:
    return f"does not lie within the {model.width}x{model.height} window"


def _all_whole(values: Iterable[object]) -> bool:
    for value in values:  # noqa: SIM110  (a generator costs twice as much, per rectangle)
        if not isinstance(value, _WHOLE):
            return False
    return True


def _check_number(value: float, what: str) -> None:
    if not (isinstance(value, _REAL) and -_FLOAT32_MAX <= value <= _FLOAT32_MAX):
        raise Fault(f"{what} is {value!r}, not a finite float32 number")
