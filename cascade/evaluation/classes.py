"""The classes that are told apart, and the figures of each."""

from collections.abc import Sequence

from cascade.data.classes import class_key
from cascade.data.scene import Scene
from cascade.evaluation.curve import Curve
from cascade.evaluation.result import Judged
from cascade.evaluation.sweeps import class_numbers, curve_of


def classes_to_judge(
    known: Sequence[str], scenes: Sequence[Scene], asked: Sequence[str]
) -> list[str]:
    """The classes that boxes must name: none unless both the model and the labels have classes."""
    labels = {class_key(label): label for scene in scenes for label in scene.labels}
    if not labels.keys() & set(map(class_key, known)):
        return []
    wanted = labels.keys() | set(map(class_key, asked))
    return list(
        ({class_key(name): name for name in known if class_key(name) in wanted} | labels).values()
    )


def class_curves(
    classes: Sequence[str], scenes: Sequence[Scene], judged: Sequence[Judged]
) -> dict[str, Curve]:
    true = class_numbers([label for scene in scenes for label in scene.labels], classes)
    return {
        name: curve_of(
            [each.take(each.classes == number) for each in judged], int((true == number).sum())
        )
        for number, name in enumerate(classes)
    }
