"""Cuts the objects out of their scenes, and warns of doubtful ones."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from cascade.data.crops import cut_crop
from cascade.data.scene import Object, Scene
from cascade.data.survey import map_images
from cascade.data.value import Crop, Indices
from cascade.media.images import read_alpha
from cascade.progress import Note, Progress, Warn
from cascade.units import Size, count, format_size

MAX_STRETCH = 1.5
HARMLESS_SHARE = 0.01  # of the positives; every stage gives up about as many
MAX_ENLARGEMENT = 4


def _examples(names: list[str]) -> str:
    return ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")


def warn_of_boxes(objects: Sequence[Object], window: Size, progress: Progress) -> None:
    """Crops are stretched to the window. Boxes in scenes are widened, which does no such harm."""
    scales = np.array([each.box[2:] for each in objects], np.float64) / window

    def named(indices: Indices) -> str:
        some = (objects[index] for index in indices[:4])
        return _examples([f"{scene.name} ({w:.0f}x{h:.0f})" for scene, (*_, w, h), _ in some])

    stretch = scales.max(axis=1) / scales.min(axis=1)
    is_crop = np.array([scene.is_filled_by(box) for scene, box, _ in objects])
    if len(stretched := np.flatnonzero(is_crop & (stretch > MAX_STRETCH + 1e-9))):
        worst = stretched[np.argsort(-stretch[stretched], kind="stable")]
        progress(
            (Warn if len(stretched) > HARMLESS_SHARE * len(objects) else Note)(
                f"{count(len(stretched), 'positive')} must be stretched over {MAX_STRETCH} times "
                f"to fit the {format_size(window)} window, worst first: {named(worst)}. "
                "Crop each to the object, or give boxes."
            )
        )
    if len(specks := np.flatnonzero(scales.max(axis=1) * MAX_ENLARGEMENT < 1)):
        progress(
            Warn(
                f"{count(len(specks), 'positive')} must be enlarged over {MAX_ENLARGEMENT} times "
                f"to fill the {format_size(window)} window: {named(specks)}. "
                "Remove them, or give a smaller --size."
            )
        )


def _has_transparent_objects(scene: Scene) -> bool:
    alpha = read_alpha(scene.name)  # None for arrays and samples, whose names have no such ending
    return alpha is not None and any(
        (alpha[max(y, 0) : y + h, max(x, 0) : x + w] < 255).any() for x, y, w, h in scene.objects
    )


def cut_crops(
    objects: Sequence[Object], window: Size, threads: int, progress: Progress
) -> list[Crop]:
    """A crop for each object. A scene is decoded once for all of its objects."""

    def cut(own: list[Object]) -> tuple[Scene, list[Crop], bool]:
        scene = own[0].scene
        pixels = scene.grey()
        crops = [
            cut_crop(scene.name, pixels, box, not scene.is_filled_by(box), window, group)
            for _, box, group in own
        ]
        return scene, crops, _has_transparent_objects(scene)

    by_scene = [list(own) for _, own in groupby(objects, lambda each: each.scene)]
    label = "Cutting out positives"
    cuts = list(map_images(cut, by_scene, lambda done: done[0].n_pixels, label, threads, progress))
    if transparent := [scene.name for scene, _, is_transparent in cuts if is_transparent]:
        progress(
            Warn(
                f"transparent pixels in {count(len(transparent), 'positive')} "
                f"({_examples(transparent)}): the colour under the transparency is learned. "
                "Paste them on backgrounds first, or give one of them alone as --pos."
            )
        )
    return [crop for _, crops, _ in cuts for crop in crops]
