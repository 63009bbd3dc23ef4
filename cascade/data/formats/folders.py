"""Works out what a folder is: plain images, objects beside backgrounds, or a labelled set."""

import os
import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cascade.data.formats import paths, table
from cascade.data.formats.lists import is_plain_list
from cascade.data.formats.projects import BACKGROUNDS, OBJECTS, purposes
from cascade.data.formats.splits import Splits, read_splits, split_of_folder, split_of_name
from cascade.data.formats.text import head_of
from cascade.data.formats.voc import listed_splits
from cascade.data.formats.yolo_description import NAME_FILES, descriptions_in
from cascade.data.formats.yolo_sets import label_folders, read_description
from cascade.data.listed import LabelledSet
from cascade.data.notices import Notices
from cascade.errors import CascadeError
from cascade.files import wrong_kind
from cascade.media.images import find_files, is_image_name, path_order

LABEL_SUFFIXES = (".json", ".jsonl", ".labels", ".xml", ".csv", ".tsv", ".xlsx", ".mat", "record")
LABEL_WORDS = re.compile(r"label|annot|truth|box|(?<![a-z])gt(?![a-z])|^info", re.I)
MAX_SUSPECTS = 50  # files whose text is searched for the names of the pictures


class Folder(NamedTuple):
    labelled: LabelledSet | None
    unlabelled: dict[str, list[str]]  # images, by the purpose of their folders
    others: list[str]  # files that are not images
    other_splits: list[str]  # images that are left out, since they are not in the chosen split


# These are called for every file, where pathlib is too slow.
def _stem(path: str) -> str:
    return path.rpartition(os.sep)[2].rpartition(".")[0].lower()


def _place(path: str, folder: Path) -> str:
    """The sub-folder that a file lies in."""
    return path.removeprefix(str(folder)).replace(os.sep, "/").lstrip("/").rpartition("/")[0]


def _by_format(files: dict[str, str], stems: dict[str, str]) -> dict[table.Format, list[str]]:
    found = defaultdict(list)
    for file in files:
        found[table.format_of(file)].append(file)
    # Any empty file looks like YOLO's, and so may a log of numbers.
    if own := [file for file in found[table.YOLO] if _stem(file) in stems]:
        found[table.YOLO] = own
    elif not any(head_of(file).strip() for file in found[table.YOLO]):
        del found[table.YOLO]
    damaged = [f for f in found[None] if _stem(f) in stems and not f.endswith(NAME_FILES)]
    for kind in table.FORMATS:
        if kind.per_image and found[kind]:
            found[kind] += [file for file in damaged if file.lower().endswith(kind.suffixes)]
    if instances := [file for file in found[table.COCO] if "instances" in _stem(file)]:
        found[table.COCO] = instances  # not the captions or key points that come with them
    return {kind: found[kind] for kind in table.FORMATS if found[kind]}


def _read_labels(
    folder: Path, images: dict[str, str], others: dict[str, str], splits: Splits, notices: Notices
) -> LabelledSet | None:
    """`images` and `others` give each file's place in the folder."""
    twins = label_folders(folder, paths.Listings())
    beside = {file: _place(file, twin) for twin in twins for file in find_files(twin)}
    stems = {_stem(image): place for image, place in images.items()} if others or beside else {}
    for stem in map(_stem, [*others, *beside]):
        if (original := paths.UPLOAD_PREFIX.sub("", stem)) in stems:
            stems.setdefault(stem, stems[original])
    beside = {file: place for file, place in beside.items() if _stem(file) in stems}
    if not (found := _by_format(places := others | beside, stems)):
        return None
    (kind, files), *rivals = found.items()
    voc_splits = cache(lambda place: listed_splits(Path(path_order(place))))

    def split_of(file: str) -> str:
        if own := split_of_folder(f"{places[file]}/"):
            return own
        if not kind.per_image and _stem(file) not in stems:
            return split_of_name(_stem(file))
        listed = kind is table.VOC and voc_splits(file.rpartition(os.sep)[0])[Path(file).stem]
        return listed or split_of_folder(f"{stems.get(_stem(file), '')}/")

    def read(some: list[str]) -> LabelledSet:
        within = splits._replace(wanted=("",)) if any(tags) else splits
        return table.read_labels(kind, list(map(Path, some)), folder, within, notices)

    tags = list(map(split_of, files))
    if "train" in tags and not kind.per_image:
        # A file of no split often holds all of them together, the test images too.
        tags = [tag or Path(file).name for file, tag in zip(files, tags, strict=True)]
    try:
        labelled = read_splits(files, tags, splits, read, notices)
    except paths.ImagesMissingError:
        if kind in (table.INFO, table.CSV) and images:
            return None  # crops are often kept with the list of the scenes that they were cut from
        raise
    if rivals:
        unread = " or ".join(files[0] for _, files in rivals)
        notices.alert(
            f"{folder} holds labels in several formats. Reading {kind.name}, and not "
            f"{unread}. To choose, pass a label file or its own folder."
        )
    return labelled


