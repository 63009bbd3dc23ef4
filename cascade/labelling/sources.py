"""Gathers the pictures, and the labels that they come with, from what the user named."""

import os
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

from cascade.data.notices import Notices
from cascade.data.sources import SourceReader
from cascade.data.survey import survey
from cascade.errors import CascadeError
from cascade.labelling.coco import Project, absolute, file_name, find_moved, frames_folder, read_own
from cascade.labelling.labels import DEFAULT_CLASS, Labels
from cascade.labelling.pictures import Pictures
from cascade.labelling.record import Record, Records, Region
from cascade.media.images import IMAGE_TYPES, find_files, is_image_name
from cascade.media.video import is_video, is_video_name
from cascade.progress import Note, Progress, Warn
from cascade.threads import thread_count
from cascade.units import count


def gather(sources: Iterable[str], labels: Labels, progress: Progress) -> Pictures:
    """Labels that the sources bring are copied into `labels`, for pictures that have none yet."""
    gatherer, names = _Gatherer(labels, progress), list(sources)
    for name in names:
        gatherer.add(name)
    if not gatherer.pictures.names:
        raise CascadeError(
            f"{', '.join(names)} holds no picture to label. Give videos, or a folder of "
            f"images ({IMAGE_TYPES})."
        )
    if labels.moved:
        moved = f"{count(len(labels.moved), 'labelled picture')} in another place"
        progress(Note(f"Found {moved} than {labels.path} says, such as {labels.moved[0]}."))
    known = [*labels.sources, *map(absolute, names)]
    labels.sources = [name for name in dict.fromkeys(known) if name != absolute(labels.path)]
    if gatherer.brought:
        labels.update(gatherer.brought)
        progress(Note(f"Copied the labels of {count(len(gatherer.brought), 'picture')}."))
    return gatherer.pictures


class _Gatherer:
    def __init__(self, labels: Labels, progress: Progress) -> None:
        self.pictures = Pictures(partial(find_moved, labels.path, labels.folder))
        self.brought: Records = {}
        self._labels, self._progress, self._notices = labels, progress, Notices(progress)
        self._real_folder = cache(os.path.realpath)
        self._paths = {self._real(path): path for path in labels.records}
        self._opened: set[str] = set()  # two label files may name each other as sources

    def _real(self, name: str) -> tuple[str, str]:
        folder, file = os.path.split(name)
        return self._real_folder(folder), file

    def _add_image(self, name: str) -> str:
        """Returns the picture's path, which is the same through every link to its folder."""
        path = self._paths.setdefault(self._real(name), absolute(name))
        self.pictures.add_image(name, path)
        return path

    def add(self, name: str) -> None:
        path = Path(name)
        if name and os.path.realpath(name) in self._opened:
            return
        self._opened.add(os.path.realpath(name))
        if name and path.is_dir():
            self._add_folder(name)
        elif path.suffix.lower() == ".json" and path.is_file() and (own := read_own(path)):
            self._add_project(path, own)
        elif is_video(name):
            self.pictures.add_video(name, frames_folder(self._labels.path))
        else:
            self._add_listed(name)

    def _add_if_possible(self, name: str) -> None:
        try:
            self.add(name)
        except CascadeError as error:
            self._progress(Warn(f"skipped {name}: {error}"))

    def _add_folder(self, folder: str) -> None:
        files = find_files(folder)
        images = [self._add_image(file) for file in files if is_image_name(file)]
        for file in filter(is_video_name, files):
            self._add_if_possible(file)
        if any(map(self._is_wanted, images)):
            try:
                self._add_listed(folder)
            except CascadeError as error:
                self._progress(Warn(f"starting without the labels in {folder}: {error}"))

    def _is_wanted(self, path: str) -> bool:
        return self._labels[path].status in ("new", "unchecked")

    def _add_project(self, file: Path, project: Project) -> None:
        labels, records = self._labels, project.records
        sources = [source for source in project.sources if Path(source).exists()]
        is_output = labels.path.exists() and file.samefile(labels.path)
        if is_output and (not sources or sources != project.sources):
            # A folder was renamed, or the file is from before sources were recorded.
            sources += dict.fromkeys(str(Path(p).parent) for p in records if Path(p).exists())
        for source in sources if is_output else ():
            self._add_if_possible(str(file.parent / file_name(source, labels.folder)))
        brought = {}
        for name, record in records.items():
            if record.status == "skipped" and not Path(name).exists():
                continue  # a video's frame that never became a file
            path = self._add_image(name)
            # Classes may have been merged since the same boxes were first copied.
            is_copied = [r.box for r in labels[path].regions] == [r.box for r in record.regions]
            if self._is_wanted(path) and not (is_copied and labels[path].status == record.status):
                brought[path] = record
        if brought:
            # That is what a model without classes, or the page, calls a class that has no name.
            names = [""] if project.classes == [DEFAULT_CLASS] else project.classes
            indices = list(map(labels.class_index, names))
            self.brought |= {path: each.relabelled(indices) for path, each in brought.items()}

    def _add_listed(self, source: str) -> None:
        """The scenes that `cascade check` reads, of every split and class."""
        reader = SourceReader("all", self._notices, "all")
        reader.passed_over = self._labels.path
        listed = [image for image in reader.entries([source]) if image.is_file]
        paths = {image.name: self._add_image(image.name) for image in listed}
        wanted = [i for i in listed if i.annotations is not None and self._is_wanted(paths[i.name])]
        scenes = survey(wanted, "Reading labelled images", 0, thread_count(), self._notices)
        for name in reader.class_names if scenes else ():
            self._labels.class_index(name)
        for scene in scenes:
            indices = map(self._labels.class_index, scene.labels)
            regions = list(map(Region, scene.boxes or (), indices))
            regions += [Region(box, ignored=True) for box in scene.ignored]
            self.brought[paths[scene.name]] = Record("done", tuple(regions), scene.size)
