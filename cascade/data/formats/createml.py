"""Apple's Create ML labels, which labelImg and Roboflow write too: a JSON list of images."""

from pathlib import Path

from cascade.data.boxes import refuse_fractions
from cascade.data.formats.shapes import centred
from cascade.data.formats.tree import Node, read_json
from cascade.data.listed import Annotation, LabelFile, Record
from cascade.data.notices import Notices

FORM = "A Create ML file lists each `image` with `annotations`, of `label` and `coordinates`."


def _annotation(box: Node) -> Annotation:
    values = box.part("coordinates").numbers("x", "y", "width", "height")
    refuse_fractions(values, box.where)
    return Annotation(centred(*values), box.where, box.word("label"))


def read_createml(path: Path, _: Notices) -> LabelFile:
    records = []
    for image in read_json(path, FORM).rows():
        boxes = image.rows("annotations" if image.get("annotation") is None else "annotation")
        name = image.word("imagefilename", "") or image.word("image")
        records.append(Record(image.where, name, tuple(map(_annotation, boxes))))
    return LabelFile(records)
