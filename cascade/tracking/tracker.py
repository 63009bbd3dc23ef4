"""`cascade.Tracker`. ext/core/track.h follows the objects, and this file counts them by class."""

import math
from collections import Counter
from collections.abc import Iterable
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascade import _cpu
from cascade.detection.detections import Detections
from cascade.detection.scan import clip
from cascade.errors import CascadeError, OptionError, check_type
from cascade.tracking.counts import NO_CLASS, CountedObject, Counts
from cascade.tracking.shapes import checked_lines, checked_zones, holds
from cascade.units import Size, parse_size

# The places of cascade_track's first fields, in words of 32 bits.
_SCORE, _BOX = slice(0, 2), slice(2, 6)
_ID, _VISIBLE, _CONFIRMED, _LABEL, _USUAL_LABEL, _FORWARD, _BACKWARD = range(6, 13)


def weak_threshold(threshold: float) -> float:
    """The least score that can carry a track on. It suits sums of votes and confidences alike."""
    return min(threshold, threshold / 3)


class Tracker:
    """Takes the detections of one video's frames in order, follows the objects, and counts them.

    - `frame_rate` is that of the frames given. It may be changed between frames.
    - Boxes that score under `threshold` carry a track on, but start none.
    - `patience` is the seconds for which an object that is not seen keeps its id.
    - `lines` are each x1, y1, x2, y2, and `zones` are each a polygon's corners.
    """

    def __init__(
        self,
        frame_rate: float = 30,
        *,
        threshold: float | None = None,
        patience: float = 2,
        lines: Iterable[ArrayLike] = (),
        zones: Iterable[ArrayLike] = (),
    ) -> None:
        check_type("frame_rate", frame_rate, Real, "a number")
        check_type("threshold", threshold, Real | None, "a number")
        check_type("patience", patience, Real, "a number")
        check_type("lines", lines, Iterable, "a list")
        check_type("zones", zones, Iterable, "a list")
        for valid, rule, value in (
            (0 < frame_rate < math.inf, "the frame rate must be above 0", frame_rate),
            (not math.isnan(threshold or 0), "the threshold must be a number", threshold),
            (0 <= patience <= 2000, "patience must be from 0 to 2,000 seconds", patience),
        ):
            if not valid:
                raise OptionError(f"{rule}, not {value!r}")
        self.frame_rate, self.threshold, self.patience = frame_rate, threshold, patience
        self.lines, self.zones = checked_lines(lines), checked_zones(zones)
        self._tracks = np.empty((0, _cpu.TRACK_WORDS), np.int32)
        self._n_ids = 0
        self._size: Size | None = None  # of the last frame
        self._classes: dict[str, int] = {}
        self._objects: dict[int, CountedObject] = {}  # those that still have a track, by id
        self._total, self._lap = self._no_counts(), self._no_counts()

    def update(self, found: Detections, size: Size | None = None) -> Detections:
        """The objects of the next frame, by id.

        With the frame's `size`, boxes are clipped to it, and an object that leaves is forgotten.
        """
        check_type("found", found, Detections, "a Detections, as Detector.detect gives")
        if not (np.abs(found.boxes) <= _cpu.TRACK_RANGE).all():
            raise CascadeError(f"boxes must hold numbers of up to {_cpu.TRACK_RANGE:,} pixels.")
        size = (0, 0) if size is None else parse_size(size)
        if size != self._size and all(size):
            checked_lines(self.lines, size)
            checked_zones(self.zones, size)
        labels = found.labels or (NO_CLASS,) * len(found)
        self._tracks = tracks = _cpu.follow(
            self._tracks,
            np.rint(found.boxes).astype(np.int32, order="C"),
            np.ascontiguousarray(found.scores, np.float64),
            np.array([self._classes.setdefault(n, len(self._classes)) for n in labels], np.int32),
            [line.ravel().tolist() for line in self.lines],
            float(self.frame_rate),
            -math.inf if self.threshold is None else float(self.threshold),
            float(self.patience),
            size,
            self._n_ids,
            self._size is not None,
        )
        self._n_ids, self._size = int(tracks[:, _ID].max(initial=self._n_ids)), size
        tracks = tracks[np.argsort(tracks[:, _ID])]
        self._count(tracks[tracks[:, _ID] > 0])
        return self._shown(tracks[tracks[:, _VISIBLE] != 0], size, found.labels is not None)

    @property
    def counts(self) -> Counts:
        """`.objects`, `.lines[i].forward` and `.backward`, `.zones[i].inside` and `.entered`."""
        return self._copy(self._total)

    def lap(self) -> Counts:
        """The counts since the last call, so that the laps add up to `counts`."""
        counts, self._lap = self._copy(self._lap), self._no_counts()
        for zone, now in zip(self._lap.zones, self._total.zones, strict=True):
            zone.inside = now.inside
        return counts

    def _no_counts(self) -> Counts:
        return Counts.zero(len(self.lines), len(self.zones))

    def _copy(self, counts: Counts) -> Counts:
        copy = self._no_counts()
        copy.add(counts)
        return copy

    def _count(self, tracks: NDArray[np.int32]) -> None:
        names, total, lap = list(self._classes), self._total, self._lap
        before, self._objects = self._objects, {}
        for whole, part in zip(total.zones, lap.zones, strict=True):
            whole.inside = part.inside = Counter()
        for track in tracks[:, : _BACKWARD + 1].tolist():
            label = names[track[_USUAL_LABEL]]
            if (thing := before.pop(track[_ID], None)) is None:
                thing = CountedObject(label)
                thing.count_in(total.objects, lap.objects)
            elif thing.label != label:
                thing.relabel(label)
            self._objects[track[_ID]], thing.confirmed = thing, track[_CONFIRMED]
            for i in range(len(self.lines) if track[_FORWARD] or track[_BACKWARD] else 0):
                if track[_FORWARD] >> i & 1:
                    thing.count_in(total.lines[i].forward, lap.lines[i].forward)
                if track[_BACKWARD] >> i & 1:
                    thing.count_in(total.lines[i].backward, lap.lines[i].backward)
            for i, zone in enumerate(self.zones):
                if track[_VISIBLE] and holds(zone, track[_BOX]):
                    total.zones[i].inside[names[track[_LABEL]]] += 1
                    if i not in thing.zones:
                        thing.zones.add(i)
                        thing.count_in(total.zones[i].entered, lap.zones[i].entered)
        for thing in before.values():
            if not thing.confirmed:  # a false box of the first frame
                thing.withdraw()

    def _shown(self, tracks: NDArray[np.int32], size: Size, has_labels: bool) -> Detections:
        boxes = tracks[:, _BOX].copy()
        if all(size):
            boxes, inside = clip(boxes, size)
            boxes, tracks = boxes[inside], tracks[inside]
        names = list(self._classes)
        labels = [names[label] for label in tracks[:, _LABEL].tolist()] if has_labels else None
        scores = tracks[:, _SCORE].copy().view(np.float64).ravel()
        return Detections(boxes, scores, labels, tracks[:, _ID].tolist())
