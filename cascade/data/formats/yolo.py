"""YOLO labels: a text file for each image, with a row of fractions for each object."""

import re
from collections.abc import Sequence
from pathlib import Path

from cascade.data.formats.shapes import centred, enclosing
from cascade.data.formats.text import NUMBER, read_lines, shortened
from cascade.data.formats.yolo_description import Description, description_near
from cascade.data.listed import Annotation, LabelFile, Record
from cascade.data.notices import Notices
from cascade.errors import CascadeError

FORM = (
    "A YOLO row is `class x_centre y_centre width height`, or a class and the corners of a "
    "polygon, in fractions of the image's sides."
)
LOOKS_LIKE_PIXELS = 2
looks_like_rows = re.compile(r"\s*(?:#.*\n\s*)*(?:\Z|[\d.]+(?:[ \t]+[-+\d.eE]+){4}(?!\S))").match


def _values(line: str, where: str) -> list[float]:
    for word in (words := line.split()):
        if not NUMBER.fullmatch(word) or word.lower().endswith(("nan", "inf")):
            raise CascadeError(f"{where}: {shortened(word)} is not a number. {FORM}")
    if not float(words[0]).is_integer() or float(words[0]) < 0:
        raise CascadeError(f"{where}: the class {shortened(words[0])} is no whole number. {FORM}")
    return list(map(float, words))


def _have_key_points(rows: list[list[float]]) -> bool:
    """Whether rows of one length hold a box and then points inside it, and no polygon.

    Read as a box, a polygon may hold its other corners too. It then also holds its second one.
    """

    def holds(row: list[float], x: float, y: float) -> bool:
        return abs(x - row[1]) <= 0.6 * row[3] and abs(y - row[2]) <= 0.6 * row[4]

    def fits(row: list[float], step: int) -> bool:
        points = zip(row[5::step], row[6::step], strict=True)
        return all(holds(row, x, y) for x, y in points if x > 0 or y > 0)  # others are hidden

    if len({len(row) for row in rows}) != 1 or all(holds(row, *row[3:5]) for row in rows):
        return False
    steps = [step for step in (2, 3) if (len(rows[0]) - 5) % step == 0]
    return any(sum(fits(row, step) for row in rows) >= 0.9 * len(rows) for step in steps)


def _annotation(row: list[float], where: str, described: Description) -> Annotation:
    values = row[1:5] if described.has_key_points or len(row) == 6 else row[1:]  # 6: with a score
    if len(values) < 4 or len(values) % 2:
        hint = " If key points follow the box, put kpt_shape in data.yaml." * (len(row) > 6)
        raise CascadeError(f"{where}: the row has {len(row)} fields. {FORM}{hint}")
    if (largest := max(values, key=abs)) and abs(largest) >= LOOKS_LIKE_PIXELS:
        raise CascadeError(f"{where}: {largest:g} is no fraction (pixels?). {FORM}")
    box = centred(*values) if len(values) == 4 else enclosing(values[0::2], values[1::2])
    number = str(int(row[0]))
    return Annotation(box, where, described.names.get(number, number), relative=True)


def read_rows(
    files: Sequence[Path], notices: Notices, described: Description | None = None
) -> list[LabelFile]:
    """Without a description, the names of the classes are taken from a file near the labels."""
    described = described or description_near(files[0].parent)
    tables = [{f"{file}, line {n}": line for n, line in read_lines(file)} for file in files]
    rows = {where: _values(line, where) for table in tables for where, line in table.items()}
    long = {where: row for where, row in rows.items() if len(row) > 6}
    if not described.has_key_points and _have_key_points(list(long.values())):
        described = described._replace(has_key_points=True)
        said = "reading such rows as a box and key points, and not as a polygon"
        notices.alert(f"{next(iter(long))}: {said}. Put kpt_shape in data.yaml to say so.")
    boxes = (tuple(_annotation(rows[where], where, described) for where in t) for t in tables)
    records = map(Record, map(str, files), [""] * len(files), boxes)
    return [LabelFile([record], described.names) for record in records]
