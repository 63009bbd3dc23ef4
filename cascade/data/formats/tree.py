"""JSON and XML files, as trees whose every field is checked as it is read."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from cascade.data.formats.text import MAX_NESTING, coordinate, read_text, shortened
from cascade.errors import CascadeError
from cascade.units import Size

YES = ("1", "1.0", "true", "yes")


class Node(NamedTuple):
    """A JSON value or an XML element. The fields of an element are its attributes and children."""

    value: Any
    where: str  # its file and its place there, for messages
    form: str  # what the file should look like, for messages

    def error(self, cause: str) -> CascadeError:
        return CascadeError(f"{self.where}: {cause}. {self.form}")

    def get(self, key: str) -> Any:
        if isinstance(self.value, Element):
            return self.value.get(key) or self.value.findtext(key, "").strip() or None
        return self.value.get(key) if isinstance(self.value, dict) else None

    def part(self, key: str) -> "Node":
        is_xml = isinstance(self.value, Element)
        return Node(self.value.find(key) if is_xml else self.get(key), self.where, self.form)

    def rows(self, key: str = "") -> list["Node"]:
        """The items of a list or a map, or the elements at a path."""
        value, _, form = self
        if isinstance(value, Element):
            found = enumerate(value.findall(key), 1)
            return [Node(each, f"{self.where}, {each.tag} {n}", form) for n, each in found]
        if not isinstance(value := self.get(key) if key else value, list | dict):
            raise self.error(f"there is no list of `{key or 'images'}`")
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [Node(each, f"{self.where}, {key}[{n!s:.200}]", form) for n, each in items]

    def word(self, key: str, default: str | None = None) -> str:
        """An id or a name. Tools write the same id as 1, 1.0 or "1"."""
        if isinstance(value := self.get(key), str | int | float):
            return value if isinstance(value, str) else str(value).removesuffix(".0")
        if default is None:
            raise self.error(f"`{key}` is missing")
        return default

    def keyword(self, key: str, default: str | None = None) -> str:
        return self.word(key, default).strip().lower()

    def is_yes(self, *keys: str) -> bool:
        return any(self.get(key) and self.keyword(key, "") in YES for key in keys)

    def numbers(self, *keys: str) -> list[float]:
        return [coordinate(self.get(key), f"`{key}`", self.where, self.form) for key in keys]

    def number(self, key: str) -> float:
        """A field that is 0 if it is left out."""
        return self.numbers(key)[0] if self.get(key) else 0

    def number_list(self, key: str) -> list[float]:
        """From a list, a list of pairs, or text such as `1,2;3,4`."""
        value = self.get(key)
        items = value if isinstance(value, list) else re.split("[,;]", self.word(key))
        flat = (each for item in items for each in (item if isinstance(item, list) else [item]))
        return [coordinate(each, f"`{key}`", self.where, self.form) for each in flat]

    def points(self, key: str) -> tuple[list[float], list[float]]:
        if not (values := self.number_list(key)) or len(values) % 2:
            raise self.error(f"`{key}` is not a list of x,y pairs")
        return values[0::2], values[1::2]

    def size(self, width: str = "width", height: str = "height") -> Size | None:
        """The size that labels record for their image. Some tools write 0 for unknown."""
        w, h = round(self.number(width)), round(self.number(height))
        return (w, h) if w and h else None


def _without_outline(fields: dict[str, Any]) -> dict[str, Any]:
    fields.pop("segmentation", None)  # those of a large COCO file would take gigabytes
    return fields


def read_json(path: Path, form: str) -> Node:
    text = read_text(path)
    try:
        return Node(json.loads(text, object_hook=_without_outline), str(path), form)
    except json.JSONDecodeError as error:
        where = f"{path}, line {error.lineno}"
        raise CascadeError(f"{where}: this is not JSON ({error.msg}). {form}") from None
    except (RecursionError, ValueError):
        raise CascadeError(f"{path} is past Python's limit on nesting or digits. {form}") from None


def read_xml(path: Path, root_tag: str, form: str) -> Node:
    """The root element. Tags lose their namespace and capitals, which would hide the boxes."""
    text = read_text(path)
    if "<!ENTITY" in text:
        raise CascadeError(f"{path} declares XML entities, and the limit for those is 0. {form}")
    body = text.lstrip()
    try:
        root = ElementTree.fromstring(body)
    except ElementTree.ParseError as error:
        line = error.position[0] + text.count("\n", 0, len(text) - len(body))
        cause = str(error).partition(":")[0]
        raise CascadeError(f"{path}, line {line}: this is not XML ({cause}). {form}") from None
    level = [root]
    for _ in range(MAX_NESTING):
        level = [child for element in level for child in element]
    if level:
        raise CascadeError(f"{path} is nested past the limit of {MAX_NESTING}. {form}")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != root_tag:
        raise CascadeError(f"{path} begins with {shortened(f'<{root.tag}>')}. {form}")
    return Node(root, str(path), form)
