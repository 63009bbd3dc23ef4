"""Video from the network. A live stream drops frames rather than fall behind, and reconnects."""

import errno
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from cascade.errors import CascadeError
from cascade.media.video import Decoder, VideoFrame, open_container, upright
from cascade.progress import Warn

if TYPE_CHECKING:
    import av

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
OPEN_SECONDS = 10.0  # a camera may take some seconds to send its first key frame
STALL_SECONDS = 5.0
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 4.0  # between tries to reconnect
PATIENCE_SECONDS = 120.0  # longer than a camera takes to start again
PROBE_SECONDS, PROBE_BYTES = 3.0, 64 << 20  # the most that is read to tell whether a stream is live
_OPTIONS = {"fpsprobesize": "0", "analyzeduration": "500000"}  # start without studying the stream
_RTSP_OPTIONS = _OPTIONS | {"rtsp_flags": "prefer_tcp"}  # UDP loses packets, smearing the picture
# On a persistent connection, PyAV 19's FFmpeg aborts the process at a missing last segment.
_HLS_OPTIONS = _OPTIONS | {"http_persistent": "0"}


def open_stream(url: str, name: str) -> "Connection | LiveStream":
    """A recording gives every frame and then ends. `name` stands for the address in messages."""
    connection = Connection(url, name)
    try:
        return LiveStream(url, connection) if connection.is_live() else connection
    except BaseException:
        connection.close()
        raise


class Connection(Decoder):
    """One connection to a server."""

    def __init__(self, url: str, name: str) -> None:
        import av

        scheme, address = url.split("://", 1)
        self.name, self._is_http = name, scheme.lower().startswith("http")
        if scheme.lower() not in SCHEMES:
            raise CascadeError(
                f"cannot open {name}: a stream's address starts with one of {', '.join(SCHEMES)}."
            )
        options = _RTSP_OPTIONS if scheme.lower().startswith("rtsp") else _OPTIONS
        timeout = OPEN_SECONDS, STALL_SECONDS
        connect = partial(open_container, f"{scheme.lower()}://{address}", timeout=timeout)
        try:
            container = connect(container_options=options)
            if container.format.name == "hls":  # PyAV warns of an option that a format lacks
                container.close()
                container = connect(container_options=_HLS_OPTIONS)
        except (av.FFmpegError, UnicodeError) as error:  # its own text holds the whole address
            raise CascadeError(
                f"cannot open {name}: {_cause(error)}. Check the address and any password, in "
                "which / ? # and % are written %2F, %3F, %23 and %25."
            ) from None
        self._adopt(container)
        self._lacks_size = (container.size or 0) <= 0
        self._waiting = super()._packets()

    def is_live(self) -> bool:
        container = self._container
        if container.duration:
            return False
        if container.format.name == "hls":  # its size is that of the playlist
            return True
        if not self._lacks_size:
            return False
        is_camera = not self._is_http or container.format.name == "mpjpeg"
        return is_camera or self._comes_in_real_time()

    def _comes_in_real_time(self) -> bool:
        """Over HTTP, only its pace tells a live stream from a recording that states no length.

        The packets that this reads are decoded later.
        """
        early: list[av.Packet[Any]] = []
        start, n_bytes, times = time.monotonic(), 0, []
        waited = 0.0
        for packet in self._waiting:
            early.append(packet)
            n_bytes, waited = n_bytes + packet.size, time.monotonic() - start
            # A live server begins with a burst of what it has kept since the last key frame.
            if waited > PROBE_SECONDS / 6 and packet.pts is not None and packet.time_base:
                times.append((waited, float(packet.pts * packet.time_base)))
            if waited > PROBE_SECONDS or n_bytes > PROBE_BYTES:
                break
        self._waiting = chain(early, self._waiting)
        if waited <= PROBE_SECONDS or len(times) < 2:
            return False
        arrived, played = (max(column) - min(column) for column in zip(*times, strict=True))
        return bool(0.5 * arrived < played < 1.5 * arrived)

    def why_it_ended(self) -> str:
        return _cause(self._failure) if self._failure else "the connection ended or stalled"

    def _packets(self) -> Iterator["av.Packet[Any]"]:
        return self._waiting

    def _broke_off(self) -> bool:
        """A server that states no size ends by hanging up, which FFmpeg calls an I/O error."""
        hung_up = isinstance(self._failure, OSError) and self._failure.errno == errno.EIO
        return super()._broke_off() and not (hung_up and self._lacks_size)

    def _no_video(self) -> CascadeError:
        return CascadeError(
            f"cannot open {self.name}: it has no video. Give the address of the stream itself."
        )


