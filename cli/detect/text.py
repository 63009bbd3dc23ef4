"""What `cascade detect` prints: a table, JSON lines or CSV."""

import csv
import io
import json
from collections.abc import Iterable
from typing import Any

import click

from cascade.detection.detections import Detections
from cascade.media.frames import Frame, Input

from ..console import Console

_TABLE_CELLS = {"x": "{:>6}", "y": "{:>6}", "w": "{:>5}", "h": "{:>5}", "score": "{:>8}"}
_TABLE_CELLS |= {"label": " {:<12}", "id": "{:>4}", "image": " {}"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Row = dict[str, Any]


class Printer:
    def __init__(self, layout: str, console: Console, with_labels: bool, with_ids: bool) -> None:
        self._layout, self._console = layout, console
        self._columns = [*"xywh", "score", *["label"] * with_labels, *["id"] * with_ids]
        self._table_begun = False
        if layout == "csv":
            console.print(",".join(["image", "frame", *self._columns]))

    def add(self, frame: Frame, found: Detections) -> None:
        rows = self._rows(found)
        if self._layout == "json":
            self._console.print(_json_line(frame, rows))
        elif rows and self._layout == "csv":
            lines = (csv_line(frame.input, [frame.number, *row.values()]) for row in rows)
            self._console.print("\n".join(lines))
        elif rows:
            if not self._table_begun:
                self._console.print(_table_line({name: name for name in [*self._columns, "image"]}))
                self._table_begun = True
            place = place_of(frame)
            cells = (row | {"score": f"{row['score']:.2f}", "image": place} for row in rows)
            self._console.print("\n".join(map(_table_line, cells)))

    def _rows(self, found: Detections) -> list[Row]:
        columns = [*found.boxes.T.tolist(), found.scores.tolist()]
        if "label" in self._columns:
            columns.append(found.labels or ())
        if "id" in self._columns:
            columns.append(found.ids or ())
        return [dict(zip(self._columns, row, strict=True)) for row in zip(*columns, strict=True)]


def _json_line(frame: Frame, rows: list[Row]) -> str:
    number = {} if frame.number is None else {"frame": frame.number}
    return json.dumps({"image": frame.input.name, **number, "detections": rows})


def csv_line(source: Input, cells: Iterable[object]) -> str:
    """The source's name and the cells, with no text that a spreadsheet would take for a formula."""
    name = click.format_filename(source.name)
    if name.startswith(_FORMULA_STARTS):
        name = f"./{name}"  # the same file
    safe = (f"'{c}" if isinstance(c, str) and c.startswith(_FORMULA_STARTS) else c for c in cells)
    text = io.StringIO()
    csv.writer(text).writerow([name, *safe])
    return text.getvalue().removesuffix("\r\n")


def name_of(source: Input) -> str:
    name = click.format_filename(source.name)
    return f"camera {name}" if source.kind == "camera" else name


def place_of(frame: Frame) -> str:
    name = name_of(frame.input)
    return name if frame.number is None else f"{name}, frame {frame.number}"


def printable(label: str) -> str:
    """A model's text must not steer the terminal."""
    return label if label.isprintable() else repr(label)


def _table_line(row: Row) -> str:
    if "label" in row:
        row["label"] = printable(row["label"])
    return " ".join(_TABLE_CELLS[name].format(value) for name, value in row.items())
