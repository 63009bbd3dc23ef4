"""The table of label formats, and the step that they share: from records to images on disk."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cascade.data.formats import csv_table, lists, splits, yolo
from cascade.data.formats.coco import read_coco
from cascade.data.formats.createml import read_createml
from cascade.data.formats.cvat import read_cvat
from cascade.data.formats.dlib import read_dlib
from cascade.data.formats.edge_impulse import read_edge_impulse
from cascade.data.formats.label_studio import read_label_studio
from cascade.data.formats.labelme import read_labelme
from cascade.data.formats.mot import read_mot
from cascade.data.formats.paths import LABEL_FOLDER, Wanted, cleaned, locate, parent_of
from cascade.data.formats.text import HEAD, head_of, numbered_lines
from cascade.data.formats.tree import read_json, read_xml
from cascade.data.formats.via import read_via
from cascade.data.formats.voc import read_voc
from cascade.data.listed import LabelFile, LabelledSet, ListedImage, Record, image_file
from cascade.data.notices import Notices
from cascade.data.video import read_frames
from cascade.errors import CascadeError
from cascade.media.images import path_order


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    looks_like: Callable[[str], object]  # given the start of a file
    read: Callable[[Path, Notices], LabelFile] | None  # YOLO's files are read together
    per_image: bool = False  # a file for each image, not one for the set


def _has(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.I).search


def _is_coco(head: str) -> object:
    """A long list of categories may hide the rest, but YOLO exports come with a short one."""
    tables = "images|annotations|categories" if len(head) > HEAD // 4 else "images|annotations"
    return re.match(rf'(?s)[^[{{]*{{.*"(?:{tables})"\s*:\s*\[', head)


JSON, XML, TEXT = (".json",), (".xml",), (".txt",)
WHOLE, BOX = r"\d+(?:\.0*)?", r"(?:, *[-\d.]+){4}"
# A detector's rows look the same, but have the id -1 and a score.
MOT_ROW = rf"\A\s*{WHOLE}, *(?:{WHOLE}{BOX}|-1{BOX}, *[01], *\d)"
# Of several in one folder, the first is read.
FORMATS = (
    COCO := Format("COCO", JSON, _is_coco, read_coco),
    VOC := Format("Pascal VOC", XML, _has(r"<(?:\w+:)?annotation[\s>/]"), read_voc, True),
    YOLO := Format("YOLO", TEXT, yolo.looks_like_rows, None, True),
    Format("CVAT", XML, _has(r"<(?:\w+:)?annotations[\s>]"), read_cvat),
    Format("dlib", XML, _has(r"<(?:\w+:)?dataset[\s>]"), read_dlib),
    Format("LabelMe", JSON, _has(r'"(?:shapes|imageData)"\s*:'), read_labelme, True),
    Format("Edge Impulse", (".labels", *JSON), _has('"boundingBoxes"'), read_edge_impulse),
    Format("Label Studio", JSON, _has('"(?:original_width|was_cancelled)"'), read_label_studio),
    Format("Create ML", JSON, _has(r'"annotations?"\s*:\s*\['), read_createml),
    Format("VIA", JSON, _has('"(?:_via_settings|(?:shape|file)_attributes)"'), read_via),
    Format("MOT", TEXT, _has(MOT_ROW), read_mot),
    CSV := Format("CSV", (".csv", ".tsv", *TEXT), csv_table.looks_like_labels, csv_table.read_csv),
    INFO := Format("info file", (".dat", ".lst", ".info", *TEXT), lists.has_boxes, lists.read_list),
)
FORMATS_READ = f"The formats read are {', '.join(each.name for each in FORMATS)}."
Labelled = list[tuple[Path, Record]]  # each record with its label file


def format_of(path: str) -> Format | None:
    """By a file's ending and its first lines."""
    possible = [each for each in FORMATS if path.lower().endswith(each.suffixes)]
    head = head_of(path) if possible else ""
    return next((each for each in possible if each.looks_like(head)), None)


