"""What is known about one picture."""

import hashlib
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

from cascade.boxes import Box
from cascade.units import Size

# "open" has been worked on, and "unchecked" holds what `cascade detect` found.
Status = Literal["new", "open", "unchecked", "skipped", "done"]


class Region(NamedTuple):
    box: Box
    label: int = 0  # an index into the classes
    ignored: bool = False  # neither object nor background
    score: float | None = None  # a proposal's confidence from 0 to 1; None for a label


class Record(NamedTuple):
    status: Status = "new"
    regions: tuple[Region, ...] = ()
    size: Size = (0, 0)
    confirmed: bool = False  # the model disagreed, and the user has looked again

    @property
    def objects(self) -> list[Region]:
        return [region for region in self.regions if not region.ignored]

    def relabelled(self, labels: Sequence[int | None]) -> Self:
        """With each class index replaced by its entry in `labels`. None drops a class's objects."""
        kept = (r for r in self.regions if r.ignored or labels[r.label] is not None)
        return self._replace(regions=tuple(r._replace(label=labels[r.label] or 0) for r in kept))

    @property
    def revision(self) -> str:
        """Changes with the content, and so still holds after a restart."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]


Records = dict[str, Record]  # by the picture's absolute path
