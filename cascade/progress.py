"""The events that leave the library through its one callback."""

import warnings
from collections.abc import Callable
from typing import Literal, NamedTuple

from cascade.errors import CascadeWarning, wrong_type


class Note(NamedTuple):
    """A line on what was read, chosen or achieved."""

    text: str


class Warn(NamedTuple):
    text: str


class Step(NamedTuple):
    """How far a piece of work has come. A total of 0 is unknown."""

    label: str
    done: int
    total: int


class StageBegun(NamedTuple):
    """The samples of a stage are ready. Stages count from 0."""

    stage: int
    positives: int
    positives_tried: int
    negatives: int
    acceptance: float


class TreeAdded(NamedTuple):
    trees: int
    hit_rate: float
    false_alarm: float


class StageDone(NamedTuple):
    stage: int
    trees: int
    hit_rate: float
    false_alarm: float
    acceptance: float  # the share of background windows that reached this stage
    seconds: float


class Verdict(NamedTuple):
    """How good the finished model is. A figure that was not measured is None."""

    word: Literal["good", "weak", "unusable", "unmeasured"]
    causes: tuple[str, ...]
    recall: float | None
    false_per_image: float | None


Event = Note | Warn | Step | StageBegun | TreeAdded | StageDone | Verdict
Progress = Callable[[Event], None]


def warn_only(event: Event) -> None:
    """The callback used when none is given: warnings become Python warnings."""
    if isinstance(event, Warn):
        warnings.warn(event.text, CascadeWarning, stacklevel=2)


def callback(progress: Progress | None) -> Progress:
    """The callback to use for a caller's `progress` argument."""
    if not (progress is None or callable(progress)):
        raise wrong_type("progress", progress, "a function")
    return progress or warn_only


def ignore(event: Event) -> None:
    """The callback for work that has nothing to say."""
