"""The VGG Image Annotator's labels, of versions 1 and 2: a project or an export, in JSON."""

from pathlib import Path

from cascade.data.formats.csv_table import class_column
from cascade.data.formats.shapes import ellipse, enclosing, skip_shape, turned
from cascade.data.formats.tree import Node, read_json
from cascade.data.listed import Annotation, LabelFile, Record, Rectangle
from cascade.data.notices import Notices

FORM = "A VIA file has for each image a `filename`, and `regions` with `shape_attributes`."


def _rectangle(shape: Node) -> Rectangle | None:
    match shape.keyword("name"):
        case "rect":
            return turned(shape.numbers("x", "y", "width", "height"), 0)
        case "circle":
            return ellipse(*shape.numbers("cx", "cy", "r", "r"))
        case "ellipse":
            return ellipse(*[*shape.numbers("cx", "cy", "rx", "ry"), shape.number("theta")])
        case "polygon" | "polyline":  # people close a polyline by hand
            xs, ys = shape.number_list("all_points_x"), shape.number_list("all_points_y")
            return enclosing(xs, ys) if xs and ys else None
        case "point":
            return None
    raise shape.error("`name` is not rect, circle, ellipse, polygon, polyline or point")


def _label(fields: Node) -> str:
    """Users name the attributes. A checkbox's value is a map of what is ticked."""
    keys = list(fields.value) if isinstance(fields.value, dict) else []
    key = class_column(keys) or next(iter(keys), "")
    return " ".join(value) if isinstance(value := fields.get(key), dict) else fields.word(key, "")


def read_via(path: Path, notices: Notices) -> LabelFile:
    root, records = read_json(path, FORM), []
    for image in root.rows("_via_img_metadata" if root.get("_via_img_metadata") else ""):
        boxes = []
        for region in image.rows("regions"):
            if box := _rectangle(shape := region.part("shape_attributes")):
                boxes.append(Annotation(box, shape.where, _label(region.part("region_attributes"))))
            else:
                skip_shape(shape, shape.word("name"), notices)
        records.append(Record(image.where, image.word("filename"), tuple(boxes)))
    return LabelFile(records)
