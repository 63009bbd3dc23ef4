"""The table of label formats, and the step that they share: from records to images on disk."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cascade.data.formats import csv_table, lists
from cascade.data.formats.coco import read_coco
from cascade.data.formats.cvat import read_cvat
from cascade.data.formats.dlib import read_dlib
from cascade.data.formats.labelme import read_labelme
from cascade.data.formats.paths import Listings, Wanted, cleaned, image_names, locate, parent_of
from cascade.data.formats.splits import Splits, read_splits, split_named, split_of_folder
from cascade.data.formats.voc import read_voc
from cascade.data.listed import LabelFile, LabelledSet, ListedImage, Record, image_file
from cascade.data.notices import Notices
from cascade.errors import CascadeError
from cascade.files import first_bytes
from cascade.media.images import IMAGE_SUFFIXES, path_order

HEAD = 1 << 16  # bytes by which a format is known
IMAGE_FOLDERS = ("images", "JPEGImages")
LABEL_FOLDER = re.compile(r"annot|labels?$|^anns?$|^xmls?$|^jsons?$", re.I)


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    looks_like: Callable[[str], object]  # given the start of a file
    read: Callable[[Path, Notices], LabelFile]
    per_image: bool = False  # a file for each image, not one for the set


def _has(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.I).search


def _is_coco(head: str) -> object:
    """A long list of categories may hide the rest, but YOLO exports come with a short one."""
    tables = "images|annotations|categories" if len(head) > HEAD // 4 else "images|annotations"
    return head.lstrip().startswith("{") and re.search(rf'"(?:{tables})"\s*:\s*\[', head)


# Of several in one folder, the first is read. YOLO's labels name no image: see yolo_sets.py.
FORMATS = (
    COCO := Format("COCO", (".json",), _is_coco, read_coco),
    VOC := Format("Pascal VOC", (".xml",), _has(r"<(?:\w+:)?annotation[\s>/]"), read_voc, True),
    Format("CVAT", (".xml",), _has(r"<annotations[\s>]"), read_cvat),
    Format("dlib", (".xml",), _has(r"<dataset[\s>]"), read_dlib),
    Format("LabelMe", (".json",), _has(r'"(?:shapes|imageData)"\s*:'), read_labelme, True),
    CSV := Format("CSV", (".csv", ".tsv", ".txt"), csv_table.looks_like_labels, csv_table.read_csv),
    INFO := Format(
        "info file", (".txt", ".dat", ".lst", ".info"), lists.has_boxes, lists.read_list
    ),
)
# The reader that says what is wrong with a file that is in no format.
BY_SUFFIX = {".json": COCO, ".xml": VOC, ".csv": CSV, ".tsv": CSV}


def head_of(path: Path | str) -> str:
    """The start of a text file, with its ASCII characters right whatever the encoding."""
    return first_bytes(path, HEAD).replace(b"\0", b"").decode("ascii", "ignore")


def format_of(path: str) -> Format | None:
    """By a file's ending and its first lines."""
    suffix = os.path.splitext(path)[1].lower()  # noqa: PTH122 (called for every file)
    possible = [each for each in FORMATS if suffix in each.suffixes]
    head = head_of(path) if possible else ""
    return next((each for each in possible if each.looks_like(head)), None)


def format_of_named(path: Path) -> Format:
    """For a file that the user named, which must be in some format."""
    fallback = BY_SUFFIX.get(path.suffix.lower(), INFO)
    is_list = fallback is CSV and lists.is_plain_list(head_of(path))
    return format_of(str(path)) or (INFO if is_list else fallback)


