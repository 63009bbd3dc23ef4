"""What is known of an image, and of a labelled set, before any image is opened."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cascade.media.images import Colour, Grey, read_colour, read_grey
from cascade.units import Size

Rectangle = tuple[float, float, float, float]  # x, y, width, height


class Annotation(NamedTuple):
    """A box as its file gives it."""

    box: Rectangle
    where: str  # the file and line, for messages
    label: str = ""  # its class; an ignored region without one holds for every class
    ignored: bool = False  # VOC's `difficult`, COCO's `iscrowd`
    relative: bool = False  # in fractions of the image's sides, not in pixels


class Record(NamedTuple):
    """What a label file says of one image, which has yet to be found."""

    where: str
    path: str  # as written
    annotations: tuple[Annotation, ...] | None  # None in a plain list of images
    size: Size | None = None
    split: str = ""  # as written, in the formats that have a field for it
    frame: int | None = None  # if `path` is a video that was found: its frame, from 0
    as_stored: bool = False  # the tool never turns a picture by its EXIF tag


class LabelFile(NamedTuple):
    """What each format's reader returns."""

    records: list[Record]
    names: Mapping[str, str] = {}  # id -> class, where the format has ids


class ListedImage(NamedTuple):
    name: str
    read: Callable[[], Grey]
    annotations: tuple[Annotation, ...] | None = None  # None: not labelled
    labelled_size: Size | None = None  # the image's size according to its labels
    from_vec: bool = False
    read_bgr: Callable[[], Colour] | None = None
    is_file: bool = False  # `name` is its path
    split: str = ""  # "train", "val" or "test", if its data set says so
    as_stored: bool = False  # as in `Record`

    def labelled_by(self, record: Record) -> "ListedImage":
        boxes, size = record.annotations, record.size
        return self._replace(annotations=boxes, labelled_size=size, as_stored=record.as_stored)


class LabelledSet(NamedTuple):
    source: Path | str
    format: str
    images: list[ListedImage]
    names: Mapping[str, str] = {}  # id -> class
    split: str = ""  # the one that was chosen; beside "train", the images may include "val"
    unread: tuple[str, ...] = ()  # the set's other splits


def image_file(path: str, annotations: tuple[Annotation, ...] | None = None) -> ListedImage:
    grey, colour = partial(read_grey, path), partial(read_colour, path)
    return ListedImage(path, grey, annotations, read_bgr=colour, is_file=True)
