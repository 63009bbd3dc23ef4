"""Lists of images, and OpenCV's info files, whose lines are `path N x y w h ...`."""

import os
import re
from pathlib import Path

from cascade.data.boxes import is_coordinate, refuse_fractions
from cascade.data.formats.paths import Wanted, cleaned, locate
from cascade.data.formats.text import NUMBER, numbered_lines, readings, shortened
from cascade.data.listed import Annotation, LabelFile, ListedImage, Record, image_file
from cascade.data.notices import Notices
from cascade.errors import CascadeError
from cascade.files import wrong_kind
from cascade.media.images import IMAGE_SUFFIXES

FORM = "Each line of an info file has the form `path N x y w h ...`, with N boxes."
IMAGE_NAME_END = re.compile(
    rf"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})[\"']?(?=[\s,;]|$)", re.IGNORECASE
)


def _split(text: str) -> tuple[str, list[str]]:
    """The path, which may hold spaces and numbers, and the words after it."""
    end = max((match.end() for match in IMAGE_NAME_END.finditer(text)), default=0)
    if not end:  # an unusual type of image: the path runs up to the trailing numbers
        first, *others = re.finditer(r"\S+", text)
        end = max(
            word.end() for word in [first, *(w for w in others if not NUMBER.fullmatch(w[0]))]
        )
    return text[:end], text[end:].split()


def _annotations(words: list[str], where: str) -> tuple[Annotation, ...]:
    for word in words:
        if not NUMBER.fullmatch(word) or not is_coordinate(float(word)):
            raise CascadeError(f"{where}: {shortened(word)} is not a count or coordinate. {FORM}")
    n_boxes, *values = map(float, words)
    if not n_boxes.is_integer() or len(values) != 4 * n_boxes:
        raise CascadeError(
            f"{where}: the count is {words[0]}, which calls for {4 * n_boxes:g} numbers, "
            f"but {len(values)} follow. {FORM}"
        )
    boxes = list(zip(values[0::4], values[1::4], values[2::4], values[3::4], strict=True))
    for box in boxes:
        refuse_fractions(box, where)
    return tuple(Annotation(box, where) for box in boxes)


def _first_lines(head: str) -> list[tuple[str, list[str]]]:
    """Of the first lines that name an image, the path and the words after it."""
    lines = numbered_lines(head)[:10]
    return [_split(line) for _, line in lines if IMAGE_NAME_END.search(line)]


def has_boxes(head: str) -> bool:
    return any(
        w and w[0].isdigit() and w[0] == str(len(w) // 4) and len(w) % 4 == 1
        for _, w in _first_lines(head)
    )


def is_plain_list(head: str) -> bool:
    lines = _first_lines(head)
    return bool(lines) and not any(words for _, words in lines)


def _likeliest_text(path: Path) -> str:
    """Where the encoding is in doubt, the one under which most of the names exist."""

    def n_found(text: str) -> int:
        names = [cleaned(_split(line)[0]) for _, line in numbered_lines(text) if not line.isascii()]
        starts = (path.parent, Path())
        return sum(os.path.lexists(start / name) for name in names[:20] for start in starts)

    texts = readings(path)
    return max(texts, key=n_found) if texts[1:] else texts[0]


def parse_list(path: Path) -> list[Record]:
    """The lines in the file's order."""
    if error := wrong_kind(path):
        raise error
    lines = []
    for number, text in numbered_lines(_likeliest_text(path)):
        where = f"{path}, line {number}"
        name, words = _split(text)
        lines.append(Record(where, name, _annotations(words, where) if words else None))
    if not lines:
        raise CascadeError(f"{path} names no images. List one on each line.")
    bare = [line for line in lines if line.annotations is None]
    if 0 < len(bare) < len(lines):
        boxed = next(line for line in lines if line.annotations is not None)
        raise CascadeError(
            f"{bare[0].where}: {shortened(bare[0].path)} is not followed by a count and boxes, "
            f"as in {boxed.where}. {FORM}"
        )
    return lines


def read_list(path: Path, _: Notices) -> LabelFile:
    return LabelFile(parse_list(path))


def listed_images(path: Path, notices: Notices, *starts: Path) -> list[ListedImage]:
    """An image for each line whose file exists, in the list's order.

    Relative paths begin at one of `starts`: by default the list's folder, then the working folder.
    """
    lines, starts = parse_list(path), starts or (path.parent, Path())
    wanted = [Wanted(line.where, line.path, starts) for line in lines]
    found = zip(locate(wanted, path, path.parent, notices), lines, strict=True)
    return [image_file(image, line.annotations) for image, line in found if image]


def is_list_file(path: str) -> bool:
    """Whether an argument that may also be an image, a video or a folder is a list of images."""
    return path.lower().endswith((".txt", ".lst", ".list", ".dat")) and Path(path).is_file()
