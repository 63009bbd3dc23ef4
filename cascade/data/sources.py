"""Tells what kind of input a path or an array is, and hands it to its reader."""

import os
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade.data.arrays import LabelledScene, from_array, from_scene, is_scene
from cascade.data.classes import ALL, ClassChoice, ClassNames
from cascade.data.formats.folders import read_folder
from cascade.data.formats.lists import listed_images
from cascade.data.formats.projects import BACKGROUNDS, OBJECTS
from cascade.data.formats.splits import Splits, split_of_folder
from cascade.data.formats.table import INFO, format_of_named, read_labels
from cascade.data.formats.text import head_of
from cascade.data.formats.vec import read_vec
from cascade.data.formats.yolo import looks_like_rows
from cascade.data.formats.yolo_description import SUFFIXES as DESCRIPTION_SUFFIXES
from cascade.data.formats.yolo_sets import (
    find_label_files,
    read_description,
    read_yolo,
    warn_unlabelled,
)
from cascade.data.listed import LabelledSet, ListedImage, image_file
from cascade.data.notices import Notices
from cascade.data.scene import Scene
from cascade.data.survey import survey
from cascade.data.video import read_videos
from cascade.errors import CascadeError
from cascade.files import PathLike, wrong_kind
from cascade.media.images import IMAGE_TYPES, is_image_name, path_order, to_grey
from cascade.media.video import is_video, is_video_name
from cascade.progress import Note, Progress, warn_only
from cascade.threads import thread_count
from cascade.units import Size, count

Part = str | NDArray[Any] | LabelledScene
Source = PathLike | Part | Iterable[PathLike | Part]
SPLITS_BY_ROLE = {
    "pos": ("train",),
    "neg": ("train",),
    "truth": ("val", "test", "train"),
    "all": (),
}


def split_source(source: object, role: str) -> list[Any]:
    """The paths and the single images that a caller passed."""
    if isinstance(source, str | os.PathLike):
        return [os.fspath(source)]
    if is_scene(source):
        return [source]
    if isinstance(source, np.ndarray) and source.dtype.kind not in "OU":
        is_stack = source.ndim == 4 or (source.ndim == 3 and source.shape[2] not in (1, 3, 4))
        return list(source) if is_stack else [source]
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise CascadeError(
            f"{role} must be a path, a uint8 array or a list of those, not {type(source).__name__}."
        )
    parts = [os.fspath(part) if isinstance(part, os.PathLike) else part for part in source]
    if all(isinstance(part, str) for part in parts):  # such as glob's, in the file system's order
        return sorted(parts, key=path_order)
    return parts


def source_name(parts: list[Any], role: str) -> str:
    paths = [part for part in parts if isinstance(part, str)]
    return ", ".join(paths) if 0 < len(paths) == len(parts) <= 3 else role


def _merged(entries: list[ListedImage]) -> list[ListedImage]:
    """Sorted by path, with one entry for an image however often it is named."""
    by_path: dict[str, ListedImage] = {}
    for entry in entries:
        key = path_order(entry.name)
        earlier = by_path.get(key)
        if earlier is not None and earlier.annotations is not None:
            entry = earlier._replace(annotations=earlier.annotations + (entry.annotations or ()))
        by_path[key] = entry
    return [by_path[key] for key in sorted(by_path)]


def _nothing_in(folder: Path, files: list[str]) -> CascadeError:
    if error := next(filter(None, map(wrong_kind, files[:20])), None):
        return CascadeError(f"{folder} holds no images. {error}")
    kinds = Counter(Path(file).suffix.lower() or "no ending" for file in files).most_common(4)
    held = ", ".join(f"{kind} ({n:,})" for kind, n in kinds)
    return CascadeError(
        f"{folder} {f'holds no images, only these files: {held}' if files else 'is empty'}. "
        f"Give a folder of images; the types read are {IMAGE_TYPES}."
    )


