"""Users' text files: their text, their lines and their numbers."""

import contextlib
import locale
import re
from pathlib import Path

from cascade.addresses import is_address, shown_address, without_secrets
from cascade.data.boxes import is_coordinate
from cascade.errors import CascadeError
from cascade.files import first_bytes, unreadable, wrong_kind

HEAD = 1 << 16  # bytes by which a format is known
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


def head_of(path: Path | str) -> str:
    """The start of a text file, with its ASCII characters right whatever the encoding."""
    return first_bytes(path, HEAD).replace(b"\0", b"").decode("ascii", "ignore").replace("\r", "\n")
