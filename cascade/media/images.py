"""Image files and arrays. Python opens the files, so any name works anywhere."""

import os
import zlib
from pathlib import Path
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade.errors import CascadeError, WrongTypeError
from cascade.files import MARK, PICTURE, PathLike, unreadable, write_atomically
from cascade.media.decode import IMAGE_TYPES as IMAGE_TYPES
from cascade.media.decode import MAX_PIXELS as MAX_PIXELS
from cascade.media.decode import decode, decode_with_alpha

Grey = NDArray[np.uint8]  # [y, x], contiguous
Colour = NDArray[np.uint8]  # [y, x, BGR], contiguous

FIRST_READ = 1 << 16  # bytes; holds a crop
MARK_BOX = (8 + len(MARK)).to_bytes(4) + b"free" + MARK  # readers of MP4 and AVIF skip this box
ALPHA_SUFFIXES = (".png", ".webp", ".tif", ".tiff", ".gif", ".avif")
IMAGE_SUFFIXES = (
    *ALPHA_SUFFIXES,
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".bmp", ".dib", ".pgm", ".ppm", ".pbm", ".pnm"),
    *(".heic", ".heif"),
)


def _file_bytes(path: PathLike) -> bytes:
    """Makes fewer system calls than Path.read_bytes, which costs as much as decoding a crop."""
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            parts = [os.read(descriptor, FIRST_READ)]
            while parts[-1]:  # pipes and network drives may give less than was asked for
                parts.append(os.read(descriptor, FIRST_READ << min(2 * len(parts) - 2, 8)))
            return b"".join(parts)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise unreadable(path, error) from None


def read_grey(path: PathLike) -> Grey:
    """The upright image with 8 bits a pixel."""
    return decode(_file_bytes(path), path, colour=False)


def read_colour(path: PathLike) -> Colour:
    """The upright image as [y, x, BGR]."""
    return decode(_file_bytes(path), path, colour=True)


