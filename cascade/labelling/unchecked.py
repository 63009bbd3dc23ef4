"""Detections as a label file for `cascade label` to review."""

import zlib
from pathlib import Path

from cascade.detection.detections import Detections
from cascade.files import Kind, PathLike, check_output, write_atomically
from cascade.labelling.coco import Encoder, Project, absolute, frames_folder, read_own
from cascade.labelling.labels import DEFAULT_CLASS
from cascade.labelling.likeness import Thumbnail, novelty, thumbnail
from cascade.labelling.pictures import frame_name
from cascade.labelling.record import Record, Records, Region
from cascade.media.images import Colour, write_image
from cascade.units import Size

FRAME_GAP = 10  # closer frames teach the same thing


def _holds_only_unchecked(path: Path) -> bool:
    own = read_own(path)
    return own is not None and all(record.status == "unchecked" for record in own.records.values())


UNCHECKED = Kind("a file of unchecked detections alone", _holds_only_unchecked)


class UncheckedLabels:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        check_output(self.path, UNCHECKED)
        self._classes: dict[str, int] = {}
        self._records: Records = {}
        self._last_kept: dict[str, tuple[int, Thumbnail]] = {}

    def add_image(self, name: PathLike, size: Size, found: Detections) -> None:
        names = found.labels or [DEFAULT_CLASS] * len(found.boxes)
        labels = [self._classes.setdefault(label, len(self._classes)) for label in names]
        regions = tuple(
            Region(tuple(box), label, score=round(score, 3))
            for box, label, score in zip(
                found.boxes.tolist(), labels, found.scores.tolist(), strict=True
            )
        )
        self._records[absolute(Path(name))] = Record("unchecked", regions, size)

    def add_frame(self, video: PathLike, number: int, pixels: Colour, found: Detections) -> None:
        """Keep the frame as an image file, unless it is much like the last one kept."""
        last = self._last_kept.get(str(video))
        if last and 0 < number - last[0] < FRAME_GAP:
            return
        small = thumbnail(pixels)
        if last and novelty(small, [last[1]]) < 1:
            return
        self._last_kept[str(video)] = number, small
        # Named by its content, so that a later run never replaces a frame that has labels.
        file = frames_folder(self.path) / frame_name(video, zlib.crc32(pixels.tobytes()), number)
        if not file.exists():
            write_image(file, pixels)
        self.add_image(file, (pixels.shape[1], pixels.shape[0]), found)

    def write(self) -> int:
        """Returns the number of pictures."""
        classes = list(self._classes) or [DEFAULT_CLASS]
        encode = Encoder(absolute(self.path.parent), "unchecked")
        write_atomically(self.path, encode(Project(classes, self._records, [])), UNCHECKED)
        return len(self._records)
