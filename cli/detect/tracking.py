"""The trackers of one video: one for each model, since their scores need not be comparable."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from cascade.tracking.counts import Counts
from cascade.tracking.tracker import Tracker

from .models import Models, Result


class VideoTracks:
    """`models` must have been made `with_weak`."""

    def __init__(
        self, models: Models, lines: Sequence[ArrayLike] = (), zones: Sequence[ArrayLike] = ()
    ) -> None:
        self._trackers = [
            Tracker(threshold=threshold, lines=lines, zones=zones)
            for threshold in models.thresholds
        ]
        self._ids: dict[tuple[int, int], int] = {}
        self._seconds: float | None = None

    def update(self, result: Result) -> None:
        """Puts tracks in the place of the result's boxes, numbered in one series."""
        frame = result.frame
        height, width = frame.image.grey.shape
        elapsed = 0 if self._seconds is None else frame.seconds - self._seconds
        self._seconds = frame.seconds
        for model, tracker in enumerate(self._trackers):
            tracker.frame_rate = frame.fps / max(1, round(elapsed * frame.fps))  # frames may drop
            tracks = tracker.update(result.by_model[model], (width, height))
            if len(self._trackers) > 1:
                ids, own = self._ids, tracks.ids or ()
                tracks.ids = tuple(ids.setdefault((model, n), len(ids) + 1) for n in own)
            result.by_model[model] = tracks

    @property
    def counts(self) -> Counts:
        return _sum(tracker.counts for tracker in self._trackers)

    def lap(self) -> Counts:
        return _sum(tracker.lap() for tracker in self._trackers)


def _sum(parts: Iterable[Counts]) -> Counts:
    total, *others = parts
    for other in others:
        total.add(other)
    return total
