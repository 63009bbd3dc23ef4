"""dlib's labels, which its tool imglab writes: one XML file for a whole data set."""

from pathlib import Path

from cascade.data.formats.tree import Node, read_xml
from cascade.data.listed import Annotation, LabelFile, Record
from cascade.data.notices import Notices

FORM = "A dlib file is a <dataset> with <image file=...>, each with <box top left width height>."


def _annotation(box: Node) -> Annotation:
    x, y, w, h = box.numbers("left", "top", "width", "height")
    ignored = box.is_yes("ignore", "difficult")
    return Annotation((x, y, w, h), box.where, box.word("label", ""), ignored)


def read_dlib(path: Path, _: Notices) -> LabelFile:
    records = []
    for image in read_xml(path, "dataset", FORM).rows(".//image"):
        boxes = tuple(map(_annotation, image.rows("box")))
        records.append(Record(image.where, image.word("file"), boxes, image.size(), as_stored=True))
    return LabelFile(records)