def _warn_of_unread(
    folder: Path, images: list[str], inside: list[str], beside: list[str], notices: Notices
) -> None:
    """Pictures never count as a whole in silence while something near them looks like labels."""
    is_image_folder = folder.absolute().name.lower() in paths.IMAGE_FOLDERS
    files = [f for f in inside + beside if f.lower().endswith(table.INFO.suffixes + LABEL_SUFFIXES)]
    stems, own = cache(lambda: set(map(_stem, images))), set(inside)
    tails = cache(lambda: {"/".join(path_order(image).split("/")[-2:]) for image in images})
    files.sort(key=lambda file: _stem(file) not in stems())
    for file in files[: MAX_SUSPECTS if images else 0]:
        if "<opencv_storage" in (head := head_of(file)) or is_plain_list(head):
            continue
        words = re.split(r"""[\s"'<>,;|]+""", head.replace("\\", "/"))
        named = (w.split("/")[-2:] for w in words if is_image_name(w))
        names_them = any("/".join(n) in tails() if n[1:] else _stem(n[0]) in stems() for n in named)
        by_name = file.lower().endswith(LABEL_SUFFIXES) or LABEL_WORDS.search(_stem(file))
        is_near = is_image_folder or file in own
        if _stem(file) in stems() or names_them or (is_near and (by_name or table.format_of(file))):
            if table.format_of(file):
                remedy = "If it labels them, pass it, or the folder that holds both."
            else:
                remedy = str(wrong_kind(file) or table.FORMATS_READ)
            said = f"{file} is not read as labels, so each image in {folder} counts as a whole."
            notices.alert(f"{said} {remedy}")
            return


def _files_beside(folder: Path) -> list[str]:
    """Those in the folder above, and in the label folders there."""
    listings, above = paths.Listings(), paths.parent_of(folder)
    twins = [above / n for n in set(listings[above].values()) if paths.LABEL_FOLDER.search(n)]
    places = [above, *sorted(twins), *label_folders(folder, listings)]
    return [str(place / name) for place in places for name in sorted(set(listings[place].values()))]


def read_folder(
    folder: Path, splits: Splits, notices: Notices, passed_over: Path | None = None
) -> Folder:
    def is_wanted(file: str) -> bool:
        is_named = passed_over and file.endswith(passed_over.name)
        return not (is_named and os.path.realpath(file) == os.path.realpath(str(passed_over)))

    files = {file: _place(file, folder) for file in find_files(folder) if is_wanted(file)}
    images = {file: place for file, place in files.items() if is_image_name(file)}
    others = {file: place for file, place in files.items() if file not in images}
    left: dict[str, list[str]] = {OBJECTS: [], BACKGROUNDS: [], "": []}
    if found := descriptions_in(folder):
        if found[1:]:
            raise CascadeError(
                f"both {found[0]} and {found[1]} describe a data set. "
                "Pass the one to use, instead of the folder."
            )
        return Folder(read_description(found[0], splits, notices), left, list(others), [])

    purpose = purposes(set(images.values()))
    is_project = BACKGROUNDS in purpose.values() and len(set(purpose.values())) > 1
    if is_project and OBJECTS in purpose.values() and splits.wanted == ("train",):
        # Labels among the project's other images are for its tests.
        others = {file: at for file, at in others.items() if not at or purpose.get(at, True)}
    split_of = {place: split_of_folder(f"{place}/") for place in purpose}
    if labelled := _read_labels(folder, images, others, splits, notices):
        split, used = labelled.split, {path_order(image.name) for image in labelled.images}
        images = {image: place for image, place in images.items() if path_order(image) not in used}
    else:
        beside = list(filter(is_wanted, _files_beside(folder)))
        _warn_of_unread(folder, list(images), list(others), beside, notices)
        split = splits.among(set(split_of.values()) if is_project else ())
        split_of = {place: own or "train" for place, own in split_of.items()}
    other_splits: list[str] = []
    for image, place in images.items():
        own = left[purpose[place] if is_project else ""]
        (own if split in ("", split_of[place]) else other_splits).append(image)
    return Folder(labelled, left, list(others), other_splits)
