"""Sorts what a detector got wrong into misses, wrong names and false boxes."""

from collections.abc import Sequence

import numpy as np

from cascade.data.classes import class_key
from cascade.data.scene import Scene
from cascade.evaluation.matching import FALSE, match
from cascade.evaluation.result import FalseBox, Judged, Miss, WrongName


def mistakes(
    scenes: Sequence[Scene], judged: Sequence[Judged], classes: Sequence[str], iou: float
) -> tuple[list[Miss], list[WrongName], list[FalseBox]]:
    """A false box on an object that was not found has failed only by its class."""
    misses, wrong_names, false_boxes = [], [], []
    spelt = {class_key(name): name for name in classes}
    for scene, each in zip(scenes, judged, strict=True):
        labels = [spelt.get(class_key(label), "") for label in scene.labels]
        unfound = [
            Miss(scene, box, labels[n] if labels else "")
            for n, box in enumerate(scene.objects)
            if n not in each.matches
        ]
        false = each.take(np.asarray(each.matches == FALSE))
        under = match(false.boxes, [miss.box for miss in unfound], [], iou)
        misses += [miss for n, miss in enumerate(unfound) if n not in under]
        for index, n in enumerate(under):
            given = classes[false.classes[index]] if classes else ""
            if n == FALSE:
                box, score = tuple(false.boxes[index].tolist()), float(false.scores[index])
                false_boxes.append(FalseBox(scene, box, score, given))
            else:
                wrong_names.append(WrongName(scene, unfound[n].box, unfound[n].label, given))
    return misses, wrong_names, sorted(false_boxes, key=lambda item: -item.score)
