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
from .models import Models, Result

_TABLE_CELLS = {"x": "{:>6}", "y": "{:>6}", "w": "{:>5}", "h": "{:>5}", "score": "{:>8}"}
_TABLE_CELLS |= {"label": " {:<12}", "id": "{:>4}", "model": " {:<12}", "image": " {}"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Row = dict[str, Any]


class Printer:
    def __init__(self, layout: str, console: Console, models: Models, with_ids: bool) -> None:
        self._layout, self._console, self._model_names = layout, console, models.names
        optional = {"label": models.labels_vary, "id": with_ids, "model": len(models.names) > 1}
        self._columns = [*"xywh", "score", *(name for name in optional if optional[name])]
        self._table_begun = False
        if layout == "csv":
            console.print(",".join(["image", "frame", *self._columns]))

    def add(self, result: Result) -> None:
        frame, pairs = result.frame, zip(self._model_names, result.by_model, strict=True)
        rows = [row for model, found in pairs for row in self._rows(model, found)]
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

    def _rows(self, model: str, found: Detections) -> list[Row]:
        columns = [*found.boxes.T.tolist(), found.scores.tolist()]
        if "label" in self._columns:
            columns.append(found.labels or ())
        if "id" in self._columns:
            columns.append(found.ids or ())
        if "model" in self._columns:
            columns.append([model] * len(found))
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
    row = row | {name: printable(row[name]) for name in ("label", "model") if name in row}
    return " ".join(_TABLE_CELLS[name].format(value) for name, value in row.items())
