"""What `cascade count` prints: a table, JSON lines or CSV."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cascade.media.frames import Input
from cascade.tracking.counts import NO_CLASS, Counts

from ..console import Console
from ..detect.text import csv_line, name_of, printable

Interval = tuple[float, float]  # in seconds
_HEADING = Input("image", "source", Path())  # stands in the header's row


class Printer:
    """`labels` are all that the models can give. A single one is printed even with a count of 0."""

    def __init__(self, layout: str, console: Console, labels: Sequence[str], timed: bool) -> None:
        self._layout, self._console, self._timed = layout, console, timed
        self._always = [] if len(labels) > 1 else list(labels) or [NO_CLASS]
        self._class_width = max(len(printable(name)) for name in (*labels, NO_CLASS))
        self._begun = False

    def add(self, source: Input, counts: Counts, interval: Interval | None = None) -> None:
        start, end = (round(seconds, 3) for seconds in interval) if interval else ("", "")
        times = {"start": start, "end": end}
        if self._layout == "json":
            line = {"source": source.name, **(times if interval else {}), **self._json(counts)}
            self._console.print(json.dumps(line))
            return
        columns, times = _columns(counts), times if self._timed else {}
        if not self._begun:
            self._print(_HEADING, list(times), "class", {name: name for name in columns})
            self._begun = True
        for label in list(self._keyed(sum(columns.values(), Counter()))) or [""]:
            numbers = {name: counter[label] for name, counter in columns.items()}
            self._print(source, list(times.values()), label, numbers)

    def _keyed(self, counter: Counter[str]) -> dict[str, int]:
        return {label: counter[label] for label in sorted({*counter, *self._always})}

    def _json(self, counts: Counts) -> dict[str, object]:
        lines, zones = (
            [{name: self._keyed(counter) for name, counter in vars(one).items()} for one in parts]
            for parts in (counts.lines, counts.zones)
        )
        return {"objects": self._keyed(counts.objects), "lines": lines, "zones": zones}

    def _print(
        self,
        source: Input,
        times: list[object],
        label: str,
        numbers: dict[str, str] | dict[str, int],
    ) -> None:
        if self._layout == "csv":
            self._console.print(csv_line(source, [*times, label, *numbers.values()]))
            return
        cells = [f"{time:>7}" for time in (["", "total"] if times == ["", ""] else times)]
        cells.append(f"{printable(label):<{self._class_width}}")
        cells += [f"{number:>{len(name)}}" for name, number in numbers.items()]
        self._console.print("  ".join([*cells, name_of(source)]))


def _columns(counts: Counts) -> dict[str, Counter[str]]:
    columns = {"objects": counts.objects}
    for kind, parts in ("line", counts.lines), ("zone", counts.zones):
        for number, part in enumerate(parts, 1):
            columns |= {f"{kind}{number}_{name}": counter for name, counter in vars(part).items()}
    return columns
