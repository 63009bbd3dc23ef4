"""Label Studio's own exports, JSON and JSON-MIN: a list of tasks, with shapes in percent."""

import math
from pathlib import Path
from urllib.parse import unquote

from cascade.data.formats.shapes import centred, ellipse, enclosing, skip_shape, turned
from cascade.data.formats.tree import Node, read_json
from cascade.data.listed import Annotation, LabelFile, Record, Rectangle
from cascade.data.notices import Notices
from cascade.media.images import is_image_name
from cascade.units import Size

FORM = "A Label Studio task has `data`, and `annotations` whose `result` lists the shapes."


def _rectangle(shape: Node, size: Size) -> Rectangle | None:
    across, down, angle = size[0] / 100, size[1] / 100, math.radians(shape.number("rotation"))
    if shape.get("points"):
        x, y, w, h = enclosing(*shape.points("points"))
        return x * across, y * down, w * across, h * down
    is_ellipse = shape.get("radiusX") is not None
    if not is_ellipse and shape.get("height") is None:  # a key point or a brush
        return None
    sides = ("radiusX", "radiusY") if is_ellipse else ("width", "height")
    x, y, w, h = map(float.__mul__, shape.numbers("x", "y", *sides), (across, down) * 2)
    if is_ellipse:
        return ellipse(x, y, w, h, angle)
    cos, sin = math.cos(angle), math.sin(angle)  # it turns about its top left corner
    return turned(centred(x + (w * cos - h * sin) / 2, y + (w * sin + h * cos) / 2, w, h), angle)


def _fields(node: Node) -> dict[str, object]:
    return node.value if isinstance(node.value, dict) else {}


def _record(task: Node, data: Node, results: list[Node], notices: Notices) -> Record:
    # A shape and its class may be two results with one id.
    shapes: dict[str, dict[str, object]] = {}
    for result in results:
        if result.get("original_width"):
            shape = shapes.setdefault(result.word("id", result.where), {})
            shape |= _fields(result) | _fields(result.part("value"))
    boxes, size = [], None
    for fields in shapes.values():
        node = task._replace(value=fields)
        size = node.size("original_width", "original_height")
        labels = [v[0] for k, v in fields.items() if k.endswith("labels") and v and type(v) is list]
        if size and (box := _rectangle(node, size)):
            boxes.append(Annotation(box, task.where, str(labels[0]) if labels else ""))
        else:
            skip_shape(node, node.word("type", "unknown"), notices)
    paths = (unquote(data.word(key, "").split("?d=")[-1].split("?")[0]) for key in _fields(data))
    return Record(task.where, next(filter(is_image_name, paths), ""), tuple(boxes), size)


def read_label_studio(path: Path, notices: Notices) -> LabelFile:
    records = []
    for task in read_json(path, FORM).rows():
        if task.get("data") is None:  # JSON-MIN
            lists = (key for key, value in _fields(task).items() if isinstance(value, list))
            records.append(_record(task, task, [r for k in lists for r in task.rows(k)], notices))
        elif done := [a for a in task.rows("annotations") if not a.is_yes("was_cancelled")]:
            records.append(_record(task, task.part("data"), done[-1].rows("result"), notices))
    return LabelFile(records)
