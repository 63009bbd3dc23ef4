"""The upright boxes around the shapes that labelling tools draw. Angles are in radians."""

import math
from collections.abc import Iterable, Sequence

from cascade.data.formats.tree import Node
from cascade.data.listed import Annotation, Rectangle
from cascade.data.notices import Notices


def enclosing(xs: Sequence[float], ys: Sequence[float]) -> Rectangle:
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def centred(x: float, y: float, w: float, h: float) -> Rectangle:
    return x - w / 2, y - h / 2, w, h


def turned(box: Sequence[float], angle: float) -> Rectangle:
    """Around a box that is turned about its centre."""
    (x, y, w, h), cos, sin = box, abs(math.cos(angle)), abs(math.sin(angle))
    around = centred(x + w / 2, y + h / 2, w * cos + h * sin, w * sin + h * cos)
    return around if angle else (x, y, w, h)


def ellipse(x: float, y: float, rx: float, ry: float, angle: float = 0) -> Rectangle:
    cos, sin = math.cos(angle), math.sin(angle)
    return centred(x, y, 2 * math.hypot(rx * cos, ry * sin), 2 * math.hypot(rx * sin, ry * cos))


def skip_shape(shape: Node, kind: str, notices: Notices) -> None:
    notices.skip(
        "shapes that give no box", f"{shape.where}: a shape of kind {kind!r:.50} is no box."
    )


def joined(parts: Iterable[tuple[Annotation, str]]) -> tuple[Annotation, ...]:
    """Parts with one class and one group are one object. Those whose group is "" stay apart."""
    objects: dict[object, Annotation] = {}
    for index, (part, group) in enumerate(parts):
        if earlier := objects.get(key := (part.label, group) if group else index):
            (x, y, w, h), (x2, y2, w2, h2) = earlier.box, part.box
            part = part._replace(box=enclosing((x, x + w, x2, x2 + w2), (y, y + h, y2, y2 + h2)))
        objects[key] = part
    return tuple(objects.values())
