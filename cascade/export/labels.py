"""Writes labelled scenes as COCO or YOLO, so that other tools can use them."""

import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from cascade.data.classes import ALL
from cascade.data.scene import Scene
from cascade.data.sources import read_pictures
from cascade.errors import CascadeError
from cascade.files import COCO_LABELS, GENERATED, check_output, write_atomically
from cascade.media.images import encoded
from cascade.progress import Note, Progress, Step, Warn
from cascade.units import count

UNNAMED_CLASS = "object"
COPIED_TYPES = (".jpg", ".jpeg", ".png", ".bmp", ".webp")  # which other tools read as we do


def _class_names(scene: Scene) -> list[str]:
    return [label or UNNAMED_CLASS for label in scene.labels or [""] * len(scene.objects)]


def _refuse_to_mix(folder: Path) -> None:
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise CascadeError(f"{folder} exists and is not empty. Write the labels to a new folder.")


def _copy_picture(scene: Scene, folder: Path, number: int, n_scenes: int) -> Path:
    """The number keeps names apart, and keeps the order that a model depends on."""
    source = Path(scene.name)
    stem = f"{number:0{len(str(n_scenes))}}" + (f"_{source.stem[:50]}" if source.is_file() else "")
    if source.is_file() and source.suffix.lower() in COPIED_TYPES:
        write_atomically(copy := folder / f"{stem}{source.suffix}", source.read_bytes())
    else:
        write_atomically(copy := folder / f"{stem}.png", encoded(copy, scene.colour()))
    return copy


def _path_from(folder: Path, picture: Path) -> str:
    place = picture.parent.resolve()
    with contextlib.suppress(ValueError):  # it is on another drive
        place = Path(os.path.relpath(place, folder.resolve()))
    return (place / picture.name).as_posix()


def _write_coco(path: Path, scenes: list[Scene], classes: list[str], progress: Progress) -> None:
    """Pictures stay where they are. Those that are no files, such as frames, go to NAME_images."""
    folder = path.with_name(f"{path.stem}_images")
    if not all(Path(scene.name).is_file() for scene in scenes):
        _refuse_to_mix(folder)
    images, boxes = [], list[dict[str, object]]()
    for number, scene in enumerate(scenes, 1):
        progress(Step("Writing labels", number, len(scenes)))
        is_file = Path(scene.name).is_file()
        picture = scene.name if is_file else _copy_picture(scene, folder, number, len(scenes))
        image = {"id": number, "file_name": _path_from(path.parent, Path(picture))}
        image |= {"width": scene.size[0], "height": scene.size[1]}
        images.append(image | ({"split": scene.split} if scene.split else {}))
        ids = [classes.index(name) + 1 for name in _class_names(scene)]
        regions = [*zip(scene.objects, ids, strict=True), *((box, 0) for box in scene.ignored)]
        for box, category in regions:
            fields = {"id": len(boxes) + 1, "image_id": number, "category_id": category or 1}
            flags = {"iscrowd": 0} if category else {"iscrowd": 1, "ignore": 1}
            boxes.append({**fields, "bbox": box, "area": box[2] * box[3], **flags})
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    content = {"info": {"generator": "cascade samples"}, "licenses": [], "categories": categories}
    text = json.dumps(content | {"images": images, "annotations": boxes})
    write_atomically(path, f"{text}\n".encode(), COCO_LABELS)


def _write_yolo(path: Path, scenes: list[Scene], classes: list[str], progress: Progress) -> None:
    """A YOLO set finds its labels by its pictures' paths, so the pictures are copied."""
    import yaml

    for number, scene in enumerate(scenes, 1):
        progress(Step("Writing labels", number, len(scenes)))
        split, (width, height), rows = scene.split or "train", scene.size, []
        copy = _copy_picture(scene, path.parent / "images" / split, number, len(scenes))
        for (x, y, w, h), name in zip(scene.objects, _class_names(scene), strict=True):
            shares = (x + w / 2) / width, (y + h / 2) / height, w / width, h / height
            rows.append(f"{classes.index(name)} {' '.join(f'{s:.7f}' for s in shares)}\n")
        write_atomically(
            path.parent / "labels" / split / f"{copy.stem}.txt", "".join(rows).encode()
        )
    splits = {s: f"images/{s}" for s in sorted({scene.split or "train" for scene in scenes})}
    text = yaml.safe_dump({**splits, "names": dict(enumerate(classes))}, allow_unicode=True)
    write_atomically(path, f"# Written by `cascade samples`.\n{text}".encode(), GENERATED)
    if n_ignored := sum(len(scene.ignored) for scene in scenes):
        lost = f"YOLO has no ignored regions, so {n_ignored:,} became background"
        progress(Warn(f"{lost}. A COCO file keeps them."))
    if "val" not in splits:
        progress(Note(f"{path} has no `val` split. Add one before you train with Ultralytics."))


def export_labels(
    source: Sequence[str],
    path: Path,
    classes: Sequence[str],
    threads: int | None,
    progress: Progress,
) -> str:
    """Writes every split, and every class unless some are named. Returns what was written."""
    is_coco = path.suffix.lower() == ".json"
    for name in () if is_coco else ("images", "labels"):
        _refuse_to_mix(path.parent / name)
    check_output(path, COCO_LABELS if is_coco else GENERATED, source)
    read = read_pictures(
        source, class_name=classes or ALL, split=ALL, progress=progress, threads=threads
    )
    scenes = [scene for scene in read if scene.split in ("", "train", "val", "test")]
    if n_unlisted := len(read) - len(scenes):
        progress(Warn(f"left out {count(n_unlisted, 'image')} in none of the set's splits."))
    names = sorted({name for scene in scenes for name in _class_names(scene)}) or [UNNAMED_CLASS]
    (_write_coco if is_coco else _write_yolo)(path, scenes, names, progress)
    n_boxes = sum(len(scene.objects) for scene in scenes)
    return f"{count(n_boxes, 'box')} in {count(len(scenes), 'image')}"
