"""Chooses whole scenes to hold out, with near copies and neighbouring frames on one side."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from cascade.data.inputs import LEAST_HELD_OBJECTS
from cascade.data.scene import Scene

LEAST_SCENES = 10
# With this many objects a recall is known to about 0.13. Up to twice the share is spent on that.
AMPLE_OBJECTS = 40
MOST_SCENES = 300  # more sharpen the figures too little to be worth their scan
# Correlations of thumbnails. Rescaled and recompressed copies pass 0.99, and unrelated photographs
# rarely pass 0.8.
COPY_CORRELATION, NEIGHBOUR_CORRELATION = 0.97, 0.85
# A fixed camera makes all frames alike. They are then held out in runs of this share.
MOST_GROUP_SHARE = 0.1
_ROWS_AT_ONCE = 512


def group_scenes(scenes: Sequence[Scene]) -> list[list[int]]:
    """The scenes' indices in groups. Scenes in order of name that look alike are neighbours."""
    rows = np.array([scene.thumbnail for scene in scenes], np.float64).reshape(len(scenes), -1)
    # Whole numbers, so that every machine sums their products alike.
    rows -= rows.sum(axis=1, keepdims=True) // rows.shape[1]
    norms = np.maximum(np.sqrt((rows * rows).sum(axis=1)), 1)
    leaders = np.arange(len(scenes))
    for first in range(0, len(scenes), _ROWS_AT_ONCE):
        block = slice(first, first + _ROWS_AT_ONCE)
        for index, likeness in enumerate(rows[block] @ rows.T / norms[block, None] / norms, first):
            alike = likeness >= COPY_CORRELATION
            alike[index] = True
            alike[max(index - 1, 0)] |= likeness[max(index - 1, 0)] >= NEIGHBOUR_CORRELATION
            if len(joined := np.unique(leaders[alike])) > 1:
                leaders[np.isin(leaders, joined)] = joined[0]
    most = math.ceil(MOST_GROUP_SHARE * len(scenes))
    groups = []
    by_leader = np.argsort(leaders, kind="stable").tolist()
    for _, members in itertools.groupby(by_leader, key=leaders.__getitem__):
        # Exact copies stay together even where a large group is cut into runs.
        copies: dict[bytes, list[int]] = {}
        for index in members:
            copies.setdefault(scenes[index].digest, []).append(index)
        distinct = list(copies.values())
        for start in range(0, len(distinct), most):
            groups.append(list(itertools.chain(*distinct[start : start + most])))
    return groups


def held_out_groups(
    scenes: Sequence[Scene], share: float, random: np.random.Generator
) -> list[list[Scene]]:
    """About `share` of the scenes, in their groups. None if that gives too few objects."""
    if len(scenes) < LEAST_SCENES:
        return []
    groups = [[scenes[index] for index in group] for group in group_scenes(scenes)]
    least, most = min(share * len(scenes), MOST_SCENES), min(2 * share, 0.5) * len(scenes)
    all_objects = sum(len(scene.objects) for scene in scenes)
    held, n_scenes, n_objects = [], 0, 0
    for group in (groups[index] for index in random.permutation(len(groups))):
        if n_scenes >= least and n_objects >= AMPLE_OBJECTS:
            break
        objects = sum(len(scene.objects) for scene in group)
        if n_scenes + len(group) <= most and 2 * (n_objects + objects) <= all_objects:
            held.append(group)
            n_scenes, n_objects = n_scenes + len(group), n_objects + objects
    return held if n_objects >= LEAST_HELD_OBJECTS else []
