"""What an evaluation yields."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.boxes import Box
from cascade.data.scene import Scene
from cascade.evaluation.curve import BUDGETS, Curve, Point
from cascade.model.networks import Refiner
from cascade.model.value import Cascade
from cascade.units import Size

Merge = Literal["nms", "group"]
SETTING_NAMES: dict[Merge, str] = {"nms": "threshold", "group": "min_neighbors"}


class Method(NamedTuple):
    """How the images are scanned and the boxes judged."""

    iou: float = 0.3  # lax, because a cascade's boxes have one shape and labels do not
    merge: Merge = "nms"
    both_merges: bool = False  # measure the other one too, for its advice, with a second scan
    scale_factor: float = 1.1
    nms_iou: float | None = None
    min_size: Size | None = None  # by default the model's own
    max_size: Size | None = None
    enlarge: float = 1
    refine: bool = True
    device: str = "auto"
    threads: int | None = None


class Judged(NamedTuple):
    """An image's boxes by falling score."""

    boxes: NDArray[np.int32]
    scores: NDArray[np.float64]
    matches: NDArray[np.int64]  # an object's index, FALSE or IGNORED
    classes: NDArray[np.int64]  # indices into the classes that are told apart; else all 0

    def take(self, kept: NDArray[np.bool_]) -> "Judged":
        return Judged(self.boxes[kept], self.scores[kept], self.matches[kept], self.classes[kept])


class Miss(NamedTuple):
    """An object that has no box."""

    scene: Scene
    box: Box
    label: str = ""  # its class, if several are told apart


class WrongName(NamedTuple):
    """An object whose box names another class."""

    scene: Scene
    box: Box
    label: str
    given: str


class FalseBox(NamedTuple):
    """A box on no object, or a second box on one."""

    scene: Scene
    box: Box
    score: float
    given: str = ""


@dataclass(frozen=True)
class Measurements:
    name: str
    model: Cascade
    method: Method
    scenes: Sequence[Scene]
    curves: dict[Merge, Curve]
    defaults: dict[Merge, float]  # the settings that apply when a user gives none
    classes: dict[str, Curve]  # empty unless several are told apart
    # The mistakes are those at the setting of `shown`. Each is in one of these lists.
    misses: Sequence[Miss]
    wrong_names: Sequence[WrongName]
    false_boxes: Sequence[FalseBox]  # the most confident first

    @property
    def curve(self) -> Curve:
        return self.curves[self.method.merge]

    @property
    def default(self) -> Point:
        return self.curve.at(self.defaults[self.method.merge])

    @property
    def shown(self) -> Point:
        return self.curve.recommended or self.default

    @property
    def refiner(self) -> Refiner | None:
        """The model's refiner, if it ran."""
        return self.model.refiner if self.method.refine and self.method.merge == "nms" else None

    @property
    def n_stages(self) -> int:
        """How many of the model's stages ran."""
        return self.refiner.stages if self.refiner else len(self.model.stages)

    @property
    def mean_miss(self) -> float:
        return self.curve.mean_miss

    @property
    def average_precision(self) -> float:
        """With classes, the mean over those that have objects, as benchmarks state it."""
        curves = [curve for curve in self.classes.values() if curve.objects]
        return fmean(curve.average_precision for curve in curves or [self.curve])

    def miss_at(self, false_per_image: float) -> float:
        return self.curve.miss_at(false_per_image)

    @property
    def confusion(self) -> list[list[int]]:
        """[true class, class given]. The last row holds false boxes, and the last column misses."""
        if not self.classes:
            return []
        pairs = Counter[tuple[str | None, str | None]]()
        pairs.update((miss.label, None) for miss in self.misses)
        pairs.update((wrong.label, wrong.given) for wrong in self.wrong_names)
        pairs.update((None, false.given) for false in self.false_boxes)
        setting, names = self.shown.setting, [*self.classes, None]
        for name, curve in self.classes.items():
            pairs[name, name] = curve.at(setting).found if curve.objects else 0
        return [[pairs[true, given] for given in names] for true in names]

    @property
    def n_ignored(self) -> int:
        return sum(len(scene.ignored) for scene in self.scenes)

    def as_dict(self) -> dict[str, Any]:
        """What `cascade eval --json` prints."""
        merge, curve = self.method.merge, self.curve
        advice = {way: measured.recommended for way, measured in self.curves.items()}
        setting = self.defaults[merge]
        result = {
            "model": self.name,
            "merge": merge,
            "iou": self.method.iou,
            "images": curve.images,
            "objects": curve.objects,
            "ignored": self.n_ignored,
            **_figures(curve, setting, merge),
            "average_precision": self.average_precision,
            "recommended": {
                way: _point_dict(point, way) if point else None for way, point in advice.items()
            },
            "curve": [_point_dict(point, merge) for point in curve.points],
        }
        if self.classes:
            each = {
                name: {"objects": own.objects, **_figures(own, setting, merge)}
                for name, own in self.classes.items()
                if own.objects
            }
            confusion = {"classes": list(self.classes), "counts": self.confusion}
            result |= {"classes": each, "confusion": confusion}
        return result


def _figures(curve: Curve, setting: float, merge: Merge) -> dict[str, float]:
    return {
        **_point_dict(curve.at(setting), merge),
        "average_precision": curve.average_precision,
        "mean_miss": curve.mean_miss,
        **{f"miss_at_{budget}": curve.miss_at(budget) for budget in BUDGETS},
    }


def _point_dict(point: Point, merge: Merge) -> dict[str, float]:
    fields = point._asdict()
    return {SETTING_NAMES[merge]: fields.pop("setting"), **fields}
