"""Images, folders, videos and cameras as one stream of frames, decoded ahead of their use."""

import os
import re
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import count, groupby
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar, cast

import cv2

from cascade.addresses import is_address, shown_address
from cascade.errors import CascadeError, check_type
from cascade.files import PICTURE, PathLike
from cascade.media.images import (
    IMAGE_TYPES,
    Colour,
    Decoded,
    find_files,
    is_image_name,
    read_colour,
    read_decoded,
    to_grey,
)
from cascade.media.streams import Connection, LiveStream, open_stream
from cascade.media.video import DEFAULT_FPS, Video, VideoFrame, is_video
from cascade.prefetch import iterate_ahead, map_ahead, take_turns
from cascade.progress import Progress, Warn, warn_only


class Input(NamedTuple):
    kind: Literal["image", "video", "camera", "stream"]
    name: str  # as printed: a path, a camera's number, or a stream's scheme, host and port
    short_name: Path  # what its outputs are called, below their folder
    n_frames: int = 1  # an estimate; 0 if unknown
    url: str = ""  # of a stream; it may hold a password, so it is never printed

    @property
    def is_live(self) -> bool:
        """Whether its frames may come in real time, so that none should be held back."""
        return self.kind in ("camera", "stream")


class Frame(NamedTuple):
    input: Input
    number: int | None  # None for an image
    image: Decoded
    fps: float = DEFAULT_FPS
    seconds: float = 0.0  # from the start of its video

    @property
    def video(self) -> object:
        """A key that the frames of one video share. The images of a folder count as one video."""
        return Path(self.input.name).parent if self.number is None else self.input


Other = TypeVar("Other")
Frames = Generator[Frame | CascadeError, None, None]


def frames(source: PathLike | int) -> Iterator[Colour]:
    """The upright BGR frames of a video, a folder of images, an image, a URL or a camera's number.

    What cannot be read raises CascadeError; a damaged video, after the frames that it has.
    """
    check_type("source", source, str | os.PathLike | int, "a path, a URL or a camera's number")
    inputs = [_camera(str(source))] if isinstance(source, int) else inputs_of(os.fspath(source), [])
    if inputs[0].kind == "image":
        return map_ahead(read_colour, [each.name for each in inputs], 1)
    if inputs[0].kind == "stream":
        return _stream_pixels(inputs[0])
    return iterate_ahead(frame.pixels for frame in _video_frames(inputs[0]))


def _stream_pixels(source: Input) -> Iterator[Colour]:
    with closing(open_stream(source.url, source.name)) as stream:
        for frame in stream.frames():
            if isinstance(frame, Warn):
                warn_only(frame)
            else:
                yield frame.pixels


def inputs_of(argument: str, output_folders: list[Path]) -> list[Input]:
    """What a command's argument stands for. What we drew into `output_folders` is left out."""
    if is_address(argument):
        return [_stream(argument, shown_address(argument))]
    path = Path(argument)
    if os.path.isdir(argument):  # noqa: PTH112 (Path takes "" for ".", and can raise)
        return _images_in(path, output_folders)
    if argument.isascii() and argument.isdigit() and len(argument) < 5 and not path.exists():
        return [_camera(argument)]
    if is_video(argument):
        with Video(argument) as video:
            return [Input("video", argument, Path(path.name), video.n_frames)]
    return [Input("image", argument, Path(path.name or "image"))]


def _stream(url: str, name: str) -> Input:
    stem = re.sub("[^A-Za-z0-9]+", "_", name.partition("://")[2]).strip("_")[-100:]
    return Input("stream", name, Path(f"{stem or 'stream'}.mp4"), 0, url)


def told_apart(inputs: Iterable[Input]) -> list[Input]:
    """Streams of one host and port would have one name, so the later ones get a number."""
    seen: Counter[str] = Counter()
    named = []
    for each in inputs:
        seen[each.name] += 1
        is_copy = each.kind == "stream" and seen[each.name] > 1
        named.append(_stream(each.url, f"{each.name} #{seen[each.name]}") if is_copy else each)
    return named


def _camera(number: str) -> Input:
    return Input("camera", number, Path(f"camera{number}.mp4"), 0)


