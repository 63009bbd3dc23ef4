"""COCO labels: one JSON file for a whole data set."""

import math
import sys
from collections import defaultdict
from pathlib import Path

from cascade.data.boxes import refuse_fractions
from cascade.data.formats.shapes import turned
from cascade.data.formats.text import shortened
from cascade.data.formats.tree import Node, read_json
from cascade.data.listed import Annotation, LabelFile, Record
from cascade.data.notices import Notices
from cascade.errors import CascadeError
from cascade.units import count

FORM = (
    "A COCO file has `images` with `id` and `file_name`, and `annotations` with `image_id`, "
    "`category_id` and `bbox`: [x, y, width, height]."
)


def _annotation(row: Node, image: str, names: dict[str, str]) -> Annotation:
    values = [0.0] * 4 if row.get("bbox") == [] else row.number_list("bbox")
    if len(values) != 4:
        raise row.error("`bbox` is not a list of four numbers")
    refuse_fractions(values, row.where)
    # CVAT adds these attributes. It gives a box before turning it, and calls every mask a crowd.
    extra = row.part("attributes")
    box = turned(values, math.radians(extra.number("rotation")))
    if row.is_yes("ignore"):
        return Annotation(box, image, ignored=True)
    category, is_crowd = row.word("category_id"), row.is_yes("iscrowd")
    is_mask = is_crowd and extra.get("occluded") is not None
    return Annotation(box, image, names.get(category, category), is_crowd and not is_mask)


def read_coco(path: Path, notices: Notices) -> LabelFile:
    root = read_json(path, FORM)
    categories = root.rows("categories") if root.get("categories") else []
    names = {row.word("id"): row.word("name") for row in categories}
    images, boxes = root.rows("images"), defaultdict(list)
    for row in root.rows("annotations"):
        image_id = row.word("image_id")
        boxes[image_id].append(_annotation(row, sys.intern(f"{path}, image {image_id}"), names))
    records, ids = [], set()
    for row in images:
        if (image_id := row.word("id")) in ids:
            raise row.error(f"the id {shortened(image_id)} is used twice")
        ids.add(image_id)
        own, split = tuple(boxes.pop(image_id, ())), row.word("split", "")
        if row.get("status") != "unchecked":  # else it holds detections that nobody has checked
            records.append(Record(row.where, row.word("file_name"), own, row.size(), split))
    for image_id, strays in boxes.items():
        for _ in strays:
            notices.skip("boxes of no image", f"{path}: no image has id {shortened(image_id)}.")
    if not records and (images or root.get("unfinished")):
        raise CascadeError(
            f"{path} has no finished picture. Finish some with: cascade label {path}"
        )
    if n_unchecked := len(images) - len(records):
        notices.alert(
            f"left out {count(n_unchecked, 'picture')} of {path}, since unchecked detections "
            f"are no labels. Review them with: cascade label {path}"
        )
    return LabelFile(records, names)
