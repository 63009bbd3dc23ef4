"""OpenCV's dialect of XML: opening a file, and reading and writing its numbers."""

import gzip
import re
import zlib
from array import array
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from cascade.errors import CascadeError
from cascade.model.validate import MAX_TREE_NODES, Fault

MAX_BYTES = 32 << 20  # also after gunzip; OpenCV's largest cascade has 2.6M
MAX_TAGS = 1_500_000  # bounds the parser's memory, and admits a model with the most nodes
MAX_WORDS = 11 * MAX_TREE_NODES  # in one element; an LBP node has eleven

_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def read_element(source: Path | bytes) -> Element:
    """The first element inside the file's `opencv_storage`. Raises Fault or CascadeError."""
    text = _read_text(source)
    if not text:
        raise Fault("the file is empty")
    if re.match(r"<!doctype html|<html", text, re.IGNORECASE):
        raise Fault("it is a web page (on GitHub, download the raw file)")
    if "<!DOCTYPE" in text:  # the only place where entities can be declared
        raise Fault("it has a DOCTYPE, which OpenCV's files never have")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise Fault(f"it is not XML, or it is cut off ({error})") from None
    if root.tag != "opencv_storage":
        raise Fault(f"its outermost element is <{root.tag[:40]}>, not <opencv_storage>")
    if not len(root):
        raise Fault("its <opencv_storage> is empty")
    return root[0]


def _content(path: Path) -> bytes:
    try:
        with gzip.open(path) if is_gzip(path) else path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Fault(f"its name ends in .gz and it cannot be unpacked ({error})") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CascadeError(
            f"cannot read the model {path}: {cause}. Give the path of a cascade's XML file."
        ) from None


def _read_text(source: Path | bytes) -> str:
    content = source if isinstance(source, bytes) else _content(source)
    if len(content) > MAX_BYTES or content.count(b"<") > MAX_TAGS:
        raise Fault(f"it is over the limit of {MAX_BYTES >> 20}M or {MAX_TAGS:,} tags")
    # OpenCV allows "--" and any bytes in a comment. Its line breaks stay, for the line numbers.
    content = _COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), content)
    try:
        return content.decode("utf-8-sig").lstrip()
    except UnicodeDecodeError:
        raise Fault("it is not UTF-8 text (if an editor saved it, save it as UTF-8)") from None


def child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    if found is None:
        raise Fault(f"<{tag}> is missing")
    return found


def word(parent: Element, tag: str) -> str:
    return (child(parent, tag).text or "").strip().strip('"')


def words(element: Element, n_words: int | None = None) -> list[str]:
    found = (element.text or "").split(maxsplit=MAX_WORDS)
    if len(found) > MAX_WORDS:
        raise Fault(f"<{element.tag}> holds more than {MAX_WORDS:,} numbers, which is the limit")
    if n_words is not None and len(found) != n_words:
        raise Fault(f"<{element.tag}> holds {len(found)} numbers where it needs {n_words}")
    return found


def integers(texts: list[str]) -> list[int]:
    try:
        return list(map(int, texts))
    except ValueError:
        return list(map(_respelt_integer, texts))


def _respelt_integer(text: str) -> int:
    """OpenCV also reads `0xff` and `24.` where it wants an integer."""
    try:
        value = float.fromhex(text) if "x" in text else float(text)
        if value.is_integer():
            return int(value)
    except (ValueError, OverflowError):
        pass
    raise Fault(f"{text[:40]!r} is not a whole number")


def real(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise Fault(f"{text[:40]!r} is not a number") from None


def singles(texts: list[str]) -> list[float]:
    """The numbers rounded to float32, as OpenCV holds them."""
    try:
        return array("f", map(float, texts)).tolist()
    except ValueError:
        return list(map(real, texts))  # which names the text


def integer(parent: Element, tag: str, default: int | None = None) -> int:
    if default is not None and parent.find(tag) is None:
        return default
    return integers(words(child(parent, tag), 1))[0]


def single(parent: Element, tag: str, default: float | None = None) -> float:
    if default is not None and parent.find(tag) is None:
        return default
    return singles(words(child(parent, tag), 1))[0]


def single_text(value: float) -> str:
    """The shortest text that every reader turns into this float32. Whole numbers end in a dot."""
    rounded = np.float32(value)
    exact, text = float(rounded), str(rounded)
    # Readers round twice, through a double, and OpenMV cuts off below 1/4096.
    if np.float32(float(text)) != rounded or int(float(text) * 4096) != int(exact * 4096):
        text = repr(exact)
    return text.removesuffix("0") if text.endswith(".0") else text


def tag(name: str, content: object) -> str:
    return f"<{name}>{content}</{name}>"


def block(name: str, lines: list[str]) -> str:
    return "\n".join([f"<{name}>", *lines, f"</{name}>"])


def document(element: str) -> bytes:
    return f'<?xml version="1.0"?>\n{block("opencv_storage", [element])}\n'.encode("ascii")
