"""Learns from the finished pictures, in pieces of work that a background thread takes in turn."""

import threading
from collections.abc import Callable
from functools import lru_cache, partial
from statistics import median_low
from typing import NamedTuple

import numpy as np

from cascade.data.scene import Scene
from cascade.detection.detector import Detector
from cascade.errors import CascadeError
from cascade.labelling.corrections import (
    FIRST_THRESHOLD,
    Corrections,
    Dispute,
    actions_by_threshold,
    best_threshold,
    corrections,
    dispute,
    shown,
)
from cascade.labelling.labels import Labels
from cascade.labelling.likeness import thumbnail
from cascade.labelling.order import Order, doubt, looks_confident
from cascade.labelling.pictures import Pictures
from cascade.labelling.record import Record, Records, Region
from cascade.labelling.rounds import Rounds, found_by, scene_of
from cascade.media.images import Colour
from cascade.training.networks.sheets import ObjectSizes

FIRST_BOXES = 3
# A round is due once the new pictures reach this share of the learned ones, or this number.
GROWTH, LONGEST_WAIT = 0.25, 20
# Of the pictures from an earlier start, the first round takes so many. The rest test its model.
FIRST_BATCH = 8
BACKLOG = 200  # only so many of those count as new, so that catching up takes under a minute
REREAD = 10  # learned pictures that a round reads too, first those whose pixels are not kept
MEASURED = 20  # the latest pictures, from which the page's figures come
CONSULTED = 60  # the latest pictures, which choose the threshold
REVIEWED = 200  # the most finished pictures that are checked for wrong labels after a round
# Screenfuls are offered while this share of the pictures that looked confident needed no change.
TRUSTED_SHARE = 2 / 3
KEPT_PROPOSALS = 256  # the pictures whose proposals are remembered

Propose = Callable[[str], list[Region]]  # from a picture's path


class Trial(NamedTuple):
    """How the models did on a picture before they had learned from it."""

    record: Record
    proposals: list[Region]  # those that were shown
    used: Corrections  # that they needed
    looked_confident: bool
    by_threshold: list[int]  # the actions that our own model needed; empty if there was none yet
    lead: int  # how many fewer actions our own model needed than the given one