class SourceReader:
    """Lists what one argument holds, without opening the images.

    `role` is a key of SPLITS_BY_ROLE, and `size` is that of the samples in .vec files.
    `splits` says which splits of a set to read, in the place of those that suit the role.
    """

    def __init__(
        self,
        role: str,
        notices: Notices,
        class_name: ClassNames = None,
        size: Size | None = None,
        splits: Splits | None = None,
    ) -> None:
        self.role, self.notices, self.size = role, notices, size
        self.classes = ClassChoice(class_name)
        self.class_names: list[str] = []  # in the order that the sets declare, the unused too
        self.passed_over: Path | None = None  # a label file that is not read as a folder's labels
        self._backgrounds: list[ListedImage] = []
        self._splits = splits or Splits(SPLITS_BY_ROLE[role])

    def entries(self, parts: list[Any]) -> list[ListedImage]:
        if not parts:
            raise CascadeError(f"{self.role} is an empty list. Give paths or images.")
        entries, scenes = [], []
        for index, part in enumerate(parts):
            name = f"{self.role}[{index}]"
            if isinstance(part, str):
                entries += self._from_path(part)
            elif isinstance(part, tuple | list):
                scenes.append(from_scene(part, name))
            else:
                entries.append(from_array(part, name))
        if any(a.label for scene in scenes for a in scene.annotations or ()):
            scenes = self._chosen(LabelledSet(self.role, "arrays", scenes))
        entries += scenes
        self.notices.fold()
        if self.role != "neg":
            self._check_classes(entries, source_name(parts, self.role))
        return entries

    def with_own_backgrounds(self, given: list[ListedImage]) -> list[ListedImage]:
        """`given`, and those that lay beside the objects, as `n` does beside `p`."""
        known = {path_order(image.name) for image in given}
        return given + [each for each in self._backgrounds if path_order(each.name) not in known]

    def _check_classes(self, entries: list[ListedImage], name: str) -> None:
        wanted, unknown = self.classes.wanted, self.classes.unknown()
        for error in unknown:
            if self.role == "pos" or len(unknown) == len(wanted):
                raise error
            self.notices.alert(str(error))
        labels = (a.label for entry in entries for a in entry.annotations or ())
        if wanted and wanted != [ALL] and not any(labels):
            listed = " or ".join(map(repr, wanted))
            self.notices.alert(f"{name} has no box of class {listed}.")

    def _from_path(self, name: str) -> list[ListedImage]:
        if not name or not os.path.exists(name):  # noqa: PTH110 (this one never raises)
            raise CascadeError(
                f"{name or repr(name)} does not exist. Give a folder of images ({IMAGE_TYPES}), "
                "or a file that lists or labels them."
            )
        if os.path.isdir(name):  # noqa: PTH112 (a caller may pass thousands of images)
            return self._from_folder(Path(name))
        if is_image_name(name):
            return [image_file(name)]
        path = Path(name)
        if path.suffix.lower() in DESCRIPTION_SUFFIXES:
            return self._from_set(read_description(path, self._splits, self.notices))
        if path.suffix.lower() == ".vec":
            return self._from_vecs([name])
        if is_video(name):
            return self._from_video(name)
        if error := wrong_kind(path):
            raise error
        kind = format_of_named(path)
        if kind is INFO:
            return self._from_list(path)
        return self._from_set(read_labels(kind, [path], path, self._splits, self.notices))

    def _chosen(self, labelled: LabelledSet) -> list[ListedImage]:
        """With the boxes of the classes asked for. For backgrounds, those are the ones to avoid."""
        self.class_names += labelled.names.values()
        return self.classes.apply(labelled, None if self.role == "neg" else self.notices.progress)

    def _from_set(self, labelled: LabelledSet) -> list[ListedImage]:
        if labelled.split == "train" and self._splits.wanted[1:]:
            self.notices.alert(
                f"{labelled.source} has no validation or test split, so its training split is "
                "read. A model that was trained on it will look better than it is."
            )
        return _merged(self._chosen(labelled))

    def _from_list(self, path: Path) -> list[ListedImage]:
        images = _merged(listed_images(path, self.notices))
        if images[0].annotations is not None:
            return images
        files = find_label_files(image.name for image in images)
        if not any(looks_like_rows(head_of(file)) for file in list(files.values())[:20]):
            return images
        labelled = self._from_set(read_yolo(path, files, self.notices))
        if self.role == "neg":
            return _merged(labelled + images)
        warn_unlabelled([image.name for image in images if image.name not in files], self.notices)
        return labelled

    def _from_folder(self, path: Path) -> list[ListedImage]:
        folder = read_folder(path, self._splits, self.notices, self.passed_over)
        self._note(folder.other_splits, "Leaving out {} outside the chosen split, such as {}")
        images = self._from_set(folder.labelled) if folder.labelled else []
        objects, backgrounds, unsorted = (folder.unlabelled[k] for k in (OBJECTS, BACKGROUNDS, ""))
        if self.role == "neg":
            self._note(objects, "Leaving out {}, by the name of {.parent}")
            labelled = {image.name.rpartition(", frame ")[0] for image in images}
            images = _merged([*images, *map(image_file, backgrounds + unsorted)])
            if videos := [f for f in folder.others if is_video_name(f) and f not in labelled]:
                return images + read_videos(videos, self.notices)
        elif self.role == "all":
            images += map(image_file, objects + backgrounds + unsorted)
        else:
            if folder.labelled:
                warn_unlabelled(objects + unsorted, self.notices)
            elif objects and unsorted:
                said = f"skipped {count(len(unsorted), 'image')} outside the folders of objects and"
                said += f" backgrounds, such as {unsorted[0]}. Pass each folder that you mean."
                self.notices.alert(said)
            images += [] if folder.labelled else map(image_file, objects or unsorted)
            self._note(backgrounds, "Taking as backgrounds {}, by the name of {.parent}")
            if self.role == "pos":
                self._backgrounds += map(image_file, backgrounds)
            else:
                images += (image_file(file, ()) for file in backgrounds)
        if not images and self.role != "neg":
            images = self._from_vecs([f for f in folder.others if f.lower().endswith(".vec")])
        if not images:
            raise _nothing_in(path, folder.others)
        return images

    def _note(self, images: list[str], text: str) -> None:
        """`text` has places for the number of the images, and for the first of them."""
        if images:
            self.notices.progress(Note(text.format(count(len(images), "image"), Path(images[0]))))

    def _from_video(self, path: str) -> list[ListedImage]:
        if self.role != "neg":
            raise CascadeError(
                f"{path} is a video, which can only give backgrounds. "
                f"Label some of its frames first: cascade label {path}"
            )
        return read_videos([path], self.notices)

    def _from_vecs(self, paths: list[str]) -> list[ListedImage]:
        progress = self.notices.folding("doubtful .vec files")
        return [
            ListedImage(f"{path}, sample {number}", partial(to_grey, sample), from_vec=True)
            for path in paths
            for number, sample in enumerate(read_vec(path, self.size, progress, exact=False), 1)
        ]


