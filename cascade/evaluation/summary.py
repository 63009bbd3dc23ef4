"""The words and figures that the command's table and the report share."""

from collections.abc import Sequence

from cascade.data.scene import Scene
from cascade.evaluation.curve import BUDGETS, Point
from cascade.evaluation.result import Measurements, Merge
from cascade.evaluation.truth import image_hash
from cascade.model.value import Cascade
from cascade.units import count

MEAN_MISS = (
    "Mean miss averages the lowest miss rates within "
    f"{', '.join(f'{budget:g}' for budget in BUDGETS)} false boxes per image."
)


def describe_truth(evaluation: Measurements) -> str:
    curve, ignored = evaluation.curve, evaluation.n_ignored
    also = f", and {count(ignored, 'ignored region')}" if ignored else ""
    classes = " It must name the right class, except in cv2. AP is the mean over the classes."
    return (
        f"{count(curve.objects, 'object')} in {count(curve.images, 'image')}{also}. "
        f"A box finds an object from IoU {evaluation.method.iou:g}."
    ) + (classes if evaluation.classes else "")


def training_warning(name: str, model: Cascade, scenes: Sequence[Scene]) -> str:
    """Empty unless the model was trained on some of these images."""
    seen = [scene.name for scene in scenes if image_hash(scene) in model.image_hashes]
    if not seen:
        return ""
    return (
        f"{name} was trained on at least {len(seen):,} of these {count(len(scenes), 'image')}, "
        f"such as {seen[0]}, so its figures are too good. Measure it on images that training "
        "never saw."
    )


def steps(evaluation: Measurements) -> list[str]:
    """A sentence for each step that ran, in their order."""
    model, refiner, n_stages = evaluation.model, evaluation.refiner, evaluation.n_stages
    trees = count(sum(len(stage.trees) for stage in model.stages[:n_stages]), "tree")
    stages = count(n_stages, "stage")
    if n_stages < len(model.stages):
        stages = f"{n_stages} of its {count(len(model.stages), 'stage')}"
    window = f"{model.width}x{model.height} {model.feature.upper()}"
    said = [f"The cascade scans {window} windows with {stages} ({trees})."]
    if refiner and model.proposer:
        said = ["The proposer runs over the picture at each octave of sizes, and gives candidates."]
    if refiner:
        colour = "colour" if refiner.sees_colour else "grey"
        names = f", and names one of {len(refiner.classes)} classes" * (len(refiner.classes) > 1)
        said.append(
            f"The refiner sees each candidate in {colour}, scores it and moves its edges{names}."
        )
    merging = "NMS" if evaluation.method.merge == "nms" else "cv2's grouping"
    return [*said, f"{merging} merges the boxes that overlap."]


def flags_for(merge: Merge, setting: float) -> str:
    if merge == "nms":
        return f"--threshold {setting:.15g}"
    return f"minNeighbors={setting:g}"


def rates(point: Point) -> list[str]:
    return [f"{point.recall:.1%}", f"{point.precision:.1%}", f"{point.false_per_image:.2f}"]


def ranking_table(evaluations: Sequence[Measurements]) -> list[list[str]]:
    """The figures that depend on no setting. The first row is the heading."""
    rows = [["Model", "Merging", "Mean miss", "AP", *(f"Miss at {b:g}" for b in BUDGETS)]]
    for evaluation in evaluations:
        figures = [evaluation.mean_miss, evaluation.average_precision]
        figures += map(evaluation.miss_at, BUDGETS)
        rows.append([evaluation.name, evaluation.method.merge, *map("{:.3f}".format, figures)])
    return rows


def class_tables(evaluation: Measurements) -> list[list[list[str]]]:
    """Each class's figures, and the confusion matrix. There are none without several classes."""
    if not evaluation.classes:
        return []
    figures = [["Class", "Objects", "AP", "Recall", "Precision", "False per image"]]
    for name, curve in evaluation.classes.items():
        if curve.objects:
            point = curve.at(evaluation.shown.setting)
            figures.append(
                [name, f"{curve.objects:,}", f"{curve.average_precision:.3f}", *rates(point)]
            )
    confusion = [["True class", "named as:", *evaluation.classes, "missed"]]
    for name, counts in zip([*evaluation.classes, "no object"], evaluation.confusion, strict=True):
        confusion.append([name, "", *map(str, counts)])
    confusion[-1][-1] = ""
    return [figures, confusion]


def settings_table(evaluation: Measurements, title: str) -> list[list[str]]:
    """The default and the recommended setting of each detector. The first row is the heading."""
    rows = [[title, "Setting", "Recall", "Precision", "False per image"]]
    for merge, curve in evaluation.curves.items():
        detector = "cascade detect" if merge == "nms" else "cv2"
        default = curve.at(evaluation.defaults[merge])
        for label, point in (("default", default), ("recommended", curve.recommended)):
            if point is not None:
                setting = flags_for(merge, point.setting)
                rows.append([f"{detector}, {label}", setting, *rates(point)])
    return rows