def read_orientation(path: PathLike) -> int:
    """The EXIF tag, from 1 to 8, that says how the stored pixels are turned upright."""
    from PIL import ExifTags, Image

    try:
        with Image.open(path) as picture:
            return int(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Pillow raises many types; such a file is shown as it is stored
        return 1


def read_alpha(path: PathLike) -> Grey | None:
    """How opaque each pixel is, or None if all of them are."""
    if not os.fspath(path).lower().endswith(ALPHA_SUFFIXES):
        return None
    return alpha_of(decode_with_alpha(_file_bytes(path), path))


def alpha_of(pixels: NDArray[np.generic]) -> Grey | None:
    if pixels.ndim != 3 or pixels.shape[2] != 4 or pixels.dtype.kind != "u":
        return None
    alpha = (pixels[..., 3].astype(np.uint16) >> 8 * (pixels.itemsize - 1)).astype(np.uint8)
    return alpha if alpha.min() < 255 else None


def encoded(path: PathLike, pixels: NDArray[np.uint8]) -> bytes:
    """The bytes of the type of image that the name's ending stands for."""
    try:
        written, content = cv2.imencode(Path(path).suffix, pixels)
    except cv2.error:
        written = False
    if not written:
        raise CascadeError(f"cannot write {path} as that type of image. End its name in .png.")
    return content.tobytes()


def write_image(path: PathLike, pixels: NDArray[np.uint8]) -> None:
    """Write a picture with our mark. Only a file that has the mark too is replaced."""
    write_atomically(path, _marked(encoded(path, pixels)), PICTURE)


def _marked(content: bytes) -> bytes:
    """PNG and JPEG get a comment in front of their end markers. Other types allow a tail."""
    if content.startswith(b"\x89PNG"):
        chunk = b"tEXtComment\0" + MARK
        comment = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
        return content[:-12] + comment + content[-12:]
    if content.startswith(b"\xff\xd8"):
        return content[:-2] + b"\xff\xfe" + (2 + len(MARK)).to_bytes(2) + MARK + content[-2:]
    return content + MARK_BOX


def path_order(path: str) -> str:
    """A sort key that is the same on every system and for every spelling of the path."""
    return os.path.abspath(path).replace(os.sep, "/")  # noqa: PTH100 (called for every crop)


def is_system_file(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def find_files(folder: PathLike) -> list[str]:
    """The files in and below a folder, sorted, without the hidden ones that systems leave."""
    found = []
    visited = set()  # links may form a loop
    waiting = [os.fspath(folder)]
    try:
        while waiting:
            current = Path(waiting.pop())
            if current.resolve() in visited:
                continue
            visited.add(current.resolve())
            below = []
            with os.scandir(current) as entries:
                for entry in entries:
                    if is_system_file(entry.name):
                        continue
                    if entry.is_file():
                        found.append(entry.path)
                    elif entry.is_dir():
                        below.append(entry.path)
            waiting += sorted(below, reverse=True)
    except OSError as error:
        raise CascadeError(
            f"cannot read the folder {error.filename}: {error.strerror}. Check the path."
        ) from None
    return sorted(found, key=lambda path: path.replace(os.sep, "/"))


def is_image_name(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def find_images(folder: PathLike) -> list[Path]:
    """The image files in and below a folder, sorted by path."""
    return [Path(path) for path in find_files(folder) if is_image_name(path)]


def to_grey(array: object) -> Grey:
    """A uint8 array that is grey, BGR or BGRA, as contiguous grey pixels."""
    if not isinstance(array, np.ndarray):
        hint = " (cv2.imread gives None for a file that it cannot read)" if array is None else ""
        raise WrongTypeError(
            f"an image must be a NumPy array, not {type(array).__name__}{hint}. "
            "Pass uint8 pixels: grey, BGR or BGRA."
        )
    if array.dtype != np.uint8:
        raise CascadeError(
            f"an image must have dtype uint8, not {array.dtype}. Scale its values to 0..255 "
            "and convert it, as in (image * 255).astype('uint8') for values within 0..1."
        )
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4):
        raise CascadeError(
            f"an image must have shape (height, width) or (height, width, 1, 3 or 4), "
            f"not {array.shape}. Pass one image, with the channels last."
        )
    if array.size == 0 or array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise CascadeError(
            f"an image must have from 1 pixel to {MAX_PIXELS // 10**6} megapixels, "
            f"and this one has shape {array.shape}. Check how it was cut or scaled."
        )
    if channels == 1:
        return np.ascontiguousarray(array.reshape(array.shape[:2]))
    conversion = cv2.COLOR_BGR2GRAY if channels == 3 else cv2.COLOR_BGRA2GRAY
    return cast("Grey", cv2.cvtColor(np.ascontiguousarray(array), conversion))


def to_colour(array: NDArray[np.uint8]) -> Colour:
    """An array that `to_grey` takes, as contiguous BGR pixels."""
    channels = array.reshape(*array.shape[:2], -1)
    return np.ascontiguousarray(
        channels[..., :3] if channels.shape[2] > 1 else channels.repeat(3, 2)
    )


class Decoded(NamedTuple):
    """An image in the forms that a detector reads."""

    grey: Grey
    colour: Colour | None = None  # None if it has none, or none was asked for


Image = NDArray[Any] | PathLike | Decoded


def read_decoded(path: PathLike, with_colour: bool) -> Decoded:
    # Decoded twice: grey made from the colours differs a little, and would move the boxes.
    content = _file_bytes(path)
    return Decoded(
        decode(content, path, False), decode(content, path, True) if with_colour else None
    )


def decoded(image: Image, with_colour: bool) -> Decoded:
    if isinstance(image, Decoded):
        return image
    if isinstance(image, str | os.PathLike):
        return read_decoded(image, with_colour)
    grey = to_grey(image)
    return Decoded(grey, to_colour(image) if with_colour and image.size > grey.size else None)