def _split_of(entry: ListedImage) -> str:
    """As its set says, or else as the folders around it do."""
    return entry.split or split_of_folder("/".join(Path(entry.name).parts[-4:]))


def read_pictures(
    source: Source,
    *,
    class_name: ClassNames = None,
    size: Size | None = None,
    split: str | None = None,
    progress: Progress = warn_only,
    threads: int | None = None,
) -> list[Scene]:
    """The readable pictures of anything that --pos or --truth takes, with their boxes.

    `split` may be "all". By default it is the one that suits an evaluation.
    """
    notices = Notices(progress)
    parts = split_source(source, "truth")
    splits = Splits(() if split == ALL else (split,)) if split else None
    entries = SourceReader("truth", notices, class_name, size, splits).entries(parts)
    if (
        split
        and split != ALL
        and not (entries := [each for each in entries if _split_of(each) == split])
    ):
        raise CascadeError(
            f"{source_name(parts, 'the list given')} has no {split} split. "
            "Name another with --split, or leave that out."
        )
    seen = survey(entries, "Reading images", 0, thread_count(threads), notices)
    if not seen:
        raise nothing_readable(source_name(parts, "the list given"), len(entries))
    return seen


def nothing_readable(name: str, n_images: int) -> CascadeError:
    return CascadeError(
        f"{name} has no image that can be used ({n_images:,} tried). "
        f"See the warnings above; the types read are {IMAGE_TYPES}."
    )
