"""Models and trees to and from the records that ext/core/model.hpp describes."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.backends.protocol import BOOSTS, BoostRules, Counts, Round
from cascade.model.value import Cascade, FeatureKind, HaarFeature, HaarRect, LbpFeature, Node, Tree

_NODE = struct.Struct("=12i3f3if32s")
_LBP_NODE = struct.Struct("=4i48x2if32s")  # the same, with zeros for what only Haar has
_NO_RECT = HaarRect(0, 0, 0, 0, 0.0)


class FlatModel(NamedTuple):
    width: int
    height: int
    haar: bool
    tilted: bool
    stages: NDArray[np.int32]  # floats are stored as their bits
    trees: NDArray[np.int32]
    nodes: NDArray[np.int32]
    leaves: NDArray[np.float32]


def passing_sum(threshold: float) -> float:
    """The least sum that passes a stage: cv2 lowers the file's threshold on loading."""
    return float(np.float32(threshold) - np.float32(1e-5))


def _pack(node: Node) -> bytes:
    feature = node.feature
    subset = node.subset.to_bytes(32, "little")
    if not isinstance(feature, HaarFeature):
        return _LBP_NODE.pack(*feature, node.left, node.right, node.threshold, subset)
    a, b, c, *_ = (*feature.rects, _NO_RECT, _NO_RECT)
    return _NODE.pack(
        *(*a[:4], *b[:4], *c[:4], a[4], b[4], c[4], feature.tilted),
        *(node.left, node.right, node.threshold, subset),
    )


def _unpack(kind: FeatureKind, fields: tuple[Any, ...]) -> Node:
    tilted, left, right, threshold, subset = fields[15:]
    if kind == "lbp":
        return Node(LbpFeature(*fields[:4]), left, right, 0.0, int.from_bytes(subset, "little"))
    rects = (HaarRect._make((*fields[4 * r : 4 * r + 4], fields[12 + r])) for r in range(3))
    feature = HaarFeature(tuple(rect for rect in rects if rect.weight), bool(tilted))
    return Node(feature, left, right, threshold)


def flatten_rules(rules: BoostRules) -> tuple[Any, ...]:
    return (BOOSTS.index(rules.boost), *rules[1:])


def round_of(kind: FeatureKind, found: tuple[Any, ...] | None) -> Round | None:
    """From what ext/common/add_tree.hpp returns."""
    if found is None:
        return None
    packed, leaves, gain, threshold, passing = found
    nodes = tuple(_unpack(kind, fields) for fields in _NODE.iter_unpack(packed))
    return Round(Tree(nodes, tuple(leaves)), gain, threshold, Counts(*passing))


def flatten_nodes(nodes: Sequence[Node]) -> NDArray[np.int32]:
    distinct = {id(node): node for node in nodes}  # a stage may replay earlier ones
    bytes_of = {key: _pack(node) for key, node in distinct.items()}
    packed = bytearray().join([bytes_of[id(node)] for node in nodes])
    return np.frombuffer(packed, np.int32).reshape(-1, _NODE.size // 4)


def flatten(model: Cascade) -> FlatModel:
    stages: list[tuple[int, int, int]] = []
    trees: list[tuple[int, int, int]] = []
    nodes: list[Node] = []
    leaves: list[float] = []
    for stage in model.stages:
        threshold_bits = int(np.float32(passing_sum(stage.threshold)).view(np.int32))
        stages.append((len(trees), len(stage.trees), threshold_bits))
        for tree in stage.trees:
            trees.append((len(nodes), len(tree.nodes), len(leaves)))
            nodes += tree.nodes
            leaves += tree.leaves
    return FlatModel(
        model.width,
        model.height,
        model.feature == "haar",
        any(getattr(node.feature, "tilted", False) for node in nodes),
        np.array(stages, np.int32).reshape(-1, 3),
        np.array(trees, np.int32).reshape(-1, 3),
        flatten_nodes(nodes),
        np.array(leaves, np.float32),
    )
