"""What has been counted, by class."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

NO_CLASS = "object"  # the one key of a model without classes


@dataclass
class LineCounts:
    forward: Counter[str] = field(default_factory=Counter)
    backward: Counter[str] = field(default_factory=Counter)


@dataclass
class ZoneCounts:
    inside: Counter[str] = field(default_factory=Counter)  # in the last frame
    entered: Counter[str] = field(default_factory=Counter)  # each object counts once


@dataclass
class Counts:
    objects: Counter[str]
    lines: list[LineCounts]
    zones: list[ZoneCounts]

    @classmethod
    def zero(cls, n_lines: int, n_zones: int) -> Self:
        lines = [LineCounts() for _ in range(n_lines)]
        return cls(Counter(), lines, [ZoneCounts() for _ in range(n_zones)])

    def counters(self) -> list[Counter[str]]:
        """All of them, in a fixed order."""
        parts = (*self.lines, *self.zones)
        return [self.objects, *(counter for part in parts for counter in vars(part).values())]

    def add(self, other: "Counts") -> None:
        for own, more in zip(self.counters(), other.counters(), strict=True):
            own += more


@dataclass
class CountedObject:
    """Remembers where an object was counted, since its class may yet be corrected."""

    label: str
    confirmed: bool = False
    zones: set[int] = field(default_factory=set)
    _entries: list[Counter[str]] = field(default_factory=list)

    def count_in(self, *counters: Counter[str]) -> None:
        self._entries += counters
        for counter in counters:
            counter[self.label] += 1

    def withdraw(self) -> list[Counter[str]]:
        entries, self._entries = self._entries, []
        for counter in entries:
            counter[self.label] -= 1
        return entries

    def relabel(self, label: str) -> None:
        entries, self.label = self.withdraw(), label
        self.count_in(*entries)
