"""Which picture comes next."""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from cascade.labelling.corrections import shown
from cascade.labelling.labels import Labels
from cascade.labelling.likeness import Thumbnail, novelty
from cascade.labelling.record import Region

WAITING = ("open", "unchecked", "new")  # the statuses that are offered, the most urgent first
CHOICE = 12  # the next picture is chosen among this many, which are rated ahead
COMPARED = 200  # a picture's novelty is judged against this many of the latest finished ones
LEAST_DOUBT = 0.1  # is added to every doubt, so that novelty decides when the model is sure
CONFIDENT_DOUBT = 0.5  # a picture looks confident while its doubt is below this


def spread(n: int) -> list[int]:
    """The numbers below n, each as far as can be from those before it: 0, n/2, n/4, 3n/4 ..."""
    return sorted(range(n), key=lambda number: f"{number:032b}"[::-1])


def doubt(proposals: Iterable[Region], threshold: float) -> float:
    """Each proposal adds 1 if it is on the verge of being shown, and 0 if it is sure either way."""
    scores = (proposal.score or 0 for proposal in proposals)
    return sum(min(score / threshold, (1 - score) / (1 - threshold)) for score in scores)


def looks_confident(proposals: Sequence[Region], threshold: float) -> bool:
    """Whether the picture has a proposal to show, and hardly one that is in doubt."""
    return doubt(proposals, threshold) < CONFIDENT_DOUBT and bool(shown(proposals, threshold))


class Order:
    """One thread rates the pictures, and any may ask for the next."""

    def __init__(self, paths: list[str], labels: Labels) -> None:
        self._labels = labels
        self._paths = [paths[index] for index in spread(len(paths))]
        self._in_turn = deque(self._paths)
        self._ratings: dict[str, tuple[float, Thumbnail]] = {}
        self._finished: dict[str, Thumbnail] = {}

    def next(self, passed: Collection[str] = ()) -> str | None:
        """The best picture to label that is not among those passed, if any is left."""
        records, ratings = self._labels.records, self._ratings
        waiting = [p for p in self._paths if p not in passed and p not in records]
        for status in WAITING[:-1]:
            begun = [p for p in self._paths if p in records and records[p].status == status]
            if begun := [path for path in begun if path not in passed]:
                waiting = begun
                break
        finished = list(self._finished.values())[-COMPARED:]
        worth = {
            path: (ratings[path][0] + LEAST_DOUBT) * novelty(ratings[path][1], finished)
            for path in waiting
            if path in ratings
        }
        return max(chain(worth, waiting[:1]), key=lambda path: worth.get(path, 0), default=None)

    def to_rate(self, unreadable: Collection[str]) -> str | None:
        """A picture to look at, while there are too few to choose among. All get their turn."""
        if sum(self._labels[path].status in WAITING for path in self._ratings) >= CHOICE:
            return None
        for _ in self._paths:
            path = self._in_turn[0]
            self._in_turn.rotate(-1)
            is_free = path not in self._ratings and path not in unreadable
            if is_free and self._labels[path].status in WAITING:
                return path
        return None

    def rate(self, path: str, unsure: float, small: Thumbnail) -> None:
        self._ratings = self._ratings | {path: (unsure, small)}

    def note_finished(self, path: str, small: Thumbnail) -> None:
        self._finished = self._finished | {path: small}

    def forget_ratings(self) -> None:
        self._ratings = {}
