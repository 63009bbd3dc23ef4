"""What `cascade detect` writes: pictures and videos with boxes, crops, and labels."""

import math
import os
import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from cascade.detection.detections import Detections
from cascade.errors import CascadeError
from cascade.files import PICTURE, check_replaceable, check_writable, with_suffix_added
from cascade.media.captions import BGR
from cascade.media.draw import draw_boxes
from cascade.media.frames import Frame, Input
from cascade.media.images import Colour, to_colour, write_image
from cascade.media.video import VideoWriter
from cascade.progress import Note, Progress
from cascade.units import count

from .models import Models, Result

COLOUR_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


class Names:
    """Hands out paths that are neither an input nor an earlier output."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        self._inputs = {self._key(path): path for path in inputs}
        self._taken = set(self._inputs)
        self._copies: dict[str, int] = {}

    @staticmethod
    def _key(path: Path) -> str:
        return os.path.realpath(path).casefold()  # many file systems ignore case

    def input_at(self, path: Path) -> Path | None:
        return self._inputs.get(self._key(path))

    def claim(self, wanted: Path) -> Path:
        path, key = wanted, self._key(wanted)
        while self._key(path) in self._taken:
            self._copies[key] = self._copies.get(key, 1) + 1
            path = with_suffix_added(wanted.with_suffix(""), f"-{self._copies[key]}{wanted.suffix}")
        self._taken.add(self._key(path))
        return path


class Drawings:
    def __init__(self, folder: Path, inputs: list[Input], names: Names) -> None:
        self._paths: dict[Input, Path] = {}
        for each in inputs:
            wanted = folder / _drawing_name(each)
            if (overwritten := names.input_at(wanted)) is not None:
                raise CascadeError(
                    f"--draw {folder} would replace the input {overwritten}. Give another folder."
                )
            self._paths[each] = names.claim(wanted)
            check_replaceable(self._paths[each], PICTURE)
        _check_folder(folder, "--draw")
        self._videos: dict[Input, VideoWriter] = {}
        self._colours: dict[str, BGR] = {}

    def add(self, frame: Frame, found: Detections) -> None:
        """Draws on the frame itself."""
        path, colour = self._paths[frame.input], _colour(frame)
        draw_boxes(colour, found, self._colours)
        if frame.number is None:
            write_image(path, colour)
            return
        if frame.input not in self._videos:
            self._finish([each for each in self._videos if not each.is_live])
            size = colour.shape[1], colour.shape[0]
            self._videos[frame.input] = VideoWriter(path, frame.fps, size)
        self._videos[frame.input].add(colour, frame.seconds)

    def close(self) -> None:
        self._finish(list(self._videos))

    def _finish(self, inputs: list[Input]) -> None:
        with ExitStack() as stack:  # one that fails does not stop the others
            for each in inputs:
                stack.callback(self._videos.pop(each).finish)


class Crops:
    """A model's margin goes back on, so that a crop is all that the cascade saw."""

    def __init__(self, folder: Path, models: Models, names: Names) -> None:
        _check_folder(folder, "--crop")
        self._folder, self._names = folder, names
        self._margins, self._by_label = models.margin_shares(), models.labels_vary

    def add(self, result: Result) -> None:
        frame = result.frame
        stem = frame.input.short_name.stem[:50]  # leaves room for the box in the longest name
        if frame.number is not None:
            stem += f"_frame{frame.number:06}"
        for found, (share_x, share_y) in zip(result.by_model, self._margins, strict=True):
            labels = (self._by_label and found.labels) or [""] * len(found)
            for (x, y, w, h), label in zip(found.boxes.tolist(), labels, strict=True):
                dx, dy = math.ceil(w * share_x), math.ceil(h * share_y)
                crop = _colour(frame)[max(0, y - dy) : y + h + dy, max(0, x - dx) : x + w + dx]
                folder = self._folder / re.sub(r"[^\w -]", "_", label)[:50]
                write_image(self._names.claim(folder / f"{stem}_{x}_{y}_{w}_{h}.png"), crop)


class Labels:
    def __init__(self, path: Path, progress: Progress) -> None:
        from cascade.labelling.unchecked import UncheckedLabels  # most runs have no use for it

        self._labels, self._progress = UncheckedLabels(path), progress
        self._is_empty = True

    def add(self, frame: Frame, found: Detections) -> None:
        self._is_empty = False
        if frame.number is None:
            height, width = frame.image.grey.shape
            self._labels.add_image(frame.input.name, (width, height), found)
        else:
            self._labels.add_frame(frame.input.short_name, frame.number, _colour(frame), found)

    def close(self) -> None:
        if self._is_empty:  # a run that failed leaves an earlier file as it was
            return
        saved, path = count(self._labels.write(), "picture"), self._labels.path
        self._progress(Note(f"Saved {saved} to {path} as unchecked. Review: cascade label {path}"))


def _colour(frame: Frame) -> Colour:
    return to_colour(frame.image.grey) if frame.image.colour is None else frame.image.colour


def _check_folder(folder: Path, flag: str) -> None:
    if folder.is_file():
        raise CascadeError(f"{flag} takes a folder, and {folder} is a file. Give a folder.")
    check_writable(folder / "picture.png")


def _drawing_name(source: Input) -> Path:
    name = source.short_name
    if source.kind == "image" and name.suffix.lower() in COLOUR_SUFFIXES:
        return name
    return with_suffix_added(name.with_suffix(""), ".png" if source.kind == "image" else ".mp4")
