"""The label file: COCO, with what is not finished kept where other programs do not look."""

import itertools
import json
import math
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

from cascade.data.formats.paths import Wanted, locate
from cascade.data.notices import Notices
from cascade.errors import CascadeError
from cascade.labelling.record import Record, Records, Region, Status
from cascade.progress import ignore

GENERATOR = "cascade label"
START = f'{{"info": {{"generator": "{GENERATOR}"'.encode()
Json = dict[str, Any]


class Project(NamedTuple):
    classes: list[str]
    records: Records
    sources: list[str]  # the absolute paths of the folders, videos and files that were opened
    moved: Sequence[str] = ()  # the pictures that were found elsewhere than the file says


def absolute(path: str | Path) -> str:
    """Links are not followed, so that the file keeps naming pictures as the user does."""
    return os.path.abspath(path)  # noqa: PTH100


def frames_folder(path: Path) -> Path:
    """COCO knows only image files, so the video frames that it names are kept beside it."""
    return path.with_name(f"{path.stem}_frames")


def file_name(picture: str, folder: str) -> str:
    """The path as a label file in that folder writes it."""
    if picture.startswith(folder + os.sep):  # relpath is slow
        return picture[len(folder) + 1 :].replace(os.sep, "/")
    try:
        return os.path.relpath(picture, folder).replace(os.sep, "/")
    except ValueError:  # another drive
        return picture


def find_moved(file: Path, folder: str, pictures: Collection[str]) -> list[str]:
    """Where training now finds the pictures of a label file that was read in `folder`.

    A picture that is not found keeps its path.
    """
    wanted = [Wanted(str(file), file_name(path, folder), (file.parent,)) for path in pictures]
    try:
        found = locate(wanted, file, file.parent, Notices(ignore))
    except CascadeError:
        return list(pictures)
    return [absolute(new or old) for old, new in zip(pictures, found, strict=True)]


def _relocated(file: Path, records: Records) -> Records:
    if all(Path(picture).exists() for picture in records):
        return records
    found, moved = find_moved(file, absolute(file.parent), records), dict[str, Record]()
    for (old, record), new in zip(records.items(), found, strict=True):
        moved[old if new in records or new in moved else new] = record
    return moved


def _annotation(region: Region) -> Json:
    x, y, width, height = region.box
    annotation: Json = {
        "category_id": region.label + 1,
        "bbox": [x, y, width, height],
        "area": width * height,
        "iscrowd": int(region.ignored),
    }
    if region.ignored:
        annotation["ignore"] = 1
    if region.score is not None:
        annotation["score"] = region.score
    return annotation


class Encoder:
    """Remembers each picture's text, so that a save encodes only the pictures that changed.

    Only the pictures whose status is `listed` go among the ordinary `images`.
    """

    def __init__(self, folder: str, listed: Status = "done") -> None:
        self._folder, self._listed = folder, listed
        self._texts: dict[str, tuple[Record, int, bytes, bytes]] = {}  # with the id, image, boxes
        self._box_ids = itertools.count(1)

    def _encode(self, picture: str, record: Record) -> tuple[Record, int, bytes, bytes]:
        number = self._texts[picture][1] if picture in self._texts else len(self._texts) + 1
        image = {"id": number, "file_name": file_name(picture, self._folder)}
        image |= {"width": record.size[0], "height": record.size[1], "status": record.status}
        image |= {"confirmed": True} if record.confirmed else {}
        boxes = [
            {"id": next(self._box_ids), "image_id": number, **_annotation(region)}
            for region in record.regions
        ]
        return record, number, json.dumps(image).encode(), json.dumps(boxes)[1:-1].encode()

    def _tables(self, pictures: Iterable[str]) -> list[bytes]:
        texts = [self._texts[picture] for picture in pictures]
        images = b", ".join([image for _, _, image, _ in texts])
        boxes = b", ".join([boxes for _, _, _, boxes in texts if boxes])
        return [b'"images": [', images, b'], "annotations": [', boxes, b"]"]

    def __call__(self, project: Project) -> bytes:
        records = project.records.items()
        for picture, record in records:
            if picture not in self._texts or self._texts[picture][0] is not record:
                self._texts[picture] = self._encode(picture, record)
        sources = [file_name(source, self._folder) for source in project.sources]
        head: Json = {"info": {"generator": GENERATOR, "sources": sources}, "licenses": []}
        head["categories"] = [{"id": i, "name": name} for i, name in enumerate(project.classes, 1)]
        ordinary = self._tables(p for p, record in records if record.status == self._listed)
        unfinished = self._tables(p for p, record in records if record.status != self._listed)
        start = json.dumps(head)[:-1].encode()
        return b"".join([start, b", ", *ordinary, b', "unfinished": {', *unfinished, b"}}\n"])


def region_from(box: Any, label: int, ignored: Any, score: Any) -> Region:
    """Raises TypeError, ValueError or OverflowError on what is no box."""
    x, y, width, height = (round(value) for value in box)
    if min(width, height) < 1 or (score is not None and not math.isfinite(score)):
        raise ValueError(f"the box {box} is empty, or its score is no number")
    return Region((x, y, width, height), int(label), bool(ignored), score and float(score))


def _records(part: Json, folder: Path, labels: dict[int, int]) -> Iterator[tuple[str, Record]]:
    regions: dict[int, list[Region]] = {image["id"]: [] for image in part["images"]}
    for box in part["annotations"]:
        region = region_from(
            box["bbox"], labels[box["category_id"]], box.get("iscrowd"), box.get("score")
        )
        regions[box["image_id"]].append(region)
    for image in part["images"]:
        status, size = image.get("status", "done"), (int(image["width"]), int(image["height"]))
        if status not in get_args(Status):
            raise ValueError(f"there is no status {status!r}")
        record = Record(status, tuple(regions[image["id"]]), size, bool(image.get("confirmed")))
        yield absolute(folder / image["file_name"]), record


def read_own(path: Path) -> Project | None:
    """What an `Encoder` wrote, or None for any other file."""
    text = path.read_bytes()
    try:
        content = json.loads(text)
        if content["info"]["generator"] != GENERATOR:
            return None
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        if text.startswith(START):
            raise CascadeError(
                f"{path} is a label file that is cut off or damaged: {error}. Restore a copy."
            ) from None
        return None
    try:
        classes = [str(category["name"]) for category in content["categories"]]
        labels = {category["id"]: i for i, category in enumerate(content["categories"])}
        parts = [content, content["unfinished"]] if "unfinished" in content else [content]
        records = dict(pair for part in parts for pair in _records(part, path.parent, labels))
        sources = [absolute(path.parent / name) for name in content["info"].get("sources", ())]
        found = _relocated(path, records)
        return Project(classes, found, sources, [p for p in found if p not in records])
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise CascadeError(
            f"{path} has been changed into something that cannot be read: {cause}. "
            "Undo that change, or restore a copy."
        ) from None
