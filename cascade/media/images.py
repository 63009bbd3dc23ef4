"""Image files and arrays, as grey pixels. Python opens the files, so any name works anywhere."""

import os
import warnings
import zlib
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade.errors import CascadeError, CascadeWarning, WrongTypeError
from cascade.files import MARK, PICTURE, PathLike, unreadable, write_atomically, wrong_kind
from cascade.media import decoder_log

Grey = NDArray[np.uint8]  # [y, x], contiguous
Colour = NDArray[np.uint8]  # [y, x, BGR], contiguous

MAX_PIXELS = 1 << 28  # OPENCV_IO_MAX_IMAGE_PIXELS makes the decoder check this in the header
FIRST_READ = 1 << 16  # bytes; holds a crop
NEARLY_BLACK = 15  # 12-bit data in a 16-bit file is read as 0..15
MARK_BOX = (8 + len(MARK)).to_bytes(4) + b"free" + MARK  # readers of MP4 and AVIF skip this box
IMAGE_TYPES = "JPEG, PNG, BMP, TIFF, WebP and PGM/PPM"
ALPHA_SUFFIXES = (".png", ".webp", ".tif", ".tiff", ".gif", ".avif")
# The last two cannot be decoded. They are listed so that they are reported, not passed over.
IMAGE_SUFFIXES = (
    *ALPHA_SUFFIXES,
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".bmp", ".dib", ".pgm", ".ppm", ".pbm", ".pnm"),
    *(".heic", ".heif"),
)


def _too_large(path: PathLike) -> CascadeError:
    return CascadeError(
        f"{path} is past the limit of {MAX_PIXELS // 10**6} megapixels per image. Scale it down."
    )


def _file_bytes(path: PathLike) -> bytes:
    """Fewer system calls than Path.read_bytes, whose cost a small crop as much as its decoding."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        parts = [os.read(descriptor, FIRST_READ)]
        while parts[-1]:  # pipes and network drives may give less than was asked for
            parts.append(os.read(descriptor, FIRST_READ << min(2 * len(parts) - 2, 8)))
        return b"".join(parts)
    finally:
        os.close(descriptor)


def is_avif(content: bytes) -> bool:
    return content.startswith(b"ftypavi", 4)


def _avif_orientation(content: bytes) -> tuple[int, int | None]:
    """Quarter turns to the left, then the axis to flip. cv2 passes over both in an AVIF file."""
    if not is_avif(content):
        return 0, None
    header = content[: content.find(b"mdat")]
    turns, mirror = (header.partition(b"\0\0\0\x09" + box)[2][:1] for box in (b"irot", b"imir"))
    return turns[0] & 3 if turns else 0, mirror[0] & 1 if mirror else None


def _decode(path: PathLike, flags: int) -> NDArray[np.uint8]:
    try:
        content = _file_bytes(path)
    except OSError as error:
        raise unreadable(path, error) from None
    if not content:
        raise CascadeError(f"{path} is empty (0 bytes). Copy or download it again.")
    turns, mirror = _avif_orientation(content) if flags != cv2.IMREAD_UNCHANGED else (0, None)
    if turns or mirror is not None:
        flags |= cv2.IMREAD_IGNORE_ORIENTATION  # an EXIF tag may say the same again
    decode = partial(cv2.imdecode, np.frombuffer(content, np.uint8), flags)
    try:
        log = decoder_log.current
        pixels = log.run(decode, os.fspath(path)) if log else decode()
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            raise _too_large(path) from None
        pixels = None
    if pixels is None:
        raise wrong_kind(path) or CascadeError(
            f"{path} is damaged, or is not an image of a type that can be read ({IMAGE_TYPES}). "
            "Save it again as JPEG or PNG."
        )
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise _too_large(path)
    if turns or mirror is not None:
        turned = np.rot90(pixels, turns)
        pixels = np.ascontiguousarray(turned if mirror is None else np.flip(turned, mirror))
    return cast("NDArray[np.uint8]", pixels)


def doubt_about(path: PathLike, pixels: NDArray[np.uint8]) -> str | None:
    """A warning about a file that gave these pixels, if they are not what its owner sees."""
    if decoder_log.current and os.fspath(path) in decoder_log.current.damaged:
        return f"{path} is damaged, so a part of the picture is wrong. Copy it again."
    # One pixel nearly always settles it, and this runs for every crop.
    if pixels.item(pixels.size // 2) > NEARLY_BLACK or pixels.max() > NEARLY_BLACK:
        return None
    deep = _decode(path, cv2.IMREAD_ANYDEPTH) if Path(path).is_file() else pixels
    if deep.itemsize == 1 or not deep.any():
        return None
    return (
        f"{path} is nearly black: only the high byte of a 16-bit image is read, and its values "
        f"end at {deep.max():,}. Scale them to the full range, or save it with 8 bits."
    )


def warn_of_doubt(path: PathLike, pixels: NDArray[np.uint8]) -> None:
    if doubt := doubt_about(path, pixels):
        warnings.warn(doubt, CascadeWarning, stacklevel=4)


def read_grey(path: PathLike) -> Grey:
    """The image with 8 bits a pixel, upright if it has an EXIF orientation."""
    return _decode(path, cv2.IMREAD_GRAYSCALE)


def read_colour(path: PathLike) -> Colour:
    """The upright image as [y, x, BGR]."""
    return _decode(path, cv2.IMREAD_COLOR)


def read_alpha(path: PathLike) -> Grey | None:
    """How opaque each pixel is, or None if all of them are."""
    if not os.fspath(path).lower().endswith(ALPHA_SUFFIXES):
        return None
    return alpha_of(_decode(path, cv2.IMREAD_UNCHANGED))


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
    return Decoded(read_grey(path), read_colour(path) if with_colour else None)


def decoded(image: Image, with_colour: bool) -> Decoded:
    if isinstance(image, Decoded):
        return image
    if isinstance(image, str | os.PathLike):
        picture = read_decoded(image, with_colour)
        warn_of_doubt(image, picture.grey)
        return picture
    grey = to_grey(image)
    return Decoded(grey, to_colour(image) if with_colour and image.size > grey.size else None)
