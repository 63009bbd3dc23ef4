"""Finds out which mirror images and quarter turns of the objects look like other objects."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.training.networks.sheets import IGNORED, Sheet

# A pose's bits swap the axes (4), and then turn the first (1) and the second (2) around.
POSES, MIRROR, REFLECTIONS = range(8), 1, (1, 2, 4, 7)
THUMBNAIL, MOST_OBJECTS, LEAST_OBJECTS = 12, 600, 6
# An object is compared with the others as it is, and in a pose. If the objects take that pose of
# their own accord, the posed one finds the better match half of the time. If it is wrong, never.
LEAST_WINS = 0.25


class Poses(NamedTuple):
    allowed: list[int]
    keeping_class: list[int]  # for each class, a bit for each pose that leaves it as it is

    @property
    def for_naming(self) -> list[int]:
        """Those in which at least half of the classes can be learned."""
        return [
            pose
            for pose in self.allowed
            if 2 * sum(mask >> pose & 1 for mask in self.keeping_class) >= len(self.keeping_class)
        ]

    def __str__(self) -> str:
        mirrored = any(pose in REFLECTIONS for pose in self.allowed)
        turned = "a quarter" if max(self.allowed) > 3 else "a half" if max(self.allowed) > 1 else ""
        parts = ["mirrored"] * mirrored + [f"turned by {turned}"] * bool(turned)
        return f"also {' and '.join(parts)}" if parts else "only as they are"


def _thumbnail(sheet: Sheet, edges: NDArray[np.float32]) -> NDArray[np.int32]:
    """The square around an object, in grey, as whole numbers about their mean."""
    side, level = float(max(edges[2:] - edges[:2])), 0
    while side / 2**level > 3 * THUMBNAIL and level + 1 < len(sheet.levels):
        level += 1
    pixels, offsets = sheet.levels[level], (np.arange(4 * THUMBNAIL) + 0.5) / (4 * THUMBNAIL) - 0.5
    x, y = (((edges[i] + edges[i + 2]) / 2 + offsets * side) // 2**level for i in (0, 1))
    pixels = pixels.take(y.astype(int), 0, mode="clip").take(x.astype(int), 1, mode="clip")
    small = pixels.sum(axis=2, dtype=np.int32)
    values = small.reshape(THUMBNAIL, 4, THUMBNAIL, 4).sum(axis=(1, 3)) // 48
    return np.asarray(values - values.sum() // values.size, np.int32)


def _posed(thumbnails: NDArray[np.int32], pose: int) -> NDArray[np.int32]:
    swapped = thumbnails.transpose(0, 2, 1) if pose & 4 else thumbnails
    return swapped[:, :: -1 if pose & 2 else 1, :: -1 if pose & 1 else 1].reshape(len(swapped), -1)


def _natural_poses(thumbnails: NDArray[np.int32]) -> list[int]:
    """Each half of the objects is compared with the other, since neighbours may be near copies."""
    if len(thumbnails) < LEAST_OBJECTS:
        return [0]
    first, second = np.array_split(thumbnails, 2)
    others = _posed(second, 0)
    norms = [np.sqrt((half**2).sum(axis=(1, 2))).clip(1) for half in (first, second)]
    best = []
    for pose in POSES:
        likeness = np.einsum("ik,jk->ij", _posed(first, pose), others) / np.outer(*norms)
        best.append(np.concatenate([likeness.max(axis=0), likeness.max(axis=1)]))
    return [pose for pose in POSES if np.mean(best[pose] >= best[0]) >= LEAST_WINS]


def poses_of(
    sheets: Sequence[Sheet], n_classes: int, mirror: bool | Literal["auto"], turn: float
) -> Poses:
    """`mirror` and `turn` are the options. They can add poses, and `mirror` can forbid some."""
    objects = [
        (sheet, edges, label)
        for sheet in sheets
        for edges, label in zip(sheet.edges, sheet.labels, strict=True)
        if label != IGNORED
    ]

    def natural(chosen: list[tuple[Sheet, NDArray[np.float32], int]]) -> list[int]:
        sample = chosen[:: len(chosen) // MOST_OBJECTS + 1]
        return _natural_poses(np.array([_thumbnail(sheet, edges) for sheet, edges, _ in sample]))

    allowed = {*natural(objects), *[MIRROR] * (mirror is True)}
    allowed |= {*(5, 6) * (turn >= 90), *(3,) * (turn >= 135)}
    by_class = [natural([each for each in objects if each[2] == n]) for n in range(n_classes)]
    return Poses(
        sorted(allowed - set(REFLECTIONS if mirror is False else ())),
        [sum(1 << pose for pose in poses) for poses in by_class],
    )
