"""Chooses whole scenes to hold out, so that similar ones stay on one side."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from cascade.data.inputs import LEAST_HELD_OBJECTS
from cascade.data.scene import Scene
from cascade.threads import blas_on_one_thread

LEAST_SCENES = 10
# With this many objects a recall is known to about 0.13. Up to twice the share is spent on that.
AMPLE_OBJECTS = 40
MOST_SCENES = 300  # more sharpen the figures too little to be worth their scan
# Correlations of thumbnails. Rescaled and recompressed copies pass 0.99, and unrelated photographs
# rarely pass 0.8.
COPY_CORRELATION, NEIGHBOUR_CORRELATION = 0.97, 0.85
# A fixed camera makes all frames alike. They are then held out in runs of this share.
MOST_GROUP_SHARE = 0.1
# Other shots of one place are alike too, though less. They are joined into runs, the most alike
# first, up to a share that still leaves several runs to hold out.
RUN_CORRELATION, RUN_NEIGHBOUR_BONUS, MOST_RUN_SHARE = 0.7, 0.15, 0.05
_NEAREST = 4  # the scenes that each may be joined with
_ROWS_AT_ONCE = 512


def _likenesses(scenes: Sequence[Scene]) -> Iterator[NDArray[np.float64]]:
    """For each scene, the correlation of its thumbnail with those of all."""
    rows = np.array([scene.thumbnail for scene in scenes], np.float64).reshape(len(scenes), -1)
    # Whole numbers, so that every machine sums their products alike.
    rows -= rows.sum(axis=1, keepdims=True) // rows.shape[1]
    norms = np.maximum(np.sqrt((rows * rows).sum(axis=1)), 1)
    for first in range(0, len(scenes), _ROWS_AT_ONCE):
        block = slice(first, first + _ROWS_AT_ONCE)
        yield from rows[block] @ rows.T / norms[block, None] / norms


def group_scenes(scenes: Sequence[Scene]) -> list[list[int]]:
    """The scenes' indices, in groups of near copies and of frames that follow each other."""
    leaders = np.arange(len(scenes))
    for index, likeness in enumerate(_likenesses(scenes)):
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


def join_runs(scenes: Sequence[Scene], groups: list[list[int]]) -> list[list[int]]:
    """The groups, joined into runs of scenes that were probably shot together."""
    group_of = {index: group for group in map(list, groups) for index in group}
    pairs = []
    for index, likeness in enumerate(_likenesses(scenes)):
        likeness[max(index - 1, 0) : index + 2] += RUN_NEIGHBOUR_BONUS  # next to it by name
        likeness[group_of[index]] = 0
        alike = np.flatnonzero(likeness >= RUN_CORRELATION)
        nearest = alike[np.argsort(-likeness[alike], kind="stable")[:_NEAREST]]
        pairs += [(-likeness[other], index, other) for other in nearest.tolist()]
    most = math.ceil(MOST_RUN_SHARE * len(scenes))
    for _, index, other in sorted(pairs):
        one, another = group_of[index], group_of[other]
        if one is not another and len(one) + len(another) <= most:
            one += another
            group_of.update(dict.fromkeys(another, one))
    return [sorted(run) for index, run in sorted(group_of.items()) if index == min(run)]


@blas_on_one_thread()
def held_out_groups(
    scenes: Sequence[Scene], share: float, random: np.random.Generator, in_runs: bool = True
) -> list[list[Scene]]:
    """About `share` of the scenes, in their groups. None if that gives too few objects."""
    if len(scenes) < LEAST_SCENES:
        return []
    indices = join_runs(scenes, group_scenes(scenes)) if in_runs else group_scenes(scenes)
    groups = [[scenes[index] for index in group] for group in indices]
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
