"""CVAT's own labels, for images or for video: one XML file for a whole data set."""

import math
from collections.abc import Iterator
from pathlib import Path

from cascade.data.formats.paths import video_in
from cascade.data.formats.shapes import ellipse, enclosing, joined, skip_shape, turned
from cascade.data.formats.tree import Node, read_xml
from cascade.data.listed import Annotation, LabelFile, Record
from cascade.data.notices import Notices

FORM = (
    "A CVAT file is <annotations> with <image name=...>, each with <box label xtl ytl xbr ybr>, "
    "polygons, ellipses or masks."
)


def _parts(shapes: list[Node], label: str, notices: Notices) -> Iterator[tuple[Annotation, str]]:
    for shape in shapes:
        kind, angle = shape.value.tag, math.radians(shape.number("rotation"))
        if kind == "tag" or shape.is_yes("outside"):  # a tag describes the whole image
            continue
        if kind == "box":
            left, top, right, bottom = shape.numbers("xtl", "ytl", "xbr", "ybr")
            box = turned((left, top, right - left, bottom - top), angle)
        elif kind == "ellipse":
            box = ellipse(*shape.numbers("cx", "cy", "rx", "ry"), *[angle])
        elif kind == "mask":
            box = turned(shape.numbers("left", "top", "width", "height"), 0)
        elif kind == "polygon":
            box = enclosing(*shape.points("points"))
        else:
            skip_shape(shape, kind, notices)
            continue
        group = shape.word("group_id") if kind != "box" and shape.number("group_id") else ""
        yield Annotation(box, shape.where, shape.word("label", label)), group


def read_cvat(path: Path, notices: Notices) -> LabelFile:
    root, records = read_xml(path, "annotations", FORM), []
    for image in root.rows("image"):
        boxes, split = joined(_parts(image.rows("*"), "", notices)), image.word("subset", "")
        records.append(Record(image.where, image.word("name"), boxes, image.size(), split))
    tracks, size = root.rows("track"), root.part("meta//original_size").size()
    if root.rows("meta//task")[1:] and len({track.get("task_id") for track in tracks}) > 1:
        size, video = None, None  # a project of several videos
    else:
        video = video_in(path.parent, root.word("meta//source", "")) if tracks else None
    for track in tracks:
        for shape in track.rows("*[@frame]"):
            boxes = joined(_parts([shape], track.word("label", ""), notices))
            frame, split = round(shape.number("frame")), track.word("subset", "")
            record = Record(shape.where, f"frame_{frame:06}", boxes, size, split)
            records.append(record._replace(path=video, frame=frame) if video else record)
    return LabelFile(records)
