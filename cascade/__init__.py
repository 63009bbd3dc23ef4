"""Train and run cascade detectors. The names in `__all__` are the whole public surface."""

from importlib import import_module
from typing import TYPE_CHECKING

# Bound now, or the first import of the subpackage of the same name would take its place.
from cascade.export import export

if TYPE_CHECKING:
    from cascade.detection.classifier import CascadeClassifier
    from cascade.detection.detections import Detections
    from cascade.detection.detector import Detector
    from cascade.detection.grouping import group_rectangles
    from cascade.detection.nms import batched_nms, nms
    from cascade.errors import CascadeError, CascadeWarning
    from cascade.evaluation.evaluate import evaluate
    from cascade.media.draw import draw
    from cascade.media.frames import frames
    from cascade.model.load import load
    from cascade.model.value import Cascade
    from cascade.threads import set_num_threads
    from cascade.tracking.tracker import Tracker
    from cascade.training.train import train

__version__ = "0.1.0"
__all__ = [
    "Cascade",
    "CascadeClassifier",
    "CascadeError",
    "CascadeWarning",
    "Detections",
    "Detector",
    "Tracker",
    "batched_nms",
    "draw",
    "evaluate",
    "export",
    "frames",
    "group_rectangles",
    "load",
    "nms",
    "set_num_threads",
    "train",
]

# Imported on first use, so that `cascade --help` loads neither NumPy nor OpenCV.
_HOMES = {
    "Cascade": "model.value",
    "CascadeClassifier": "detection.classifier",
    "CascadeError": "errors",
    "CascadeWarning": "errors",
    "Detections": "detection.detections",
    "Detector": "detection.detector",
    "Tracker": "tracking.tracker",
    "batched_nms": "detection.nms",
    "draw": "media.draw",
    "evaluate": "evaluation.evaluate",
    "frames": "media.frames",
    "group_rectangles": "detection.grouping",
    "load": "model.load",
    "nms": "detection.nms",
    "set_num_threads": "threads",
    "train": "training.train",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'cascade' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"cascade.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
