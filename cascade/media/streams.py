"""Video from the network. A live stream drops frames rather than fall behind, and reconnects."""

import contextlib
import re
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from cascade.errors import CascadeError
from cascade.media.video import DEFAULT_FPS, VideoFrame, upright
from cascade.progress import Progress, Warn, warn_only

if TYPE_CHECKING:
    import av

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
OPEN_SECONDS = 10.0  # a camera may take some seconds to send its first key frame
STALL_SECONDS = 5.0
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 4.0  # between tries to reconnect
PATIENCE_SECONDS = 120.0  # longer than a camera takes to start again
_OPTIONS = {
    "rtsp_flags": "prefer_tcp",  # UDP loses packets, which smears the picture
    "fpsprobesize": "0",  # these two start at once, without studying the stream first
    "analyzeduration": "500000",
}
# A password may hold any character, so the login is all that comes before the last @.
_SECRETS = (r"://(.*)@", r"(?:pas|pw|token|key|secret|auth|sig)\w*=([^&]*)")


def is_stream(name: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", name) is not None


def without_secrets(url: str) -> str:
    """For printing: without the login, and without parameters such as `pwd=`."""
    letters = list(url)
    for pattern in _SECRETS:
        for match in re.finditer(pattern, url, re.IGNORECASE | re.DOTALL):
            letters[match.start(1) : match.end(1)] = "\0" * len(match[1])
    return re.sub("\0+", "***", "".join(letters))


def stream_file_name(url: str) -> Path:
    """What a stream's outputs are called: its host, port and path."""
    address = re.split(r"[?*]", without_secrets(url).split("://", 1)[1].removeprefix("***@"))[0]
    return Path(f"{re.sub('[^A-Za-z0-9]+', '_', address).strip('_')[:100] or 'stream'}.mp4")


def stream_frames(
    url: str, progress: Progress = warn_only
) -> Generator[tuple[int, VideoFrame], None, None]:
    """The newest frame each time, with its number among all that arrived.

    A recording, which is whatever states its length, gives every frame and then ends.
    """
    name = without_secrets(url)
    container = _open(url)
    if container.duration or (container.size or 0) > 0:
        yield from _recorded_frames(container, name)
        return
    receiver = _Receiver(url, container)
    try:
        while True:
            news = receiver.take()
            if isinstance(news, Exception):
                raise news
            if isinstance(news, str):
                progress(Warn(news))
            else:
                number, frame, seconds = news
                yield number, VideoFrame(upright(frame), seconds, receiver.fps)
    finally:
        receiver.stop()


def _open(url: str) -> "av.container.InputContainer":
    import av

    scheme, address = url.split("://", 1)
    start = f"cannot open {without_secrets(url)}"
    if scheme.lower() not in SCHEMES:
        raise CascadeError(f"{start}: a stream's address starts with one of {', '.join(SCHEMES)}.")
    try:
        container = av.open(
            f"{scheme.lower()}://{address}",
            container_options=_OPTIONS,
            timeout=(OPEN_SECONDS, STALL_SECONDS),
            metadata_errors="ignore",
        )
    except av.FFmpegError as error:  # its own text holds the whole address
        raise CascadeError(
            f"{start}: {_cause(error)}. Check the address and any password, in which / ? # and % "
            "are written %2F, %3F, %23 and %25."
        ) from None
    if not container.streams.video or not container.streams.video[0].codec_context:
        container.close()
        raise CascadeError(f"{start}: it has no video. Give the address of the stream itself.")
    return container


def _cause(error: "av.FFmpegError") -> str:
    import av

    return "no data came in time" if isinstance(error, av.ExitError) else str(error.strerror)


def _fps(container: "av.container.InputContainer") -> float:
    rate = float(container.streams.video[0].guessed_rate or 0)
    return rate if 0 < rate < 1000 else DEFAULT_FPS


def _decoded(container: "av.container.InputContainer") -> Iterator["av.VideoFrame"]:
    import av

    for packet in container.demux(container.streams.video[0]):
        if not packet.is_corrupt:  # as the last one before a connection drops
            with contextlib.suppress(av.InvalidDataError):
                yield from container.streams.video[0].decode(packet)


def _recorded_frames(
    container: "av.container.InputContainer", name: str
) -> Iterator[tuple[int, VideoFrame]]:
    import av

    fps, stated, n_frames = _fps(container), container.streams.video[0].frames, 0
    with container:
        try:
            for n_frames, frame in enumerate(_decoded(container), 1):
                yield n_frames - 1, VideoFrame(upright(frame), (n_frames - 1) / fps, fps)
            cause = "the rest did not come" if n_frames < max(1, stated // 2) else None
        except av.FFmpegError as error:
            cause = _cause(error)
    if cause:
        raise CascadeError(f"{name} broke off after {n_frames:,} frames: {cause}. Try it again.")


class _Receiver:
    """Decodes on a thread of its own, since each frame builds on the last, and keeps the newest."""

    def __init__(self, url: str, container: "av.container.InputContainer") -> None:
        self.fps = _fps(container)
        self._url, self._name = url, without_secrets(url)
        self._changed, self._stopped = threading.Condition(), threading.Event()
        self._newest: tuple[int, av.VideoFrame, float] | None = None
        self._messages: deque[str | Exception] = deque(maxlen=16)
        self._n_frames, self._first_time, self._last_time = 0, 0.0, time.monotonic()
        self._thread = threading.Thread(target=self._run, args=[container], daemon=True)
        self._thread.start()

    def take(self) -> "tuple[int, av.VideoFrame, float] | str | Exception":
        """A frame that was not taken before, a warning, or the error that ended the stream."""
        with self._changed:
            while not (self._newest or self._messages):
                self._changed.wait(0.5)  # on Windows, a wait without end ignores Ctrl-C
            if self._newest and not (self._messages and isinstance(self._messages[0], str)):
                newest, self._newest = self._newest, None
                return newest
            return self._messages.popleft()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(0.5)  # on a stalled stream it ends by itself, at the timeout

    def _say(self, message: str | Exception) -> None:
        with self._changed:
            self._messages.append(message)
            self._changed.notify()

    def _run(self, container: "av.container.InputContainer | None") -> None:
        pause, cause = FIRST_PAUSE, ""
        try:
            while True:
                n_before = self._n_frames
                try:
                    cause = self._receive(container or _open(self._url))
                except CascadeError:
                    cause = "it cannot be opened"
                if self._n_frames > n_before or container:
                    pause = FIRST_PAUSE
                    self._say(f"{self._name} was lost: {cause}. Reconnecting.")
                if time.monotonic() - self._last_time > PATIENCE_SECONDS:
                    raise CascadeError(
                        f"{self._name} has sent no frame for {PATIENCE_SECONDS:g} s: {cause}. "
                        "Check the camera and the network."
                    )
                if self._stopped.wait(pause):
                    return
                container, pause = None, min(2 * pause, LONGEST_PAUSE)
        except Exception as error:
            self._say(error)

    def _receive(self, container: "av.container.InputContainer") -> str:
        """Returns why the connection ended."""
        import av

        try:
            with container:
                for frame in _decoded(container):
                    if self._stopped.is_set():
                        break
                    self._last_time = time.monotonic()
                    self._first_time = self._first_time or self._last_time
                    with self._changed:
                        self._newest = self._n_frames, frame, self._last_time - self._first_time
                        self._n_frames += 1
                        self._changed.notify()
        except av.FFmpegError as error:
            return _cause(error)
        return "the connection ended or stalled"
