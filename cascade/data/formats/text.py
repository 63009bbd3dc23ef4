"""Users' text files: their lines, their numbers, JSON and XML."""

import contextlib
import json
import locale
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from cascade.addresses import is_address, shown_address, without_secrets
from cascade.data.boxes import is_coordinate
from cascade.errors import CascadeError
from cascade.files import unreadable, wrong_kind
from cascade.units import Size

MAX_NESTING = 32  # in XML and YAML
NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|nan|inf)", re.I | re.ASCII)
# What Windows saves, the likeliest first: a short list reads equally well in several of them.
WINDOWS_ENCODINGS = [
    *("utf_16", "cp1252", "cp1251", "gb18030", "cp932", "cp949"),
    *("cp1250", "cp1254", "cp950", "utf_16_le"),
]


def readings(path: Path) -> list[str]:
    """The file's text. There are several, the likeliest first, only if it is not UTF-8."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None
    # On a few lines of paths, charset-normalizer can take sound UTF-8 for something else.
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in content:
            return [_with_plain_line_ends(content.decode("utf-8-sig"))]
    from charset_normalizer import from_bytes, utils

    # The encoding that an XML file declares comes first, and then this computer's own.
    named = utils.any_specified_encoding(content), utils.iana_name(locale.getencoding(), False)
    order = [*filter(None, named), *WINDOWS_ENCODINGS]
    matches = from_bytes(content, cp_isolation=order, threshold=0.5, preemptive_behaviour=False)
    ranks = {str(m): (min(map(order.index, m.could_be_from_charset)), m.chaos) for m in matches}
    n_named = len(order) - len(WINDOWS_ENCODINGS)
    texts = sorted(ranks, key=lambda text: (min(ranks[text][0], n_named), *ranks[text][::-1]))
    texts = [text for text in texts if "\0" not in text]
    if (error_ := wrong_kind(path)) or not texts:
        raise error_ or CascadeError(
            f"{path} is not text, nor a type of image that can be read. "
            "Give a folder of images, or a file that lists or labels them."
        )
    return [_with_plain_line_ends(text) for text in texts]


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    return readings(path)[0]


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are neither blank nor comments, with the numbers that an editor shows."""
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def read_lines(path: Path) -> list[tuple[int, str]]:
    return numbered_lines(read_text(path))


def shortened(text: str) -> str:
    """Someone's text in quotes, fit for one line of a message."""
    text = shown_address(text) if is_address(text) else without_secrets(text)
    return repr(text if len(text) <= 200 else f"{text[:100]}...{text[-80:]}").replace("\\\\", "\\")


def coordinate(value: object, field: str, where: str, form: str) -> float:
    """The number in a field. `form` says what the file should look like."""
    if type(value) in (int, float) and is_coordinate(value):  # type: ignore[arg-type]
        return float(value)  # type: ignore[arg-type]
    text = "[...]" if isinstance(value, list | dict) else str(value).strip()
    if not NUMBER.fullmatch(text) or not is_coordinate(float(text)):
        found = "is missing or empty," if value is None or not text else f"holds {shortened(text)},"
        raise CascadeError(f"{where}: {field} {found} not a number. {form}")
    return float(text)


def stated_size(width: object, height: object, where: str, form: str) -> Size | None:
    """The size that labels record for their image. Some tools write 0 for unknown."""
    sides = {"the image's width": width, "the image's height": height}
    w, h = (round(coordinate(side or 0, field, where, form)) for field, side in sides.items())
    return (w, h) if w and h else None


def is_yes(value: object) -> bool:
    return isinstance(value, str | int | float) and str(value).strip().lower() in YES


YES = ("1", "1.0", "true", "yes")


def _without_outline(fields: dict[str, Any]) -> dict[str, Any]:
    fields.pop("segmentation", None)  # those of a large COCO file would take gigabytes
    return fields


def read_json(path: Path, form: str) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes(), object_hook=_without_outline)
    except OSError as error:
        raise unreadable(path, error) from None
    except json.JSONDecodeError as error:
        where = f"{path}, line {error.lineno}"
        raise CascadeError(f"{where}: this is not a JSON object ({error.msg}). {form}") from None
    except UnicodeError:
        raise CascadeError(f"{path} is not UTF-8, which JSON must be. Save it as UTF-8.") from None
    except (RecursionError, ValueError):
        raise CascadeError(f"{path} is past Python's limit on nesting or digits. {form}") from None
    if not isinstance(content, dict):
        raise CascadeError(f"{path}, line 1: this is not a JSON object. {form}")
    return content


def read_xml(path: Path, root_tag: str, form: str) -> Element:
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
    return root


def child_text(parent: Element, tag: str) -> str:
    return (parent.findtext(tag) or "").strip()
