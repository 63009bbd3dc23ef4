"""The pictures to label: image files, and frames that become files once they have labels."""

import math
import threading
import zlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from cascade.files import PathLike
from cascade.labelling.coco import absolute
from cascade.media.images import Colour, read_colour, write_image
from cascade.media.video import Video

LEAST_GAP = 1 / 3  # seconds between the frames that are offered; closer ones teach the same thing
MOST_FRAMES = 1000  # of one video
DECODED_PICTURES = 4  # the one on the page, the next, and those that the learner is looking at
FINGERPRINT_BYTES = 1 << 16


def frame_name(video: PathLike, checksum: int, number: int) -> str:
    """The checksum tells videos of one name apart."""
    return f"{Path(video).stem[:50]}-{number:06}-{checksum:08x}.jpg"


class Pictures:
    """A picture is known by the absolute path that it has, or will have. Threads may read."""

    def __init__(self, find: Callable[[list[str]], list[str]] = list) -> None:
        """`find` gives the present paths of pictures whose folder has moved."""
        self.names: dict[str, str] = {}  # path -> as it is shown, in the order given
        self._frames: dict[str, tuple[Path, str, float]] = {}  # path -> its file, video and time
        self._find, self._decoding = find, threading.Lock()
        self._open_video = lru_cache(2)(Video)
        self._read = lru_cache(DECODED_PICTURES)(self._decode)

    def add_image(self, name: str, path: str | None = None) -> None:
        self.names.setdefault(path or absolute(name), name)

    def add_video(self, name: str, folder: Path) -> None:
        """Frames spread evenly over it, which `keep` writes into `folder`."""
        with Video(name) as video:
            fps = video.fps
            n_frames = round(video.seconds * fps) or sum(1 for _ in video.decode())
        with Path(name).open("rb") as file:
            checksum = zlib.crc32(file.read(FINGERPRINT_BYTES), n_frames)
        gap = max(round(LEAST_GAP * fps), math.ceil(n_frames / MOST_FRAMES), 1)
        for number in range(0, n_frames, gap):
            frame = folder / frame_name(name, checksum, number)
            path = absolute(frame)
            minutes, seconds = divmod(number / fps, 60)
            self.names[path] = f"{name} at {minutes:.0f}:{seconds:04.1f}"
            self._frames[path] = frame, name, number / fps

    def _file(self, path: str) -> Path:
        if path in self._frames:
            return self._frames[path][0]
        return Path(path if Path(path).parent.exists() else self._find([path])[0])

    def read(self, path: str) -> Colour:
        file = self._file(path)
        return self._read(path, file, file.stat().st_mtime_ns if file.exists() else None)

    def _decode(self, path: str, file: Path, modified: int | None) -> Colour:
        if modified is not None or path not in self._frames:
            return read_colour(file)
        _, video, seconds = self._frames[path]
        with self._decoding:
            return self._open_video(video).frame_at(seconds)

    def keep(self, path: str) -> None:
        """Make sure that the picture is a file."""
        if path in self._frames and not self._file(path).exists():
            write_image(self._file(path), self.read(path))
