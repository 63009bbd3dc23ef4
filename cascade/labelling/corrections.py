"""Compares proposals with labels: what the user must correct, and where a label looks wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cascade.boxes import Box, overlaps
from cascade.evaluation.matching import FALSE, IGNORED, match
from cascade.labelling.record import Record, Region

# A proposal is shown from one of these scores up: the one that has lately needed the least work.
THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
FIRST_THRESHOLD = 0.5
# A threshold must save one action for each step of this size that it lies from the first one.
# That keeps a single odd picture from moving it far.
STEP_PER_ACTION = 0.1
RIGHT_IOU = 0.5
NEAR_IOU = 0.1  # from here up, a wrong box is adjusted rather than deleted and drawn again
# A finished picture is disputed only in clear cases, since each costs the user a look.
SURE_SCORE, SAME_OBJECT_IOU = 0.95, 0.3


class Corrections(NamedTuple):
    right: int = 0
    adjusted: int = 0
    drawn: int = 0
    deleted: int = 0
    renamed: int = 0  # right boxes of the wrong class

    @property
    def actions(self) -> int:
        return self.adjusted + self.drawn + self.deleted + self.renamed


class Dispute(NamedTuple):
    unlabelled: list[Region]  # sure proposals where there is no label
    unfound: list[Box]  # labels where there is not even an unlikely proposal


def shown(proposals: Sequence[Region], threshold: float) -> list[Region]:
    return [proposal for proposal in proposals if (proposal.score or 0) >= threshold]


def _boxes(regions: list[Region]) -> list[Box]:
    return [region.box for region in regions]


def _ignored(record: Record) -> list[Box]:
    return [region.box for region in record.regions if region.ignored]


def corrections(proposals: list[Region], record: Record) -> Corrections:
    """What turns these proposals into the record's labels."""
    objects = record.objects
    found = match(_boxes(proposals), _boxes(objects), _ignored(record), RIGHT_IOU)
    pairs = [(p, objects[i]) for p, i in zip(proposals, found, strict=True) if i >= 0]
    wrong = [p for p, i in zip(proposals, found, strict=True) if i == FALSE]
    missed = [region for i, region in enumerate(objects) if i not in found]
    adjusted = int(np.sum(match(_boxes(wrong), _boxes(missed), [], NEAR_IOU) >= 0))
    renamed = sum(proposal.label != label.label for proposal, label in pairs)
    return Corrections(len(pairs), adjusted, len(missed) - adjusted, len(wrong) - adjusted, renamed)


def actions_by_threshold(proposals: list[Region], record: Record) -> list[int]:
    return [corrections(shown(proposals, threshold), record).actions for threshold in THRESHOLDS]


def best_threshold(actions: list[list[int]]) -> float:
    """The one that would have needed the fewest actions, given as [picture][threshold]."""
    caution = np.abs(np.subtract(THRESHOLDS, FIRST_THRESHOLD)) / STEP_PER_ACTION
    return THRESHOLDS[np.argmin(caution + np.sum(actions, axis=0))]


def dispute(
    proposals: list[Region], record: Record, before: Sequence[Region] = ()
) -> Dispute | None:
    """`before` are the proposals from before the model learned from this picture.

    They count too, because the networks soon learn that an object without a label is background.
    """
    labels, sure = _boxes(record.objects), shown(proposals, SURE_SCORE)
    earlier = shown(before, SURE_SCORE)
    is_repeated = (overlaps(_boxes(earlier), _boxes(sure)) >= SAME_OBJECT_IOU).any(axis=1)
    sure += [earlier[i] for i in np.flatnonzero(~is_repeated)]
    on_label = (overlaps(_boxes(sure), labels) >= SAME_OBJECT_IOU).any(axis=1)
    free = ~on_label & (match(_boxes(sure), [], _ignored(record), RIGHT_IOU) != IGNORED)
    found = (overlaps(labels, _boxes(proposals)) >= SAME_OBJECT_IOU).any(axis=1)
    result = Dispute(
        [sure[i] for i in np.flatnonzero(free)], [labels[i] for i in np.flatnonzero(~found)]
    )
    return result if any(result) else None
