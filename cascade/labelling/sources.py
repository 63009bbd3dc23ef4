"""Gathers the pictures, and the labels that they come with, from what the user named."""

from collections.abc import Iterable
from pathlib import Path

from cascade.data.listed import ListedImage
from cascade.data.notices import Notices
from cascade.data.sources import SourceReader
from cascade.data.survey import survey
from cascade.errors import CascadeError
from cascade.labelling.coco import absolute, frames_folder, read_own
from cascade.labelling.labels import Labels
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
    if gatherer.brought:
        labels.update(gatherer.brought)
        progress(Note(f"Copied the boxes of {count(len(gatherer.brought), 'picture')}."))
    return gatherer.pictures


class _Gatherer:
    def __init__(self, labels: Labels, progress: Progress) -> None:
        self.pictures = Pictures()
        self.brought: Records = {}
        self._labels, self._progress, self._notices = labels, progress, Notices(progress)

    def add(self, name: str) -> None:
        path = Path(name)
        if name and path.is_dir():
            self._add_folder(name)
        elif path.suffix.lower() == ".json" and path.is_file() and (own := read_own(path)):
            self._add_own(*own)
        elif is_video(name):
            self.pictures.add_video(name, frames_folder(self._labels.path))
        else:
            self._add_listed(self._listed(name))

    def _listed(self, name: str) -> list[ListedImage]:
        listed = SourceReader("all", self._notices, "all").entries([name])
        return [image for image in listed if not image.from_vec]

    def _add_folder(self, folder: str) -> None:
        files = find_files(folder)
        others = [file for file in files if not is_image_name(file)]
        for file in filter(is_image_name, files):
            self.pictures.add_image(file)
        for file in filter(is_video_name, others):
            try:
                self.add(file)
            except CascadeError as error:
                self._progress(Warn(f"skipped a video: {error}"))
        # Once our own file lies in the folder, the labels beside it have been copied.
        has_own = absolute(self._labels.path) in map(absolute, others)
        if len(others) < len(files) and not all(map(is_video_name, others)) and not has_own:
            try:
                self._add_listed(self._listed(folder))
            except CascadeError as error:
                self._progress(Warn(f"starting without the labels in {folder}: {error}"))

    def _is_wanted(self, path: str) -> bool:
        return self._labels[path].status in ("new", "unchecked")

    def _add_own(self, classes: list[str], records: Records) -> None:
        indices = [self._labels.class_index(name) for name in classes]
        for path, record in records.items():
            self.pictures.add_image(path)
            regions = tuple(r._replace(label=indices[r.label]) for r in record.regions)
            copy = record._replace(regions=regions)
            if self._is_wanted(path) and copy != self._labels[path]:
                self.brought[path] = copy

    def _add_listed(self, listed: list[ListedImage]) -> None:
        for image in listed:
            self.pictures.add_image(image.name)
        # Most formats write an empty picture just as one that nobody has reached: both are offered.
        boxed = [i for i in listed if i.annotations and self._is_wanted(absolute(i.name))]
        for picture in survey(boxed, "Reading labelled images", 0, thread_count(), self._notices):
            regions = [
                Region(box, self._labels.class_index(label))
                for box, label in zip(picture.boxes or (), picture.labels, strict=True)
            ]
            regions += [Region(box, ignored=True) for box in picture.ignored]
            if regions:
                self.brought[absolute(picture.name)] = Record("done", tuple(regions), picture.size)
