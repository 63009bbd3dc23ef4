"""COCO labels: one JSON file for a whole data set."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cascade.data.boxes import refuse_fractions
from cascade.data.formats.text import coordinate, is_yes, read_json, shortened, stated_size
from cascade.data.listed import Annotation, LabelFile, Record
from cascade.data.notices import Notices
from cascade.errors import CascadeError
from cascade.progress import Warn
from cascade.units import count

FORM = (
    "A COCO file has `images` with `id` and `file_name`, and `annotations` with `image_id`, "
    "`category_id` and `bbox`: [x, y, width, height]."
)
Fields = dict[str, Any]


def _rows(content: Fields, key: str, path: Path) -> Iterator[tuple[str, Fields]]:
    """Each row of a list, with its place for messages."""
    rows = content.get(key)
    for index, row in enumerate(rows if isinstance(rows, list) else [None]):
        if not isinstance(row, dict):
            raise CascadeError(f"{path} has no list of `{key}`. {FORM}")
        yield f"{path}, {key}[{index}]", row


def _word(row: Fields, key: str, where: str) -> str:
    """An id or a name. Tools write the same id as 1, 1.0 or "1"."""
    value = row.get(key)
    if not isinstance(value, str | int | float):
        raise CascadeError(f"{where}: `{key}` is missing. {FORM}")
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def _annotation(row: Fields, where: str, image: str, names: dict[str, str]) -> Annotation:
    values = row.get("bbox")
    if not isinstance(values, list) or len(values) != 4:
        raise CascadeError(f"{where}: `bbox` is not a list of four numbers. {FORM}")
    x, y, w, h = (coordinate(value, "`bbox`", where, FORM) for value in values)
    refuse_fractions((x, y, w, h), where)
    if is_yes(row.get("ignore")):
        return Annotation((x, y, w, h), image, ignored=True)
    category = _word(row, "category_id", where)
    return Annotation(
        (x, y, w, h), image, names.get(category, category), is_yes(row.get("iscrowd"))
    )


def read_coco(path: Path, notices: Notices) -> LabelFile:
    content: Fields = {"categories": []} | read_json(path, FORM)
    names = {
        _word(row, "id", where): _word(row, "name", where)
        for where, row in _rows(content, "categories", path)
    }
    images, boxes = list(_rows(content, "images", path)), defaultdict(list)
    for where, row in _rows(content, "annotations", path):
        image_id = _word(row, "image_id", where)
        image = sys.intern(f"{path}, image {image_id}")  # shared by the image's boxes
        boxes[image_id].append(_annotation(row, where, image, names))
    records, ids = [], set()
    for where, row in images:
        if (image_id := _word(row, "id", where)) in ids:
            raise CascadeError(
                f"{where}: the id {shortened(image_id)} is used twice. Give each image its own."
            )
        ids.add(image_id)
        size = stated_size(row.get("width"), row.get("height"), where, FORM)
        record = Record(where, _word(row, "file_name", where), tuple(boxes.pop(image_id, ())), size)
        if row.get("status") != "unchecked":  # else it holds detections that nobody has checked
            records.append(record)
    for image_id, strays in boxes.items():
        for _ in strays:
            notices.skip("boxes of no image", f"{path}: no image has id {shortened(image_id)}.")
    if not records and (images or "unfinished" in content):
        raise CascadeError(
            f"{path} has no finished picture. Finish some with: cascade label {path}"
        )
    if n_unchecked := len(images) - len(records):
        notices.progress(
            Warn(
                f"left out {count(n_unchecked, 'picture')} of {path}, since unchecked detections "
                f"are no labels. Review them with: cascade label {path}"
            )
        )
    return LabelFile(records, names)