class Learner:
    """Only `work` and its parts change it. Other threads may read it, and ask for proposals."""

    def __init__(
        self, pictures: Pictures, labels: Labels, given: Detector | None = None, seed: int = 0
    ) -> None:
        self.order = Order(list(pictures.names), labels)
        self.rounds, self.is_training = 0, False
        self.unreadable: frozenset[str] = frozenset()
        self.learned: Records = dict(list(labels.records.items())[:-BACKLOG])
        self.stopping = threading.Event()
        self._pictures, self._labels = pictures, labels
        self._random = np.random.default_rng(seed)
        self._rounds = Rounds(self._random, self.stopping)
        self._own_threshold = FIRST_THRESHOLD
        self._own: Propose | None = None
        self._given = self._remembering(partial(self._detect, given)) if given else None
        self._trials: dict[str, Trial] = {}
        self._disputes: dict[str, tuple[Record, Dispute | None, int]] = {}  # with its round
        self._reviews_left = 0

    @property
    def uses_given(self) -> bool:
        """The model that the user gave proposes until our own has needed fewer corrections."""
        return self._given is not None and sum(trial.lead for trial in self._latest()) <= 0

    @property
    def propose(self) -> Propose | None:
        return self._given if self.uses_given else self._own

    @property
    def threshold(self) -> float:
        """The score from which a proposal is shown."""
        return FIRST_THRESHOLD if self.uses_given else self._own_threshold

    def quality(self) -> list[Corrections]:
        """The corrections that the latest pictures needed, before the model learned from them."""
        return [trial.used for trial in self._latest()]

    def is_confident(self, proposals: list[Region]) -> bool:
        """Whether a picture with these proposals may be offered among a screenful."""
        were_right = [not trial.used.actions for trial in self._latest() if trial.looked_confident]
        is_trusted = sum(were_right) >= TRUSTED_SHARE * len(were_right)
        return is_trusted and looks_confident(proposals, self.threshold)

    def disputes(self) -> dict[str, Dispute]:
        return {
            path: found
            for path, (record, found, _) in self._disputes.items()
            if found and record == self._labels[path]
        }

    def work(self) -> bool:
        """Do the most urgent piece of work. False if there is none."""
        return self.train() or self.measure() or self.look_ahead() or self.review()

    def train(self) -> bool:
        finished = self._finished()
        new = [path for path, record in finished.items() if self.learned.get(path) != record]
        due = min(max(1, int(GROWTH * len(self.learned))), LONGEST_WAIT) if self.rounds else 1
        if len(new) < due or sum(len(r.objects) for r in finished.values()) < FIRST_BOXES:
            return False
        if not self.rounds:  # the first round must see objects
            new.sort(key=lambda path: not finished[path].objects)
        self.is_training = True
        try:
            self._train(finished, new[: min(FIRST_BATCH * (self.rounds + 1), LONGEST_WAIT)])
        finally:
            self.is_training = False
        return True

    def measure(self) -> bool:
        """Try the model on a finished picture that it has not learned from."""
        finished = self._finished() if self.propose else {}
        return any(self._try_on(path, record) for path, record in finished.items())

    def look_ahead(self) -> bool:
        path = self.order.to_rate(self.unreadable)
        if path and (pixels := self._read(path)) is not None:
            proposals = self.propose(path) if self.propose else []
            self.order.rate(path, doubt(proposals, self.threshold), thumbnail(pixels))
        return path is not None

    def review(self) -> bool:
        """Compare the model with the finished picture that has waited longest for that."""
        if not (self._own and self._reviews_left):
            return False
        finished = self._finished()
        last = {
            path: self._disputes[path][2] if path in self._disputes else 0
            for path, record in finished.items()
            if not record.confirmed and path in self._pictures.names and path in self.learned
        }
        path = min(last, key=last.__getitem__, default=None)
        if path is None or last[path] == self.rounds:
            return False
        self._reviews_left -= 1
        if self._read(path) is not None:
            before = self._trials[path].proposals if path in self._trials else []
            found = dispute(self._own(path), finished[path], before)
            self._disputes = self._disputes | {path: (finished[path], found, self.rounds)}
        return True

    def _finished(self) -> Records:
        records = self._labels.records.items()
        return {p: r for p, r in records if r.status == "done" and p not in self.unreadable}

    def _latest(self, n: int = MEASURED) -> list[Trial]:
        trials = list(self._trials.items())[-n:]
        return [trial for path, trial in trials if self._labels[path].status == "done"]

    def _read(self, path: str) -> Colour | None:
        try:
            return self._pictures.read(path)
        except CascadeError:
            self.unreadable |= {path}
            return None

    def _remembering(self, model: Callable[[Colour], list[Region]]) -> Propose:
        return lru_cache(KEPT_PROPOSALS)(lambda path: model(self._pictures.read(path)))

    def _detect(self, detector: Detector, pixels: Colour) -> list[Region]:
        found = detector.detect(pixels)
        labels = [self._labels.class_index(name) for name in found.labels or ()]
        # A detector's scores have no upper end. These are 0.5 at its threshold, and approach 1.
        above = (found.scores - detector.threshold).clip(0, 1e6)
        scores = 1 - 0.5 / (1 + above / max(abs(detector.threshold), 1))
        return [
            Region(tuple(box), labels[i] if labels else 0, score=round(float(scores[i]), 3))
            for i, box in enumerate(found.boxes.tolist())
        ]

    def _try_on(self, path: str, record: Record) -> bool:
        propose, earlier = self.propose, self._trials.get(path)
        if not propose or path in self.learned or (earlier and earlier.record == record):
            return False
        if self._read(path) is None:
            return True
        proposals = shown(propose(path), self.threshold)
        used = corrections(proposals, record)
        by_threshold = actions_by_threshold(self._own(path), record) if self._own else []
        lead = 0
        if self._given and self._own:
            ours = corrections(shown(self._own(path), self._own_threshold), record)
            lead = corrections(self._given(path), record).actions - ours.actions
        confident = looks_confident(propose(path), self.threshold)
        trial = Trial(record, proposals, used, confident, by_threshold, lead)
        self._trials = self._trials | {path: trial}
        return True

    def _train(self, finished: Records, new: list[str]) -> None:
        for path in new:
            self._try_on(path, finished[path])
        kept = self._rounds.sheets
        for path in [path for path in kept if self.learned.get(path) != finished.get(path)]:
            del kept[path]  # its labels have changed
        learned = [path for path in finished if self.learned.get(path) == finished[path]]
        old = [learned[i] for i in self._random.permutation(len(learned))]
        chosen = sorted(old, key=kept.__contains__)[:REREAD] + new
        scenes = {p: scene_of(p, finished[p], self._pictures.read) for p in old[:BACKLOG] + chosen}
        if labelled := [scene for scene in scenes.values() if scene.boxes]:
            self._learn([scenes[path] for path in chosen], labelled)
        self.learned = self.learned | {path: finished[path] for path in new}

    def _learn(self, scenes: list[Scene], labelled: list[Scene]) -> None:
        """Reads the scenes and takes a round. The objects' sizes are those in `labelled`."""
        sizes, n_classes = ObjectSizes.of(labelled), len(self._labels.classes)
        for scene in scenes:
            pixels = None if self.stopping.is_set() else self._read(scene.name)
            # A picture that was replaced by one of another size no longer fits its boxes.
            if pixels is not None and pixels.shape[1::-1] == scene.size:
                self.order.note_finished(scene.name, thumbnail(pixels))
                self._rounds.read(scene, pixels, n_classes, sizes)
        side = median_low(max(scene.size) for scene in labelled)
        if not (detector := self._rounds.learn(n_classes, sizes, side)):
            return
        self._own = self._remembering(partial(found_by, detector))
        self._own_threshold = best_threshold(
            [t.by_threshold for t in self._latest(CONSULTED) if t.by_threshold]
        )
        self.rounds += 1
        self._reviews_left = REVIEWED
        self.order.forget_ratings()
