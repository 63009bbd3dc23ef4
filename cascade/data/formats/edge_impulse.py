"""Edge Impulse's labels: `info.labels`, or `bounding_boxes.labels` in each folder of images."""

from pathlib import Path

from cascade.data.formats.tree import Node, read_json
from cascade.data.listed import Annotation, LabelFile, Record
from cascade.data.notices import Notices

FORM = "Edge Impulse's `boundingBoxes` have `label`, `x`, `y`, `width` and `height`."


def _record(image: Node, name: str, key: str = "") -> Record:
    boxes = []
    for box in image.rows(key):
        x, y, w, h = box.numbers("x", "y", "width", "height")
        boxes.append(Annotation((x, y, w, h), box.where, box.word("label")))
    return Record(image.where, name, tuple(boxes), split=image.word("category", ""))


def read_edge_impulse(path: Path, _: Notices) -> LabelFile:
    root, key = read_json(path, FORM), "boundingBoxes"
    if isinstance(names := root.get(key), dict):
        return LabelFile(list(map(_record, root.rows(key), names)))
    files = (file for file in root.rows("files") if file.get(key) is not None)
    return LabelFile([_record(file, file.word("path"), key) for file in files])
