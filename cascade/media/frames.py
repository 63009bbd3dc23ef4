"""Images, folders, videos and cameras as one stream of frames, decoded ahead of their use."""

import os
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import count, groupby
from pathlib import Path
from typing import Literal, NamedTuple, cast

import cv2

from cascade.errors import CascadeError, check_type
from cascade.files import PICTURE, PathLike
from cascade.media.images import (
    IMAGE_TYPES,
    Colour,
    Decoded,
    doubt_about,
    find_files,
    is_image_name,
    read_colour,
    read_decoded,
    to_grey,
    warn_of_doubt,
)
from cascade.media.streams import is_stream, stream_file_name, stream_frames, without_secrets
from cascade.media.video import DEFAULT_FPS, Video, VideoFrame, is_video
from cascade.prefetch import iterate_ahead, map_ahead
from cascade.progress import Progress, warn_only


class Input(NamedTuple):
    kind: Literal["image", "video", "camera", "stream"]
    name: str  # as printed: a path, or the camera's number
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
    warning: str | None = None  # names the file

    @property
    def video(self) -> object:
        """A key that the frames of one video share. The images of a folder count as one video."""
        return Path(self.input.name).parent if self.number is None else self.input


Frames = Generator[Frame | CascadeError, None, None]


def frames(source: PathLike | int) -> Iterator[Colour]:
    """The upright BGR frames of a video, a folder of images, an image, a URL or a camera's number.

    What cannot be read raises CascadeError; a damaged video, after the frames that it has.
    """
    check_type("source", source, str | os.PathLike | int, "a path, a URL or a camera's number")
    inputs = [_camera(str(source))] if isinstance(source, int) else inputs_of(os.fspath(source), [])
    if inputs[0].kind == "image":
        return _checked_images([each.name for each in inputs])
    if inputs[0].kind == "stream":
        return (frame.pixels for _, frame in stream_frames(inputs[0].url))
    return iterate_ahead(frame.pixels for frame in _video_frames(inputs[0]))


def _checked_images(paths: list[str]) -> Iterator[Colour]:
    for path, pixels in zip(paths, map_ahead(read_colour, paths, 1), strict=True):
        warn_of_doubt(path, pixels)
        yield pixels


def inputs_of(argument: str, output_folders: list[Path]) -> list[Input]:
    """What a command's argument stands for. What we drew into `output_folders` is left out."""
    if is_stream(argument):
        return [Input("stream", without_secrets(argument), stream_file_name(argument), 0, argument)]
    path = Path(argument)
    if os.path.isdir(argument):  # noqa: PTH112 (Path takes "" for ".", and can raise)
        return _images_in(path, output_folders)
    if argument.isascii() and argument.isdigit() and len(argument) < 5 and not path.exists():
        return [_camera(argument)]
    if is_video(argument):
        with Video(argument) as video:
            return [Input("video", argument, Path(path.name), video.n_frames)]
    return [Input("image", argument, Path(path.name or "image"))]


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
    """Every frame in order. What cannot be read takes its place as an error.

    `progress` is told when a stream is lost, which cannot wait for its next frame.
    """
    read = partial(_image_frame, with_colour=with_colour)
    for is_image, run in groupby(inputs, lambda each: each.kind == "image"):
        if not is_image:
            for each in run:
                numbered = _numbered_frames(each, progress)
                # A stream's frame that was read ahead would be stale by its turn.
                yield from numbered if each.kind == "stream" else iterate_ahead(numbered)
        elif len(inputs) == 1:
            yield read(inputs[0])
        else:
            # With many cores, one decoder cannot keep up with the scan.
            yield from map_ahead(read, run, min(4, max(1, threads // 2)))


def _image_frame(image: Input, with_colour: bool) -> Frame | CascadeError:
    try:
        picture = read_decoded(image.name, with_colour)
        return Frame(image, None, picture, warning=doubt_about(image.name, picture.grey))
    except CascadeError as error:
        return CascadeError(*error.args)  # the traceback would keep the file's bytes alive


def _numbered_frames(video: Input, progress: Progress) -> Frames:
    try:
        with closing(_counted_frames(video, progress)) as stream:
            for number, (pixels, seconds, fps) in stream:
                yield Frame(video, number, Decoded(to_grey(pixels), pixels), fps, seconds)
    except CascadeError as error:
        yield error


def _counted_frames(
    video: Input, progress: Progress
) -> Generator[tuple[int, VideoFrame], None, None]:
    if video.kind == "stream":
        yield from stream_frames(video.url, progress)
    else:
        with closing(_video_frames(video)) as stream:
            yield from enumerate(stream)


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
            yield VideoFrame(cast("Colour", pixels), now - start, fps)
    finally:
        camera.release()