def _starts(file: Path, kind: Format, split: str, listings: Listings) -> tuple[Path, ...]:
    """Where the tools put the images, seen from their label file."""
    own, above = file.parent, parent_of(file.parent)
    if kind is INFO:
        return own, Path()
    names = (split, file.stem.rpartition("_")[2], file.stem.partition("_")[0])
    splits = [] if kind.per_image else [name for name in dict.fromkeys(names) if name]
    below = [*(("images", name) for name in splits), *zip((*IMAGE_FOLDERS, *splits, "data"))]
    places = [
        own,
        listings.twin(own, "annotations", IMAGE_FOLDERS),
        *(listings.follow(own, parts) for parts in below),
        *(listings.follow(above, parts) for parts in below),
        above,
    ]
    return tuple(dict.fromkeys(filter(None, places)))


def _own_image(
    record: Record, file: Path, starts: Sequence[Path], folders: Sequence[Path], listings: Listings
) -> str:
    """A file for one image goes by the image's name; if both were renamed since, by its own."""
    for name in filter(None, (cleaned(record.path).rpartition("/")[2], file.stem)):
        names = image_names(name) if name != file.stem else [name + end for end in IMAGE_SUFFIXES]
        if near := listings.find(starts, names):
            return near.name
        if far := [image for folder in folders if (image := listings.find([folder], names))]:
            return far[0].name if far[1:] else os.path.relpath(far[0], starts[0])
    return record.path or file.stem


def read_labels(
    kind: Format,
    files: Sequence[Path],
    source: Path,
    splits: Splits,
    notices: Notices,
    image_folders: Sequence[Path] = (),
) -> LabelledSet:
    """The images that the files label. `splits` applies if the records fall into several."""
    read = [(file, kind.read(file, notices)) for file in files]
    records = [(file, record) for file, labels in read for record in labels.records]
    if not records:
        raise CascadeError(f"{files[0]} names no images. Export the labels again.")
    split_of = [split_named(r.split) or split_of_folder(r.path) for _, r in records]
    if kind is INFO or len(set(split_of) - {""}) < 2:  # then paths only say where the images lie
        split_of = [""] * len(records)
    names = {number: name for _, labels in reversed(read) for number, name in labels.names.items()}

    def located(some: list[tuple[Path, Record]]) -> LabelledSet:
        images = _images_of(some, kind, source, image_folders, notices)
        return LabelledSet(files[0] if len(files) == 1 else source, kind.name, images, names)

    return read_splits(records, split_of, splits, located, notices)


def _images_of(
    records: list[tuple[Path, Record]],
    kind: Format,
    source: Path,
    image_folders: Sequence[Path],
    notices: Notices,
) -> list[ListedImage]:
    files = list(dict.fromkeys(file for file, _ in records))
    listings, wanted = Listings(), []
    starts_of: dict[tuple[Path, str], tuple[Path, ...]] = {}
    for file, record in records:
        key = (file.parent if kind.per_image else file, record.split)
        if key not in starts_of:
            starts_of[key] = _starts(file, kind, record.split, listings)
        starts, path = starts_of[key], record.path
        if kind.per_image:
            path = _own_image(record, file, starts, image_folders, listings)
        wanted.append(Wanted(record.where, path, starts))
    root = source if source.is_dir() else source.parent
    root = parent_of(root) if LABEL_FOLDER.search(root.absolute().name) else root
    found = locate(wanted, source if kind.per_image else files[0], root, notices)

    pairs = [(image, *pair) for image, pair in zip(found, records, strict=True) if image]
    if len(files) > 1 and not kind.per_image:
        _refuse_rival_files(pairs)
    return [image_file(image, record.annotations, record.size) for image, _, record in pairs]


def _refuse_rival_files(labelled: list[tuple[str, Path, Record]]) -> None:
    """Two versions of a set's labels would give each object twice."""
    boxes: dict[str, dict[Path, set[object]]] = {}
    for image, file, record in labelled:
        own = boxes.setdefault(path_order(image), {}).setdefault(file, set())
        own.update((box.box, box.label) for box in record.annotations or ())
    for image, by_file in boxes.items():
        (first, expected), *others = by_file.items()
        for file, given in others:
            if given != expected:
                raise CascadeError(
                    f"{first} and {file} give different boxes for {image}. "
                    "Pass the one to use, instead of the folder."
                )
