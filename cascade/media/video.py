"""Decoding and writing video, through PyAV. Still images do not need it, so it is imported late."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np

from cascade.errors import CascadeError
from cascade.files import (
    PICTURE,
    PathLike,
    check_output,
    check_replaceable,
    first_bytes,
    move_into_place,
    scratch_beside,
    unreadable,
    wrong_kind,
)
from cascade.media.images import MARK_BOX, Colour, is_image_name

if TYPE_CHECKING:
    import av

# What is taken for a video among a folder's files. One that is named may have any ending.
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".asf"),
    *(".mts", ".m2ts", ".ts", ".flv", ".ogv", ".h264", ".264", ".h265", ".hevc", ".mjpeg", ".mjpg"),
)
DEFAULT_FPS = 25.0
TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg plays text files as films of a terminal
STATED_LENGTH = ("mov", "matroska", "avi", "flv", "hls")  # other containers' lengths are estimates
LENGTH_SLACK = 0.5  # seconds; the last frame's duration is often not stored
TIME_BASE = Fraction(1, 90_000)  # MPEG's clock, which the usual frame rates divide


class VideoFrame(NamedTuple):
    pixels: Colour
    number: int
    seconds: float  # from the start
    fps: float


def is_video_name(path: str) -> bool:
    return path.lower().endswith(VIDEO_SUFFIXES)


def is_video(path: str) -> bool:
    """By its name if that tells, or else by whether the decoder finds several frames in it."""
    if is_video_name(path) or is_image_name(path) or b"\0" not in first_bytes(path, 4096):
        return is_video_name(path)
    try:
        with Video(path) as video:
            return len(list(zip(range(2), video.decode(), strict=False))) == 2
    except CascadeError:
        return False


def upright(frame: "av.VideoFrame") -> Colour:
    """BGR pixels, turned and mirrored as a player shows them."""
    pixels = frame.to_ndarray(format="bgr24")
    (x_from_x, y_from_x), (x_from_y, y_from_y) = _display_matrix(frame)
    across, down = x_from_x, y_from_y
    if abs(y_from_x) > abs(x_from_x):
        pixels, across, down = pixels.swapaxes(0, 1), x_from_y, y_from_x
    pixels = pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
    return cast("Colour", np.ascontiguousarray(pixels))


def _display_matrix(frame: "av.VideoFrame") -> list[list[int]]:
    from av.sidedata.sidedata import SideDataContainer

    # `frame.side_data` would tie the frame into a cycle, which holds its pixels until a collection.
    matrix = cast("Any", SideDataContainer)(frame).get("DISPLAYMATRIX")
    if matrix is None:
        return [[1, 0], [0, 1]]
    return cast("list[list[int]]", np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist())


def _file_url(path: PathLike) -> str:
    """Without the prefix, FFmpeg takes a name with a colon for a network address."""
    return f"file:{Path(path).absolute()}"


def open_container(url: str, **options: Any) -> "av.container.InputContainer":
    import av

    if int(av.__version__.partition(".")[0]) < 19:  # these refuse a title that is not UTF-8
        options["metadata_errors"] = "ignore"
    return cast("av.container.InputContainer", av.open(url, **options))


class Decoder(ABC):
    """The video in an open container, which is a file or a stream. For one thread at a time."""

    name: str  # for messages

    def _adopt(self, container: "av.container.InputContainer") -> None:
        stream = cast("av.VideoStream | None", container.streams.best("video"))
        if stream is None and container.streams.video:  # a stream's size may not be known yet
            stream = container.streams.video[0]
        if stream is None or not stream.codec_context or stream.codec_context.name in TEXT_CODECS:
            container.close()
            raise self._no_video()
        self._container, self._stream = container, stream
        self._failure: Exception | None = None  # what ended the reading early
        rate = float(stream.average_rate or stream.guessed_rate or 0)
        self.fps = rate if 0 < rate < 1000 else DEFAULT_FPS  # WebM says 1000 for "it varies"
        self._start = float((stream.start_time or 0) * (stream.time_base or 0))

    @abstractmethod
    def _no_video(self) -> CascadeError: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._container.close()

    def frames(self) -> Generator[VideoFrame, None, None]:
        """Every frame that can be decoded, and then a CascadeError if the video is damaged."""
        for number, frame in enumerate(self.decode()):
            yield VideoFrame(upright(frame), number, self._time_of(frame, number), self.fps)

    def decode(self, live: bool = False) -> Iterator["av.VideoFrame"]:
        """As `frames`, but not yet converted, for a caller that passes over most of them.

        Of a `live` stream, damaged packets are left out, and its end is no error.
        """
        return self._decode_on(live, whole=not live)

    def _time_of(self, frame: "av.VideoFrame", number: int) -> float:
        return number / self.fps if frame.pts is None else frame.time - self._start

    def _packets(self) -> Iterator["av.Packet[Any]"]:
        import av

        try:
            yield from self._container.demux()
        except (av.FFmpegError, IndexError) as error:  # IndexError: the header omitted a stream
            self._failure = error
            flush: av.Packet[Any] = av.Packet()  # brings out the frames that the decoder holds
            flush.stream, flush.time_base = self._stream, self._stream.time_base or TIME_BASE
            yield flush

    def _decode_on(self, live: bool, whole: bool) -> Iterator["av.VideoFrame"]:
        """With `whole`, the video is read from its start, so damage can be told and is raised."""
        import av

        n_frames, reached, damaged = 0, 0.0, False
        for packet in self._packets():
            if packet.pts is not None and packet.time_base:  # the sound may outlast the picture
                end = (packet.pts + (packet.duration or 0)) * packet.time_base
                reached = max(reached, float(end))
            if packet.stream.index != self._stream.index or (live and packet.is_corrupt):
                continue
            try:
                frames = self._stream.decode(packet)
                broken = packet.is_corrupt or any(frame.is_corrupt for frame in frames)
            except av.FFmpegError:
                frames, broken = [], True
            damaged |= broken and n_frames > 0  # a recording may begin between key frames
            n_frames += len(frames)
            yield from frames
        if whole and not n_frames:
            raise self._no_video()
        if whole and (damaged or self._broke_off() or self._ends_early(reached)):
            stated = f" of its {self._stream.frames:,}" if self._stream.frames > n_frames else ""
            raise CascadeError(
                f"{self.name} is damaged or cut off: {n_frames:,}{stated} frames could be read. "
                "Copy or fetch it again."
            )

    def _broke_off(self) -> bool:
        return self._failure is not None

    def _ends_early(self, reached: float) -> bool:
        kind = self._container.format.name
        if kind == "hls":  # its length counts from its first frame, and the others' from 0
            reached -= self._start
        stated = (self._container.duration or 0) / 1e6 if kind.startswith(STATED_LENGTH) else 0
        return reached < stated - LENGTH_SLACK - 1 / self.fps


class Video(Decoder):
    """An open video file. Opening decodes next to nothing."""

    def __init__(self, path: PathLike) -> None:
        self.name = os.fspath(path)
        self._open()
        stream = self._stream
        own_length = float((stream.duration or 0) * (stream.time_base or 0))
        # Both are 0 if unknown. The number of frames is an estimate in most containers.
        self.seconds = max(own_length or (self._container.duration or 0) / 1e6, 0)
        self.n_frames = stream.frames or round(self.seconds * self.fps)

    def _open(self) -> None:
        import av

        try:
            Path(self.name).open("rb").close()
        except OSError as error:
            raise unreadable(self.name, error) from None
        try:
            self._adopt(open_container(_file_url(self.name)))
        except av.FFmpegError:
            raise self._no_video() from None
        self._at_start = True

    def _no_video(self) -> CascadeError:
        return wrong_kind(self.name) or CascadeError(
            f"{self.name} is damaged, or is not a video. Save it again as MP4."
        )

    def frame_at(self, seconds: float) -> Colour:
        """The frame nearest to that time; past the end, the last. One time gives one frame."""
        found = None
        wanted = seconds - 0.5 / self.fps
        # Some containers land after the time asked for, so go back further, and at last to 0.
        for start in (seconds, seconds - 10, 0):
            from_start = not self._seek(start)
            for number, frame in enumerate(self._decode_on(live=False, whole=False)):
                time = self._time_of(frame, number)
                if number == 0 and not from_start and time > seconds + 0.5 / self.fps:
                    break
                found = frame
                if time >= wanted:
                    break
            if found is not None:
                return upright(found)
        raise self._no_video()

    def decode(self, live: bool = False) -> Iterator["av.VideoFrame"]:
        self._seek(0)
        return super().decode(live)

    def _seek(self, seconds: float) -> bool:
        """Go to a key frame before that time. False if it went to the start instead."""
        import av

        was_at_start, self._at_start = self._at_start, False
        if seconds > 0 and self.seconds:
            with contextlib.suppress(av.FFmpegError):
                self._container.seek(round((self._start + seconds) * 1e6))
                return True
        if not was_at_start:  # bare streams cannot seek
            self.close()
            self._open()
            self._at_start = False
        return False


class VideoWriter:
    """Writes H.264 in MP4, which browsers play, under a scratch name until `finish`."""

    def __init__(self, path: Path, fps: float, size: tuple[int, int]) -> None:
        import av

        check_output(path, PICTURE)
        self.path, self._fps, self._last_time = path, fps, -1
        self._scratch = scratch_beside(path)
        self._file = av.open(_file_url(self._scratch), "w", "mp4", {"movflags": "+faststart"})
        rate = Fraction(fps).limit_denominator(1001)
        self._stream = self._file.add_stream("h264", rate, {"preset": "veryfast"})
        codec = self._stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.pix_fmt = "yuv420p"  # the only one that every browser plays; needs even sides
        codec.time_base = TIME_BASE

    def add(self, pixels: Colour, seconds: float | None = None) -> None:
        """With `seconds`, a video whose frame rate varies keeps its timing."""
        import av

        height, width = pixels.shape[:2]
        if height % 2 or width % 2:
            pixels = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        frame = av.VideoFrame.from_ndarray(pixels, "bgr24")
        time = -1 if seconds is None else round(seconds / TIME_BASE)
        if time <= self._last_time:
            time = 0 if self._last_time < 0 else self._last_time + round(1 / self._fps / TIME_BASE)
        frame.pts, frame.time_base, self._last_time = time, TIME_BASE, time
        with self._writing():
            self._file.mux(self._stream.encode(frame))

    def finish(self) -> None:
        """Call this after Ctrl-C too, which is how a camera's video ends."""
        if self._last_time < 0:
            return
        with self._writing():
            self._file.mux(self._stream.encode(None))
            self._file.close()
        with self._scratch.open("ab") as file:
            file.write(MARK_BOX)
        try:
            check_replaceable(self.path, PICTURE)
        except CascadeError as error:  # a camera's video cannot be made again
            raise CascadeError(f"{error} The new video is in {self._scratch}.") from None
        move_into_place(self._scratch, self.path)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        import av

        try:
            yield
        except av.FFmpegError as error:
            self._last_time = -1
            with contextlib.suppress(av.FFmpegError):
                self._file.close()
            self._scratch.unlink(missing_ok=True)
            raise CascadeError(
                f"cannot write {self.path}: {error.strerror}. "
                "Check the free space, or scale the video down."
            ) from None
