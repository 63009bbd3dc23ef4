"""Works out what a folder is: plain images, objects beside backgrounds, or a labelled set."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from cascade.data.formats.paths import ImagesMissingError, Listings, parent_of
from cascade.data.formats.projects import BACKGROUNDS, OBJECTS, purposes
from cascade.data.formats.splits import (
    Splits,
    read_splits,
    split_named,
    split_of_folder,
    split_of_name,
)
from cascade.data.formats.table import (
    COCO,
    CSV,
    FORMATS,
    IMAGE_FOLDERS,
    INFO,
    VOC,
    Format,
    format_of,
    head_of,
    read_labels,
)
from cascade.data.formats.text import read_lines
from cascade.data.formats.yolo import find_label_files, looks_like_rows
from cascade.data.formats.yolo_sets import find_description, read_description, read_loose_labels
from cascade.data.listed import LabelledSet
from cascade.data.notices import Notices
from cascade.files import wrong_kind
from cascade.media.images import find_files, is_image_name, path_order
from cascade.progress import Warn

LABEL_SUFFIXES = (".json", ".jsonl", ".xml", ".csv", ".tsv", ".xlsx", ".mat", "record")
LABEL_WORDS = re.compile(r"label|annot|truth|box|(?<![a-z])gt(?![a-z])|^info", re.I)
READ_FORMATS = "YOLO, " + ", ".join(each.name for each in FORMATS)


class Folder(NamedTuple):
    labelled: LabelledSet | None
    # The images that no labels mention. The first two lists are by the names of their folders.
    objects: list[str]
    backgrounds: list[str]
    unsorted: list[str]
    others: list[str]  # files that are not images
    other_splits: list[str]  # images that are left out, since they are not in the chosen split


# These are called for every file, where pathlib is too slow.
def _stem(path: str) -> str:
    return path.rpartition(os.sep)[2].rpartition(".")[0]


def _below(path: str, folder: Path) -> str:
    return path.removeprefix(str(folder)).replace(os.sep, "/").lstrip("/")


def _place(path: str, folder: Path) -> str:
    """The sub-folder that a file lies in."""
    return _below(path, folder).rpartition("/")[0]


def _is_image_folder(folder: Path) -> bool:
    return folder.absolute().name.lower() in map(str.lower, IMAGE_FOLDERS)


def _label_files(folder: Path, images: list[str], others: list[str]) -> dict[Format, list[str]]:
    if _is_image_folder(folder):
        beside = Listings().find([parent_of(folder)], ["annotations"])
        if beside and beside.is_dir():
            others = others + [f for f in find_files(beside) if f.lower().endswith(".xml")]
    stems = set(map(_stem, images))
    found, unknown = defaultdict(list), []
    for file in others:
        if _stem(file) in stems and file.lower().endswith(".txt") and len(stems) > 1:
            continue  # YOLO's
        if kind := format_of(file):
            found[kind].append(file)
        elif _stem(file) in stems:
            unknown.append(file)
    for kind, files in found.items():
        if kind.per_image:  # a damaged one among them must be reported
            files += [file for file in unknown if file.lower().endswith(kind.suffixes)]
    if COCO in found:  # not the captions or key points that come with them
        found[COCO] = [f for f in found[COCO] if "instances" in _stem(f)] or found[COCO]
    return {kind: found[kind] for kind in FORMATS if kind in found}


def _voc_splits(folder: Path, files: list[str]) -> list[str]:
    """Each file's split according to VOC's lists, if there are any."""
    listings = Listings()
    place = listings.follow(folder, ["ImageSets", "Main"])
    lists = {split_named(_stem(n)): place / n for n in listings.of(place).values()} if place else {}
    listed = {
        line: split
        for split in ("test", "val", "train")
        if split in lists
        for _, line in read_lines(lists[split])
    }
    return [listed.get(_stem(file), "unlisted" if "train" in lists else "") for file in files]


def _read_files(
    folder: Path,
    kind: Format,
    files: list[str],
    images: list[str],
    splits: Splits,
    notices: Notices,
) -> LabelledSet:
    """Reads the label files of the wanted splits: by their folders, their names or VOC's lists."""
    split_of = [
        split_of_folder(_below(file, folder))
        or ("" if kind.per_image else split_of_name(_stem(file)))
        for file in files
    ]
    if kind is VOC and not any(split_of):
        split_of = _voc_splits(folder, files)
    elif "train" in split_of and not kind.per_image:
        # Such a file often holds all the splits together, the test images too.
        split_of = [own or _below(file, folder) for file, own in zip(files, split_of, strict=True)]
    places = [folder / place for place in sorted({_place(image, folder) for image in images})]
    within = Splits(()) if any(split_of) else splits

    def read(some: list[str]) -> LabelledSet:
        return read_labels(kind, list(map(Path, some)), folder, within, notices, places)

    return read_splits(files, split_of, splits, read, notices)


