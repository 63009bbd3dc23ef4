"""Video files, through PyAV. It is imported on first use, since still images do not need it."""

import contextlib
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self, cast

import numpy as np

from cascade.errors import CascadeError
from cascade.files import (
    PICTURE,
    PathLike,
    check_output,
    check_replaceable,
    first_bytes,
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
STATED_LENGTH = ("mov", "matroska", "avi", "flv")  # other containers' lengths are estimates
LENGTH_SLACK = 0.5  # seconds; the last frame's duration is often not stored
TIME_BASE = Fraction(1, 90_000)  # MPEG's clock, which the usual frame rates divide


class VideoFrame(NamedTuple):
    pixels: Colour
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
    """BGR pixels, turned as a player shows them."""
    pixels = np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90))
    return cast("Colour", np.ascontiguousarray(pixels))


def _file_url(path: PathLike) -> str:
    """Without the prefix, FFmpeg takes a name with a colon for a network address."""
    return f"file:{Path(path).absolute()}"


class Video:
    """An open video file, for one thread at a time. Opening decodes next to nothing."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._open()
        stream = self._stream
        rate = float(stream.average_rate or stream.guessed_rate or 0)
        self.fps = rate if 0 < rate < 1000 else DEFAULT_FPS  # WebM says 1000 for "it varies"
        self._start = float((stream.start_time or 0) * (stream.time_base or 0))
        own_length = float((stream.duration or 0) * (stream.time_base or 0))
        # Both are 0 if unknown. The number of frames is an estimate in most containers.
        self.seconds = max(own_length or (self._container.duration or 0) / 1e6, 0)
        self.n_frames = stream.frames or round(self.seconds * self.fps)

    def _open(self) -> None:
        import av

        try:
            Path(self.path).open("rb").close()
        except OSError as error:
            raise unreadable(self.path, error) from None
        try:
            self._container = av.open(_file_url(self.path), metadata_errors="ignore")
        except av.FFmpegError:
            raise self._no_video() from None
        stream = cast("av.VideoStream | None", self._container.streams.best("video"))
        if stream is None or not stream.codec_context or stream.codec_context.name in TEXT_CODECS:
            self.close()
            raise self._no_video()
        self._stream, self._at_start = stream, True

    def _no_video(self) -> CascadeError:
        return wrong_kind(self.path) or CascadeError(
            f"{self.path} is damaged, or is not a video. Save it again as MP4."
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._container.close()

    def frames(self) -> Generator[VideoFrame, None, None]:
        """Every frame that can be decoded, and then a CascadeError if the file is damaged."""
        for number, frame in enumerate(self.decode()):
            yield VideoFrame(upright(frame), self._time_of(frame, number), self.fps)

    def frame_at(self, seconds: float) -> Colour:
        """The frame nearest to that time; past the end, the last. One time gives one frame."""
        found = None
        wanted = seconds - 0.5 / self.fps
        # Some containers land after the time asked for, so go back further, and at last to 0.
        for start in (seconds, seconds - 10, 0):
            from_start = not self._seek(start)
            with contextlib.suppress(CascadeError):
                for number, frame in enumerate(self._decode_on(from_start)):
                    time = self._time_of(frame, number)
                    if number == 0 and not from_start and time > seconds + 0.5 / self.fps:
                        break
                    found = frame
                    if time >= wanted:
                        break
            if found is not None:
                return upright(found)
        raise self._no_video()

    def decode(self) -> Iterator["av.VideoFrame"]:
        """As `frames`, but not yet converted, for a caller that passes over most of them."""
        self._seek(0)
        return self._decode_on(from_start=True)

    def _time_of(self, frame: "av.VideoFrame", number: int) -> float:
        return number / self.fps if frame.pts is None else frame.time - self._start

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

    def _decode_on(self, from_start: bool) -> Iterator["av.VideoFrame"]:
        import av

        n_frames, reached, damaged = 0, 0.0, False
        try:
            for packet in self._container.demux():  # the sound may last longer than the picture
                if packet.pts is not None and packet.time_base:
                    end = (packet.pts + (packet.duration or 0)) * packet.time_base
                    reached = max(reached, float(end))
                if packet.stream.index != self._stream.index:
                    continue
                try:
                    frames = self._stream.decode(packet)
                    broken = packet.is_corrupt or any(frame.is_corrupt for frame in frames)
                except av.FFmpegError:
                    frames, broken = [], True
                damaged |= broken and n_frames > 0  # a recording may begin between key frames
                n_frames += len(frames)
                yield from frames
        except (av.FFmpegError, IndexError):  # IndexError: a stream that the header did not name
            damaged = True
        if from_start and not n_frames:
            raise self._no_video()
        if self._container.format.name.startswith(STATED_LENGTH):
            damaged |= reached < (self._container.duration or 0) / 1e6 - LENGTH_SLACK - 1 / self.fps
        if from_start and damaged:
            stated = f" of its {self._stream.frames:,}" if self._stream.frames > n_frames else ""
            raise CascadeError(
                f"{self.path} is damaged or cut off: {n_frames:,}{stated} frames could be read. "
                "Copy it again."
            )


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
        self._stream.width, self._stream.height = (side + side % 2 for side in size)
        self._stream.pix_fmt = "yuv420p"  # the only one that every browser plays; needs even sides
        self._stream.codec_context.time_base = TIME_BASE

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
        self._scratch.replace(self.path)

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