def format_of_named(path: Path) -> Format:
    """For a file that the user named. If it is in no format, a reader says what is wrong."""
    kind, head, suffix = format_of(str(path)), head_of(path), path.suffix.lower()
    if kind and numbered_lines(head):
        return kind
    if suffix == ".xml":
        read_xml(path, "annotation", FORMATS_READ)
    if suffix in (".json", ".labels") and not read_json(path, FORMATS_READ).get("images"):
        raise CascadeError(f"{path} holds no boxes in a format that is known. {FORMATS_READ}")
    if suffix in (".xml", ".json"):  # its start did not show it
        return VOC if suffix == ".xml" else COCO
    return CSV if suffix in (".csv", ".tsv") and not lists.is_plain_list(head) else INFO


def read_labels(
    kind: Format, files: Sequence[Path], source: Path, wanted: splits.Splits, notices: Notices
) -> LabelledSet:
    """The images that the files label. `wanted` applies if the records fall into several."""
    read = [kind.read(f, notices) for f in files] if kind.read else yolo.read_rows(files, notices)
    records = [(file, r) for file, labels in zip(files, read, strict=True) for r in labels.records]
    if not records:
        raise CascadeError(f"{files[0]} names no images. Export the labels again.")
    split_of = [splits.split_named(r.split) or splits.split_of_folder(r.path) for _, r in records]
    if kind is INFO or kind.per_image or len(set(split_of) - {""}) < 2:
        # Then the paths only say where the images lie.
        split_of = [""] * len(records)
    names = {number: name for labels in reversed(read) for number, name in labels.names.items()}

    def located(some: Labelled) -> LabelledSet:
        images = _images([pair for pair in some if pair[1].frame is None], kind, source, notices)
        images += read_frames([record for _, record in some if record.frame is not None], notices)
        return LabelledSet(source if files[1:] else files[0], kind.name, images, names)

    return splits.read_splits(records, split_of, wanted, located, notices)


@lru_cache
def _starts(folder: Path, written: str = "") -> tuple[Path, ...]:
    return folder, folder / "images", folder / written


def _wanted(file: Path, record: Record, kind: Format, stems: Collection[str]) -> Wanted:
    if not kind.per_image:
        starts = (file.parent, Path()) if kind is INFO else _starts(file.parent)
        return Wanted(record.where, record.path, starts, record.split or file.stem)
    # People rename a picture together with its label file, so the name inside is often stale.
    folder, _, name = cleaned(record.path).rpartition("/")
    stem = name.rpartition(".")[0] or name
    names = [name, stem] if stem == file.stem else [file.stem] + [name] * (stem not in stems)
    return Wanted(
        record.where, names[0], _starts(file.parent, folder), "", tuple(filter(None, names[1:]))
    )


def _images(records: Labelled, kind: Format, source: Path, notices: Notices) -> list[ListedImage]:
    files = list(dict.fromkeys(file for file, _ in records))
    stems = {file.stem for file in files}
    root = source if source.is_dir() else source.parent
    if LABEL_FOLDER.search(root.absolute().name):
        root = parent_of(root)
    elif root.absolute().parent.name.lower() in ("labels", "annotations"):
        root = parent_of(parent_of(root))
    wanted = [_wanted(file, record, kind, stems) for file, record in records]
    found = locate(wanted, files[0] if len(files) == 1 else source, root, notices)
    pairs = [(image, *pair) for image, pair in zip(found, records, strict=True) if image]
    if files[1:] and not kind.per_image:
        _refuse_rival_files(pairs)
    return [image_file(image).labelled_by(record) for image, _, record in pairs]


def _refuse_rival_files(labelled: list[tuple[str, Path, Record]]) -> None:
    """Two versions of a set's labels would give each object twice."""
    boxes: dict[str, dict[Path, set[object]]] = defaultdict(lambda: defaultdict(set))
    for image, file, record in labelled:
        boxes[path_order(image)][file].update((a.box, a.label) for a in record.annotations or ())
    for image, by_file in boxes.items():
        first, *others = by_file
        if rival := next((file for file in others if by_file[file] != by_file[first]), None):
            raise CascadeError(
                f"{first} and {rival} give different boxes for {image}. "
                "Pass the one to use, instead of the folder."
            )
