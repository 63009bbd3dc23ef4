"""The frames of videos, as backgrounds or with their labels. Each can be read again."""

import os
import threading
import weakref
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO, cast

import cv2
import numpy as np

from cascade.data.listed import ListedImage, Record
from cascade.data.notices import Notices
from cascade.errors import CascadeError
from cascade.media.images import Colour, Grey, to_grey
from cascade.media.video import Video, upright
from cascade.progress import Step

MAX_FRAMES = 200
MIN_FRAME_GAP = 5  # closer frames show the same windows
SEEK_FROM_GAP = 100  # a seek decodes from the last key frame, which is about this far back
JPEG_QUALITY = 98


class NoRoomError(CascadeError):
    """The temporary file cannot be written."""


class FrameStore:
    """Frames in a nameless temporary file.

    To go back to a frame of a video is slow, and may give another if the frame rate varies.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        import tempfile  # slow to import, and only videos need it

        file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the store)
        weakref.finalize(self, file.close)
        return file

    def add(self, name: str, frame: Grey | Colour) -> ListedImage:
        jpeg = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
        try:
            with self._lock:
                start = self._file.seek(0, os.SEEK_END)
                self._file.write(jpeg)
                self._file.flush()
        except OSError as error:
            raise NoRoomError(
                f"cannot keep the videos' frames in a temporary file: {error.strerror or error}. "
                "Free some space, or set TMPDIR to another folder."
            ) from None
        read = partial(self._read, start, len(jpeg))
        colour = partial(read, cv2.IMREAD_COLOR) if frame.ndim == 3 else None
        return ListedImage(name, partial(read, cv2.IMREAD_GRAYSCALE), read_bgr=colour)

    def _read(self, start: int, length: int, flags: int) -> Grey | Colour:
        with self._lock:
            self._file.seek(start)
            jpeg = self._file.read(length)
        return cast("Grey", cv2.imdecode(np.frombuffer(jpeg, np.uint8), flags))


def _spread_frames(path: str, notices: Notices) -> Iterator[tuple[int, Grey]]:
    with Video(path) as video:
        gap = max(MIN_FRAME_GAP, -(-video.n_frames // MAX_FRAMES))
        if gap >= SEEK_FROM_GAP:
            numbers = range(0, video.n_frames, gap)
            frames = (video.frame_at(number / video.fps) for number in numbers)
        else:
            frames = (upright(frame) for frame in islice(video.decode(), 0, gap * MAX_FRAMES, gap))
        for index, frame in enumerate(frames):
            notices.progress(Step(f"Reading {Path(path).name}", index * gap, video.n_frames))
            yield index * gap, to_grey(frame)


def read_videos(paths: list[str], notices: Notices) -> list[ListedImage]:
    """Frames spread evenly over each video."""
    entries, store = list[ListedImage](), FrameStore()
    for path in paths:
        n_before = len(entries)
        try:
            for index, frame in _spread_frames(path, notices):
                entries.append(store.add(f"{path}, frame {index}", frame))
        except NoRoomError:
            raise
        except CascadeError as error:
            if len(entries) > n_before:
                notices.warn("damaged videos", str(error))
            else:
                notices.skip("unreadable videos", str(error))
    return entries


def read_frames(records: list[Record], notices: Notices) -> list[ListedImage]:
    """The frame that each record labels."""
    frames, store = dict[tuple[str, int | None], ListedImage](), FrameStore()
    for path in dict.fromkeys(record.path for record in records):
        wanted = {record.frame or 0 for record in records if record.path == path}
        n_frames = max(*wanted, 0) + 1
        with Video(path) as video:
            for number, frame in enumerate(islice(video.decode(), n_frames)):
                notices.progress(Step(f"Reading {Path(path).name}", number + 1, n_frames))
                if number in wanted:
                    frames[path, number] = store.add(f"{path}, frame {number:06}", upright(frame))
    if stray := next((r for r in records if (r.path, r.frame) not in frames), None):
        raise CascadeError(
            f"{stray.where} labels a frame that {stray.path} does not have. "
            "Put the video that was labelled beside that file, in the place of this one."
        )
    return [frames[record.path, record.frame].labelled_by(record) for record in records]
