"""Runs models over labelled images and judges their boxes."""

import numbers
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cascade.data.classes import ClassChoice, ClassNames
from cascade.data.notices import Notices
from cascade.data.scene import Scene
from cascade.data.sources import Source, read_pictures
from cascade.detection.detector import Detector
from cascade.errors import CascadeError, CascadeWarning, OptionError, check_type
from cascade.evaluation.classes import class_curves, classes_to_judge
from cascade.evaluation.mistakes import mistakes
from cascade.evaluation.report import write_report
from cascade.evaluation.result import Measurements, Method
from cascade.evaluation.summary import training_warning
from cascade.evaluation.sweeps import SWEEPS, Sweep
from cascade.evaluation.truth import as_truth
from cascade.files import PathLike
from cascade.model.load import load
from cascade.model.value import Cascade
from cascade.prefetch import branches, map_ahead
from cascade.progress import Progress, Step, Warn, callback, warn_only


class Evaluation(Measurements):
    """What `evaluate` found: `mean_miss`, `average_precision`, `curve`, `as_dict()` and more."""

    def save_report(self, path: PathLike) -> None:
        """Write one HTML page with the curves, the stages and galleries of mistakes."""
        write_report([self], path)


def evaluate(
    model_or_detector: Cascade | Detector | PathLike,
    truth: Source,
    iou: float = 0.3,
    *,
    class_name: ClassNames = None,
    split: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Evaluation:
    """Measure a model against labelled images, given as anything that `train` takes as `pos`.

    A box finds an object from an overlap of `iou`. The options are `merge` ("nms" or "group") and
    those of `Detector` that shape the scan. A detector brings its own. `split` chooses
    "train", "val" or "test" of a data set.
    """
    if unknown := options.keys() - set(Method._fields):
        raise OptionError(f"there is no option {min(unknown)!r}. Give {', '.join(Method._fields)}.")
    given = model_or_detector
    check_type("the model", given, Cascade | Detector | str | os.PathLike, "a model or its path")
    check_type("iou", iou, numbers.Real, "a number")
    progress = callback(progress)
    check_type("merge", options.get("merge", ""), str, "nms or group")
    if isinstance(given, Detector):
        own = {key: value for key, value in given.options.items() if key in Method._fields}
        method = Method(iou, **own | options)
        default = given.threshold if method.merge == "nms" else given.options["min_neighbors"]
        result = compare({"the model": given.model}, truth, method, class_name, progress, split)[0]
        return replace(result, defaults=result.defaults | {method.merge: default})
    named = {"the model": given} if isinstance(given, Cascade) else {str(given): load(given)}
    return compare(named, truth, Method(iou, **options), class_name, progress, split)[0]


def compare(
    models: Mapping[str, Cascade],
    truth: Source,
    method: Method,
    class_name: ClassNames = None,
    progress: Progress = warn_only,
    split: str | None = None,
) -> list[Evaluation]:
    """Several models by their names."""
    if not 0 < method.iou <= 1:
        raise OptionError(f"the IoU must be above 0 and at most 1, not {method.iou}")
    if method.merge not in SWEEPS:
        raise OptionError(f"merge must be nms or group, not {method.merge!r}")
    if method.merge == "group" and method.enlarge != 1:
        raise OptionError("cv2 does not enlarge images, so measure --enlarge with --merge nms")
    if split not in (None, "train", "val", "test"):
        raise OptionError(f"split must be train, val or test, not {split!r}")
    first = next(iter(models.values()))
    asked = ClassChoice(class_name).wanted or _classes_of(first, method)
    window = (first.width, first.height)
    scenes = read_pictures(
        truth, class_name=asked, size=window, split=split, progress=progress, threads=method.threads
    )
    scenes = as_truth(scenes, progress)
    for name, model in models.items():
        if warning := training_warning(name, model, scenes):
            progress(Warn(warning))
    sweeps = sweep(models, scenes, method, asked, progress)
    return [
        _conclude(name, model, method, scenes, sweeps[name], asked)
        for name, model in models.items()
    ]


def _classes_of(model: Cascade, method: Method) -> list[str]:
    refiner = model.refiner
    return list(refiner.classes) if refiner and method.refine else []


def sweep(
    models: Mapping[str, Cascade],
    scenes: Sequence[Scene],
    method: Method,
    asked_classes: Sequence[str],
    progress: Progress,
) -> dict[str, list[Sweep]]:
    """Each model's boxes at every setting. Each image is decoded once for all of them."""
    merges = list(SWEEPS) if method.both_merges else [method.merge]
    sweeps = {}
    for name, model in models.items():
        classes = classes_to_judge(_classes_of(model, method), scenes, asked_classes)
        sweeps[name] = [SWEEPS[merge](model, method, classes) for merge in merges]
    with_colour = any(each.needs_colour for own in sweeps.values() for each in own)
    notices = Notices(progress)
    decoded = map_ahead(lambda scene: scene.decoded(with_colour), scenes, 1)
    copies = iter(branches(decoded, len(models) * len(merges), len(scenes)))
    steps = {name: [each.judge(scenes, next(copies)) for each in sweeps[name]] for name in models}
    for done, scene in enumerate(scenes):
        progress(Step("Scanning", done, len(scenes)))
        for name in models:
            _step(f"{name} on {scene.name}", steps[name], notices)
    notices.fold()
    return sweeps


def _step(where: str, steps: Sequence[Iterator[None]], notices: Notices) -> None:
    """The detector's warnings and errors name neither the model nor the image, so add both."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CascadeWarning)
        try:
            for each in steps:
                next(each)
        except CascadeError as error:
            raise type(error)(f"{where}: {error}") from None
    for text in dict.fromkeys(str(warning.message) for warning in caught):
        notices.warn("warnings from the detector", f"{where}: {text}")


def _conclude(
    name: str,
    model: Cascade,
    method: Method,
    scenes: Sequence[Scene],
    sweeps: Sequence[Sweep],
    asked_classes: Sequence[str],
) -> Evaluation:
    objects = sum(len(scene.objects) for scene in scenes)
    curves = {each.merge: each.curve(objects) for each in sweeps}
    leading = next(each for each in sweeps if each.merge == method.merge)
    best = curves[method.merge].recommended
    judged = leading.judged_at(best.setting if best else leading.default)
    defaults = {each.merge: each.default for each in sweeps}
    classes = classes_to_judge(_classes_of(model, method), scenes, asked_classes)
    by_class = {}
    if len(classes) > 1 and method.merge == "nms":
        by_class = class_curves(classes, scenes, leading.judged_at(0))
    wrong = mistakes(scenes, judged, list(by_class), method.iou)
    return Evaluation(name, model, method, scenes, curves, defaults, by_class, *wrong)
