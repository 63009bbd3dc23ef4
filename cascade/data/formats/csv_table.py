"""Labels as CSV: a row for each box, under a header that says what the columns are."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cascade.data.boxes import refuse_fractions
from cascade.data.formats.shapes import centred
from cascade.data.formats.text import read_text, shortened
from cascade.data.formats.tree import Node
from cascade.data.listed import Annotation, LabelFile, Record
from cascade.data.notices import Notices
from cascade.errors import CascadeError

if TYPE_CHECKING:
    from _csv import Reader

FORM = (
    "A CSV file of labels has a header such as `filename,class,xmin,ymin,xmax,ymax` or "
    "`image,label,x,y,width,height`, and a row for each box."
)
SEPARATORS = ",;\t| "
HEADER_WITHIN = 20  # rows; a spreadsheet may have a title above it
# Each column's names, likeliest first, in lower case and with nothing but letters and digits.
NAMES = {
    "image": "filename imagename imagepath filepath imagefile image file path img imgname imgpath "
    "fname photo picture imageid frame name",
    "left": "xmin x1 xtl left minx x0 x roix1 upperleftcornerx topleftx",
    "top": "ymin y1 ytl top miny y0 y roiy1 upperleftcornery toplefty",
    "right": "xmax x2 xbr right maxx roix2 lowerrightcornerx bottomrightx",
    "bottom": "ymax y2 ybr bottom maxy roiy2 lowerrightcornery bottomrighty",
    "centre_x": "xcenter centerx xcentre centrex cx xc",
    "centre_y": "ycenter centery ycentre centrey cy yc",
    "w": "w width",
    "h": "h height",
    "image_width": "imagewidth imgwidth",
    "image_height": "imageheight imgheight",
    "ignored": "difficult iscrowd isgroupof ignore",
    "split": "split subset set",
    "score": "score",
}
CLASS_NAMES = "classname labelname class label categoryname category annotationtag object name"
CLASS_WORDS = re.compile("class|label(?!l?e[rd])|categor|type|kind|species|tag$", re.I)
# The ways to give a box, as column names.
CORNERS = ("left", "top", "right", "bottom")
CENTRED = ("centre_x", "centre_y", "w", "h")
LAYOUTS = (CORNERS, ("left", "top", "w", "h"), CENTRED)


class Header(NamedTuple):
    separator: str
    n_rows: int  # up to and with the header
    columns: dict[str, int]
    layout: tuple[str, ...]


def class_column(names: Collection[str]) -> str | None:
    """Which of these names of fields says that it holds the class, if any."""
    usual = (name for known in CLASS_NAMES.split() for name in names if name.lower() == known)
    return next(itertools.chain(usual, filter(CLASS_WORDS.search, names)), None)


def _columns(row: list[str]) -> dict[str, int]:
    free = {re.sub(r"[^a-z0-9]|\(.*\)", "", cell.lower()): index for index, cell in enumerate(row)}
    if {"x0", "x1", "y0", "y1"} <= free.keys() and "x2" not in free:
        free["xmax"], free["ymax"] = free.pop("x1"), free.pop("y1")
    columns = {}
    for column, names in NAMES.items():
        spellings = (prefix + name for prefix in ("bbox", "box", "") for name in names.split())
        if name := next((name for name in spellings if name in free), None):
            columns[column] = free.pop(name)
    if name := class_column(free):
        columns["label"] = free[name]
    return {} if "x3" in free else columns  # four corners: x1 and x2 are not opposite


def _rows(text: str, separator: str) -> "Reader":
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _header(text: str) -> Header | None:
    for separator in SEPARATORS:
        with contextlib.suppress(csv.Error):
            rows = itertools.islice(_rows(text, separator), HEADER_WITHIN)
            for n_rows, row in enumerate(rows, 1):
                columns = _columns(row) if len(row) >= 5 else {}
                for layout in LAYOUTS:
                    if {"image", *layout} <= columns.keys():
                        return Header(separator, n_rows, columns, layout)
    return None


def looks_like_labels(head: str) -> bool:
    """Rows with a score are a detector's output."""
    header = _header(head.replace("\n\n", "\n"))
    return header is not None and "score" not in header.columns


def _annotation(row: Node, layout: tuple[str, ...]) -> Annotation:
    x, y, w, h = values = row.numbers(*layout)
    relative = all(-0.5 < v <= 1.5 for v in values) and not all(v.is_integer() for v in values)
    if layout not in (CORNERS, CENTRED):  # in fractions, x and y are as often the centre
        refuse_fractions(values, row.where)
        relative = False
    box = (x, y, w - x, h - y) if layout == CORNERS else (x, y, w, h)
    box = centred(*box) if layout == CENTRED else box
    return Annotation(box, row.where, row.word("label", ""), row.is_yes("ignored"), relative)


def _record(cells: list[str], header: Header, where: str) -> Record:
    fields = {name: cells[i].strip() for name, i in header.columns.items() if i < len(cells)}
    row = Node(fields := {name: cell for name, cell in fields.items() if cell}, where, FORM)
    for name in fields.keys() - {"image", "label"}:  # here a comma is the decimal point
        if re.fullmatch(r"[1-9]\d?,\d{3}", fields[name]):
            raise row.error(f"the comma in {fields[name]} may mark thousands. Use a decimal point")
        fields[name] = fields[name].replace(",", ".")
    boxes = (_annotation(row, header.layout),) if fields.keys() & header.layout else ()
    size = row.size("image_width", "image_height")
    # Beside corners, `width` and `height` are the image's in most files, and the box's in some.
    if boxes and not size and header.layout == CORNERS and not boxes[0].relative:
        size = row.size("w", "h") if abs(row.number("w") - abs(boxes[0].box[2])) > 2 else None
    return Record(where, row.word("image"), boxes, size, row.word("split", ""))


def read_csv(path: Path, notices: Notices) -> LabelFile:
    if (header := _header(text := read_text(path))) is None:
        raise CascadeError(f"{path} has no header that names the image and the box. {FORM}")
    rows, records = _rows(text, header.separator), []
    try:
        *_above, names = itertools.islice(rows, header.n_rows)
        spare = {i: set[str]() for i in range(len(names)) if i not in header.columns.values()}
        for row in rows:
            where = f"{path}, line {rows.line_num}"
            if any(cell.strip() for cell in row[len(names) :]):
                raise CascadeError(f"{where}: the row has more cells than the header. {FORM}")
            if any(map(str.strip, row)) and row != names and not row[0].startswith("# "):
                records.append(_record(row, header, where))
                for index, words in spare.items():
                    words.update(cell for cell in row[index : index + 1] if cell[:1].isalpha())
    except csv.Error as error:
        where = f"{path}, line {rows.line_num}"
        raise CascadeError(f"{where}: this is not CSV ({error}). {FORM}") from None
    for index, words in () if "label" in header.columns else spare.items():
        if 1 < len(words) < len(records):
            said = f"{path}: all boxes are of one class, since the column {shortened(names[index])}"
            notices.alert(f"{said} is not read. If it holds the classes, name it `class`.")
    return LabelFile(records)