def _read_yolo(
    folder: Path, label_files: dict[str, Path | None], splits: Splits, notices: Notices
) -> LabelledSet:
    def read(some: list[str]) -> LabelledSet:
        return read_loose_labels(folder, {image: label_files[image] for image in some}, notices)

    images = [image for image, file in label_files.items() if file]
    split_of = [split_of_folder(_below(image, folder)) for image in images]
    return read_splits(images, split_of, splits, read, notices)


def _read_labels(
    folder: Path, images: list[str], others: list[str], splits: Splits, notices: Notices
) -> LabelledSet | None:
    found = _label_files(folder, images, others)
    has_text = any(file.lower().endswith(".txt") for file in others)
    yolo = (
        find_label_files(images)
        if has_text or Listings().twin(folder, "images", ["labels"])
        else {}
    )
    rows = [file for file in yolo.values() if file]
    examples = {kind.name: files[0] for kind, files in found.items()}
    if any(looks_like_rows(head_of(file)) for file in rows[:20]):
        examples["YOLO"] = str(rows[0])
    if not examples:
        _warn_of_unread(images, [*others, *map(str, rows)], notices)
        _warn_of_labels_above(folder, notices)
        return None
    kind = next(iter(found), None)
    try:
        if kind and (kind in (COCO, VOC) or "YOLO" not in examples):
            labelled = _read_files(folder, kind, found[kind], images, splits, notices)
        else:
            labelled = _read_yolo(folder, yolo, splits, notices)
    except ImagesMissingError as error:
        if kind not in (INFO, CSV) or not images:
            raise
        # Crops are often kept with the list of the scenes that they were cut from.
        notices.progress(Warn(f"{error} Until then, the images in {folder} count as unlabelled."))
        return None
    if rivals := [file for name, file in examples.items() if name != labelled.format]:
        notices.progress(
            Warn(
                f"{folder} holds labels in several formats. Reading {labelled.format}, and not "
                f"{' or '.join(rivals)}. To choose, pass a label file or its own folder."
            )
        )
    return labelled


def _warn_of_unread(images: list[str], others: list[str], notices: Notices) -> None:
    stems = set(map(_stem, images))

    def may_be_labels(file: str) -> bool:
        if file.lower().endswith((".txt", ".dat")):
            return _stem(file) in stems or bool(LABEL_WORDS.search(_stem(file)))
        return file.lower().endswith(LABEL_SUFFIXES) and "<opencv_storage" not in head_of(file)

    unread = list(dict.fromkeys(filter(may_be_labels, others)))
    if unread and images:
        more = f" (one of {len(unread):,} such files)" if len(unread) > 1 else ""
        cause = wrong_kind(unread[0]) or f"The formats read are {READ_FORMATS}."
        notices.progress(
            Warn(
                f"{unread[0]}{more} is not read as labels, so each image counts as a whole. {cause}"
            )
        )


def _warn_of_labels_above(folder: Path, notices: Notices) -> None:
    if _is_image_folder(folder):
        above = parent_of(folder)
        files = (str(above / name) for name in Listings().of(above).values())
        if labels := next(filter(format_of, files), None):
            notices.progress(
                Warn(
                    f"{labels} is not read, so each image in {folder} counts as a whole. "
                    "If it labels them, pass it instead."
                )
            )


def read_folder(
    folder: Path, splits: Splits, notices: Notices, passed_over: Path | None = None
) -> Folder:
    images: list[str] = []
    others: list[str] = []
    for file in find_files(folder):
        (images if is_image_name(file) else others).append(file)
    if passed_over and passed_over.exists():
        others = [
            f for f in others if not (f.endswith(passed_over.name) and passed_over.samefile(f))
        ]
    if description := find_description(folder):
        return Folder(read_description(description, splits, notices), [], [], [], others, [])

    place_of = {image: _place(image, folder) for image in images}
    purpose = purposes(set(place_of.values()))
    is_project = BACKGROUNDS in purpose.values() and len(set(purpose.values())) > 1
    if is_project and OBJECTS in purpose.values() and splits.wanted == ("train",):
        # Labels among the project's other images are for its tests.
        unsorted = {place for place in purpose if place and not purpose[place]}
        others = [file for file in others if _place(file, folder) not in unsorted]
    labelled = _read_labels(folder, images, others, splits, notices)
    split_of = {place: split_of_folder(f"{place}/") for place in purpose}
    if labelled:
        split = labelled.split
    else:
        split = splits.among(set(split_of.values()) if is_project else ())
        split_of = {place: own or "train" for place, own in split_of.items()}
    used = {path_order(image.name) for image in labelled.images} if labelled else None
    left: dict[str, list[str]] = {OBJECTS: [], BACKGROUNDS: [], "": []}
    other_splits = []
    for image, place in place_of.items():
        if used and path_order(image) in used:
            continue
        if split in ("", split_of[place]):
            left[purpose[place] if is_project else ""].append(image)
        else:
            other_splits.append(image)
    return Folder(labelled, left[OBJECTS], left[BACKGROUNDS], left[""], others, other_splits)
