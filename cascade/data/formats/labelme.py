"""LabelMe's labels, which AnyLabeling writes too: a JSON file for each image."""

import math
from pathlib import Path

from cascade.data.boxes import enclosing
from cascade.data.formats.text import coordinate, is_yes, read_json, stated_size
from cascade.data.listed import Annotation, LabelFile, Record
from cascade.data.notices import Notices
from cascade.errors import CascadeError

FORM = "A LabelMe file has `imagePath`, and `shapes` with `label` and `points`: [[x, y], ...]."
WITHOUT_AREA = ("point", "points", "line", "linestrip")


def _annotation(shape: object, where: str, notices: Notices) -> Annotation | None:
    if not isinstance(shape, dict) or not isinstance(label := shape.get("label"), str | int):
        raise CascadeError(f"{where}: `label` is missing. {FORM}")
    kind, points = shape.get("shape_type"), shape.get("points")
    if kind in WITHOUT_AREA:
        notices.skip("points and lines", f"{where}: a {kind} is no box.")
        return None
    pairs = points if isinstance(points, list) else []
    if not pairs or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise CascadeError(f"{where}: `points` is not a list of pairs. {FORM}")
    xs, ys = ([coordinate(pair[i], "`points`", where, FORM) for pair in pairs] for i in (0, 1))
    if kind == "circle":  # its centre, and a point on its edge
        radius = math.hypot(xs[-1] - xs[0], ys[-1] - ys[0])
        xs, ys = [xs[0] - radius, xs[0] + radius], [ys[0] - radius, ys[0] + radius]
    if label == "__ignore__":
        return Annotation(enclosing(xs, ys), where, ignored=True)
    return Annotation(enclosing(xs, ys), where, str(label), is_yes(shape.get("difficult")))


def read_labelme(path: Path, notices: Notices) -> LabelFile:
    content = read_json(path, FORM)
    shapes, image = content.get("shapes"), content.get("imagePath")
    if not isinstance(shapes, list):
        raise CascadeError(f"{path} has no list of `shapes`. {FORM}")
    boxes = (_annotation(shape, f"{path}, shapes[{n}]", notices) for n, shape in enumerate(shapes))
    size = stated_size(content.get("imageWidth"), content.get("imageHeight"), str(path), FORM)
    written = image if isinstance(image, str) else ""
    return LabelFile([Record(str(path), written, tuple(filter(None, boxes)), size)])