def _images_in(folder: Path, output_folders: list[Path]) -> list[Input]:
    # What an earlier run drew into a sub-folder is no input.
    root = folder.resolve()
    outputs = [output.resolve() for output in output_folders]
    inside = [output.relative_to(root) for output in outputs if root in output.parents]
    files = [Path(name).relative_to(folder) for name in find_files(folder)]
    images = [
        Input("image", str(folder / file), file)
        for file in files
        if is_image_name(file.name)
        and not (any(map(file.is_relative_to, inside)) and PICTURE.recognises(folder / file))
    ]
    if not images:
        held = ", ".join(sorted({file.suffix or file.name for file in files})[:5]) or "no files"
        raise CascadeError(
            f"the folder {folder} has no images to scan (it holds {held}). "
            f"Give a folder of {IMAGE_TYPES}, or name each video."
        )
    return images


def frames_of(
    inputs: list[Input], with_colour: bool, threads: int, progress: Progress = warn_only
) -> Frames:
    """Every frame in order, with an error in the place of what cannot be read.

    Cameras and live streams never end, so they come last, and take turns. `progress` is told when
    a stream is lost, which cannot wait for its next frame.
    """
    live: list[Generator[Frame | CascadeError | Warn, None, None]] = []
    with ExitStack() as stack:
        for kind, alike in groupby(inputs, lambda each: each.kind):
            run = list(alike)
            if kind == "image":
                read = partial(_image_frame, with_colour=with_colour)
                # With many cores, one decoder cannot keep up with the scan.
                ahead = min(4, max(1, threads // 2))
                yield from map_ahead(read, run, ahead) if len(inputs) > 1 else map(read, run)
                continue
            for each in run:
                if kind == "video":
                    yield from iterate_ahead(_as_frames(each, _video_frames(each)))
                elif kind == "camera":
                    live.append(iterate_ahead(_as_frames(each, _video_frames(each))))
                elif isinstance(stream := _opened(each), CascadeError):
                    yield stream
                elif isinstance(stream, LiveStream):
                    stack.callback(stream.close)
                    live.append(_as_frames(each, stream.frames()))
                else:
                    with stream:
                        yield from _as_frames(each, stream.frames())
        turns = live[0] if len(live) == 1 else take_turns(live)
        for news in stack.enter_context(closing(turns)):
            if isinstance(news, Warn):
                progress(news)
            else:
                yield news


def _opened(stream: Input) -> Connection | LiveStream | CascadeError:
    try:
        return open_stream(stream.url, stream.name)
    except CascadeError as error:
        return error


def _image_frame(image: Input, with_colour: bool) -> Frame | CascadeError:
    try:
        return Frame(image, None, read_decoded(image.name, with_colour))
    except CascadeError as error:
        return CascadeError(*error.args)  # the traceback would keep the file's bytes alive


def _as_frames(
    video: Input, decoded: Generator[VideoFrame | Other, None, None]
) -> Generator[Frame | CascadeError | Other, None, None]:
    """An error that ends the video becomes its last item."""
    try:
        with closing(decoded):
            for each in decoded:
                if isinstance(each, VideoFrame):
                    image = Decoded(to_grey(each.pixels), each.pixels)
                    yield Frame(video, each.number, image, each.fps, each.seconds)
                else:
                    yield each
    except CascadeError as error:
        yield error


def _video_frames(video: Input) -> Generator[VideoFrame, None, None]:
    if video.kind == "camera":
        yield from _camera_frames(video.name)
    else:
        with Video(video.name) as file:
            yield from file.frames()


def _camera_frames(name: str) -> Generator[VideoFrame, None, None]:
    """Through OpenCV, which numbers the cameras alike on every system."""
    camera = cv2.VideoCapture(int(name))
    try:
        if not camera.isOpened():
            raise CascadeError(
                f"camera {name} cannot be opened, and there is no file of that name. "
                "Check that it is connected and that no other program is using it."
            )
        fps = camera.get(cv2.CAP_PROP_FPS)
        fps = fps if 0 < fps <= 1000 else DEFAULT_FPS
        start = None
        for number in count():
            found, pixels = camera.read()
            if not found:
                raise CascadeError(f"camera {name} stopped at frame {number:,}. Is it connected?")
            now = time.monotonic()
            start = start or now
            yield VideoFrame(cast("Colour", pixels), number, now - start, fps)
    finally:
        camera.release()
