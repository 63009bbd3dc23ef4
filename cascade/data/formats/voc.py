"""Pascal VOC labels: an XML file for each image."""

import math
from collections import defaultdict
from pathlib import Path

from cascade.data.boxes import refuse_fractions
from cascade.data.formats.paths import Listings, cleaned
from cascade.data.formats.shapes import centred, enclosing, turned
from cascade.data.formats.splits import split_named
from cascade.data.formats.text import read_lines
from cascade.data.formats.tree import Node, read_xml
from cascade.data.listed import Annotation, LabelFile, Record, Rectangle
from cascade.data.notices import Notices
from cascade.media.images import is_image_name

FORM = (
    "A VOC file is an <annotation> with a <filename>, and for each <object> a <name> and a "
    "<bndbox> with <xmin>, <ymin>, <xmax> and <ymax>."
)


def _span(first: float, last: float) -> tuple[float, float]:
    """Start and length. Corners count from 1 and belong to the box; some tools write 0 for 1."""
    first, last = first or 1, last or 1
    return (first - 1, last - first + 1) if first <= last else (first, last - first - 1)


def _rectangle(shape: Node) -> Rectangle:
    if shape.part("robndbox").get("cx"):  # roLabelImg's
        part = shape.part("robndbox")
        return turned(centred(*part.numbers("cx", "cy", "w", "h")), part.number("angle"))
    # A polygon's corners are <x1>, <y1>, <x2> and so on, or each has an <x> and a <y>.
    fields = [] if shape.part("bndbox").get("xmin") else shape.rows("*//*")
    xs, ys = (
        [f.number(".") for f in fields if f.value.tag.rstrip("0123456789") == a] for a in "xy"
    )
    if len(xs) == len(ys) > 2:
        return enclosing(xs, ys)
    left, top, right, bottom = shape.part("bndbox").numbers("xmin", "ymin", "xmax", "ymax")
    refuse_fractions((left, top, right, bottom), shape.where)
    (x, w), (y, h) = _span(left, right), _span(top, bottom)
    if (left, top) == (right, bottom):  # a stray click, not a box of one pixel
        w = h = 0
    degrees = shape.part("attributes").number("attribute[name='rotation']/value")  # CVAT's
    return turned((x, y, w, h), math.radians(degrees))


def read_voc(path: Path, _: Notices) -> LabelFile:
    root = read_xml(path, "annotation", FORM)
    boxes = tuple(
        Annotation(_rectangle(shape), shape.where, shape.word("name"), shape.is_yes("difficult"))
        for shape in root.rows(".//object")
    )
    size = root.part("size").size()
    return LabelFile([Record(root.where, root.word("filename", ""), boxes, size)])


def listed_splits(folder: Path) -> defaultdict[str, str]:
    """The splits that the lists in ImageSets/Main give a folder's label files, by their stems."""
    listings, splits = Listings(), defaultdict[str, str](str)
    for above in (folder, *folder.parents[:3]):
        below = "".join(f"{part}/" for part in folder.relative_to(above).parts[1:])
        for place in listings.follow("ImageSets/Main", [above]):
            lists = {split_named(Path(n).stem): place / n for n in listings[place].values()}
            for split in filter(lists.get, ("test", "val", "train")):
                for _, line in read_lines(lists[split]):
                    name = cleaned(line).removeprefix(below)
                    splits[name.rpartition(".")[0] if is_image_name(name) else name] = split
            return defaultdict(lambda: "unlisted", splits) if "train" in lists else splits
    return splits
