"""LabelMe's labels, which AnyLabeling writes too: a JSON file for each image."""

import math
from pathlib import Path

from cascade.data.formats.shapes import ellipse, enclosing, joined, skip_shape
from cascade.data.formats.tree import read_json
from cascade.data.listed import Annotation, LabelFile, Record
from cascade.data.notices import Notices

FORM = "A LabelMe file has `imagePath`, and `shapes` with `label` and `points`: [[x, y], ...]."


def read_labelme(path: Path, notices: Notices) -> LabelFile:
    root, parts = read_json(path, FORM), []
    for shape in root.rows("shapes"):
        label, kind = shape.word("label"), shape.keyword("shape_type", "polygon")
        if kind in ("point", "points", "line", "linestrip"):
            skip_shape(shape, kind, notices)
            continue
        xs, ys = shape.points("points")
        radius = math.hypot(xs[-1] - xs[0], ys[-1] - ys[0])  # a circle is a centre and a point
        box = ellipse(xs[0], ys[0], radius, radius) if kind == "circle" else enclosing(xs, ys)
        label, ignored = ("", True) if label == "__ignore__" else (label, shape.is_yes("difficult"))
        group = shape.word("group_id", "") if kind in ("polygon", "mask") else ""
        parts.append((Annotation(box, shape.where, label, ignored), group))
    size = root.size("imageWidth", "imageHeight")
    return LabelFile([Record(root.where, root.word("imagePath", ""), joined(parts), size)])