def _cause(error: Exception) -> str:
    import av

    if isinstance(error, av.ExitError):
        return "no data came in time"
    return str(error.strerror) if isinstance(error, av.FFmpegError) else "it cannot be understood"


class LiveStream:
    """Decodes on a thread of its own, since each frame builds on the last, and keeps the newest."""

    def __init__(self, url: str, connection: Connection) -> None:
        self._url, self._name, self._fps = url, connection.name, connection.fps
        self._changed, self._stopped = threading.Condition(), threading.Event()
        self._newest: tuple[av.VideoFrame, int, float] | None = None
        self._messages: deque[Warn | Exception] = deque(maxlen=16)
        self._n_frames, self._first_time, self._last_time = 0, 0.0, time.monotonic()
        self._thread = threading.Thread(target=self._run, args=[connection], daemon=True)
        self._thread.start()

    def frames(self) -> Generator[VideoFrame | Warn, None, None]:
        """The newest frame each time, numbered among all that arrived, and word of each loss."""
        while (news := self._take()) is not None:
            if isinstance(news, Exception):
                raise news
            if isinstance(news, Warn):
                yield news
            else:
                frame, number, seconds = news
                yield VideoFrame(upright(frame), number, seconds, self._fps)

    def close(self) -> None:
        """Any thread may call this. It ends `frames`."""
        self._stopped.set()
        self._thread.join(0.5)  # on a stalled stream it ends by itself, at the timeout

    def _take(self) -> "tuple[av.VideoFrame, int, float] | Warn | Exception | None":
        with self._changed:
            while not (self._newest or self._messages):
                if self._stopped.is_set():
                    return None
                self._changed.wait(0.5)  # on Windows, a wait without end ignores Ctrl-C
            if self._newest and not (self._messages and isinstance(self._messages[0], Warn)):
                newest, self._newest = self._newest, None
                return newest
            return self._messages.popleft()

    def _say(self, message: Warn | Exception) -> None:
        with self._changed:
            self._messages.append(message)
            self._changed.notify()

    def _run(self, connection: Connection | None) -> None:
        pause = FIRST_PAUSE
        try:
            while True:
                n_before = self._n_frames
                try:
                    cause = self._receive(connection or Connection(self._url, self._name))
                except CascadeError:
                    cause = "it cannot be opened"
                if self._stopped.is_set():
                    return
                if self._n_frames > n_before or connection:
                    pause = FIRST_PAUSE
                    self._say(Warn(f"{self._name} was lost: {cause}. Reconnecting."))
                if time.monotonic() - self._last_time > PATIENCE_SECONDS:
                    raise CascadeError(
                        f"{self._name} has sent no frame for {PATIENCE_SECONDS:g} s: {cause}. "
                        "Check the camera and the network."
                    )
                if self._stopped.wait(pause):
                    return
                connection, pause = None, min(2 * pause, LONGEST_PAUSE)
        except Exception as error:
            self._say(error)

    def _receive(self, connection: Connection) -> str:
        """Returns why the connection ended."""
        with connection:
            for frame in connection.decode(live=True):
                if self._stopped.is_set():
                    break
                self._last_time = time.monotonic()
                self._first_time = self._first_time or self._last_time
                with self._changed:
                    self._newest = frame, self._n_frames, self._last_time - self._first_time
                    self._n_frames += 1
                    self._changed.notify()
        return connection.why_it_ended()
