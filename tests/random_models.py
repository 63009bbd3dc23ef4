"""Seeded cascades and pictures that reach what stock cascades do not."""

import cv2
import numpy as np

from cascade.model.value import Cascade, HaarFeature, HaarRect, LbpFeature, Node, Stage, Tree


def single(value):
    return float(np.float32(value))


def _span(rng, side, cells=1):
    """A start and a length, such that `cells` lengths fit within `side`."""
    length = int(rng.integers(1, side // cells + 1))
    return int(rng.integers(0, side - cells * length + 1)), length


def _haar_rect(rng, width, height, tilted):
    if not tilted:
        (x, w), (y, h) = _span(rng, width), _span(rng, height)
        return x, y, w, h
    reach = int(rng.integers(2, min(width, height) + 1))
    w = int(rng.integers(1, reach))
    h = reach - w
    return int(rng.integers(h, width - w + 1)), int(rng.integers(0, height - reach + 1)), w, h


def random_feature(rng, kind, width, height, tilted=False):
    if kind == "lbp":
        (x, w), (y, h) = _span(rng, width, 3), _span(rng, height, 3)
        return LbpFeature(x, y, w, h)
    tilted = tilted and bool(rng.integers(2))
    rects = [_haar_rect(rng, width, height, tilted) for _ in range(rng.integers(2, 4))]
    # The weights nearly cancel, so that values fall on both sides of a threshold near 0.
    areas = [w * h for _, _, w, h in rects]
    balance = areas[0] / sum(areas[1:])
    weight = float(round(balance)) if balance >= 1 and rng.integers(2) else single(balance)
    weights = [-1.0, weight, weight]
    return HaarFeature(tuple(HaarRect(*r, c) for r, c in zip(rects, weights, strict=False)), tilted)


def random_tree(rng, kind, width, height, depth, tilted):
    """Numbered depth first, which no trainer does."""
    nodes, leaves = [], []

    def grow(levels):
        if levels == 0 or (nodes and rng.random() < 0.25):
            leaves.append(single(rng.uniform(-1, 1)))
            return 1 - len(leaves)
        index = len(nodes)
        nodes.append(None)
        feature = random_feature(rng, kind, width, height, tilted)
        left, right = grow(levels - 1), grow(levels - 1)
        if kind == "lbp":
            nodes[index] = Node(feature, left, right, subset=int.from_bytes(rng.bytes(32)))
        else:
            nodes[index] = Node(feature, left, right, threshold=single(rng.normal(0, 0.02)))
        return index

    grow(depth)
    return Tree(tuple(nodes), tuple(leaves))


def random_model(seed, kind, window=(24, 24), depth=1, tilted=False, n_stages=3, most_trees=8):
    """Each stage passes roughly half of the windows."""
    rng = np.random.default_rng(seed)
    stages = []
    for _ in range(n_stages):
        n_trees = rng.integers(3, most_trees + 1)
        trees = tuple(random_tree(rng, kind, *window, depth, tilted) for _ in range(n_trees))
        typical = sum(np.mean(tree.leaves) for tree in trees)
        stages.append(Stage(single(typical - 0.2), trees))
    return Cascade(kind, *window, tuple(stages))


def generated_picture(rng, width, height, kind):
    if kind == "noise":
        return rng.integers(0, 256, (height, width), np.uint8)
    if kind == "flat":
        return np.full((height, width), rng.integers(256), np.uint8)
    if kind == "bright":  # the largest sums, with enough contrast for Haar
        return np.where(rng.random((height, width)) < 0.02, 0, 255).astype(np.uint8)
    if kind == "faint":  # a deviation of about 10, where cv2 starts to drop Haar windows
        return rng.normal(128, 10.5, (height, width)).round().astype(np.uint8)
    coarse = rng.integers(0, 256, (height // 7 + 2, width // 7 + 2), np.uint8)
    if kind == "blocks":  # many equal sums
        return cv2.resize(coarse // 85 * 85, (width, height), interpolation=cv2.INTER_NEAREST)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


PICTURE_KINDS = ("smooth", "noise", "blocks", "bright", "faint", "flat")
