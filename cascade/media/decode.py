"""The bytes of an image file as upright 8-bit pixels. Every image file is decoded here.

The pixels are those of `cv2.imread`, with three differences: a damaged JPEG is refused, HEIC and
AVIF open, and a deep picture that uses little of its range keeps its contrast.
"""

import io
import re
import sys
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade.errors import CascadeError
from cascade.files import PathLike, wrong_kind

HAS_SIMPLEJPEG = sys.version_info < (3, 15)  # it has no wheels for later ones: see pyproject.toml
if HAS_SIMPLEJPEG:
    import simplejpeg

Pixels = NDArray[np.uint8]

MAX_PIXELS = 1 << 28  # OPENCV_IO_MAX_IMAGE_PIXELS makes cv2 check this in the header
IMAGE_TYPES = "JPEG, PNG, BMP, TIFF, WebP, HEIC, AVIF and PGM/PPM"
NARROW_RANGE = 1 << 14  # thermal and machine-vision sensors give at most 14 bits
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
# libjpeg also warns of harmless things, such as the few stray bytes that many cameras leave.
_DAMAGE = re.compile(r"Corrupt JPEG data: (?!\d{1,2} extraneous)|Premature end")
# An EXIF orientation from 2 to 8, in either byte order. Other files are spared Pillow's cost.
_MAY_BE_TURNED = re.compile(b"\x01\x12\0\3\0\0\0\1\0[\2-\x08]|\x12\x01[\3\4]\0\1\0\0\0[\2-\x08]")
_ORIENTATION = 0x0112


def decode(content: bytes, name: PathLike, colour: bool) -> Pixels:
    """Contiguous pixels: [y, x, BGR] with `colour`, or else grey [y, x]. `name` is for errors."""
    if content.startswith(_JPEG_START):
        return (_jpeg if HAS_SIMPLEJPEG else _jpeg_checked_by_ffmpeg)(content, name, colour)
    if content.startswith(b"ftyp", 4):
        conversion = cv2.COLOR_RGBA2BGR if colour else cv2.COLOR_RGBA2GRAY
        return cast("Pixels", cv2.cvtColor(_heif_rgba(content, name), conversion))
    flags = cv2.IMREAD_ANYCOLOR if colour else cv2.IMREAD_GRAYSCALE
    pixels = _through_cv2(content, name, flags | cv2.IMREAD_ANYDEPTH)
    if pixels.dtype != np.uint8:
        stretched = _stretched(pixels)
        pixels = _through_cv2(content, name, flags) if stretched is None else stretched
    if colour and pixels.ndim == 2:
        return cast("Pixels", cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))
    return pixels


def decode_with_alpha(content: bytes, name: PathLike) -> NDArray[Any]:
    """All channels, of which a fourth is the opacity. The order of the others is not defined."""
    if content.startswith(b"ftyp", 4):
        return _heif_rgba(content, name)
    return _through_cv2(content, name, cv2.IMREAD_UNCHANGED)


def _too_large(name: PathLike) -> CascadeError:
    return CascadeError(
        f"{name} is past the limit of {MAX_PIXELS // 10**6} megapixels per image. Scale it down."
    )


def _undecodable(name: PathLike) -> CascadeError:
    return wrong_kind(name) or CascadeError(
        f"{name} is damaged, or is not an image of a type that can be read ({IMAGE_TYPES}). "
        "Save it again as JPEG or PNG."
    )


def _damaged(name: PathLike) -> CascadeError:
    return CascadeError(f"{name} is damaged, so a part of it would be wrong. Copy it again.")


def _through_cv2(content: bytes, name: PathLike, flags: int) -> NDArray[Any]:
    if not content:
        raise CascadeError(f"{name} is empty (0 bytes). Copy or download it again.")
    try:
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except cv2.error as error:
        raise (_too_large if "CV_IO_MAX_IMAGE" in str(error) else _undecodable)(name) from None
    if pixels is None:
        raise _undecodable(name)
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise _too_large(name)
    return pixels


def _with_clean_end(jpeg: bytes) -> bytes:
    """Some cameras leave the end marker out, and some put many zeros in front of it."""
    data = jpeg.removesuffix(_JPEG_END)
    return data[: len(data.rstrip(b"\0")) + 32] + _JPEG_END  # the first zeros may be picture


def _jpeg(content: bytes, name: PathLike, colour: bool) -> Pixels:
    try:
        pixels = _strict_jpeg(content, name, colour)
    except ValueError:
        content = _with_clean_end(content)
        try:
            pixels = _strict_jpeg(content, name, colour)
        except ValueError as complaint:
            if isinstance(complaint, CascadeError):
                raise
            if _DAMAGE.search(str(complaint)):
                raise _damaged(name) from None
            pixels = None
    if pixels is None:
        return _through_cv2(content, name, cv2.IMREAD_COLOR if colour else cv2.IMREAD_GRAYSCALE)
    exif = content.find(b"Exif\0\0", 0, 1 << 17)
    if exif >= 0 and _MAY_BE_TURNED.search(content, exif, exif + (1 << 16)):
        return _turned(pixels, content[exif : exif + (1 << 16)])
    return pixels


def _strict_jpeg(content: bytes, name: PathLike, colour: bool) -> Pixels | None:
    """Raises ValueError at libjpeg's first warning. None leaves a sound file to cv2."""
    height, width, space, _ = simplejpeg.decode_jpeg_header(content)
    if height * width > MAX_PIXELS:
        raise _too_large(name)
    if space in ("CMYK", "YCCK"):  # cv2 has its own formula for these
        simplejpeg.decode_jpeg(content, "CMYK")
        return None
    pixels: Pixels = simplejpeg.decode_jpeg(content, "BGR" if colour else "GRAY")
    return pixels if colour else pixels.reshape(height, width)


def _jpeg_checked_by_ffmpeg(content: bytes, name: PathLike, colour: bool) -> Pixels:
    """The same pixels as `_jpeg`, at the cost of decoding twice."""
    import av

    content = content if content.endswith(_JPEG_END) else _with_clean_end(content)
    pixels = _through_cv2(content, name, cv2.IMREAD_COLOR if colour else cv2.IMREAD_GRAYSCALE)
    checker = av.CodecContext.create("mjpeg", "r")
    checker.options, checker.thread_count = {"err_detect": "explode"}, 1
    try:
        checker.decode(av.Packet(content))
    except av.InvalidDataError:
        raise _damaged(name) from None
    except av.FFmpegError:  # a rare kind of JPEG that FFmpeg does not know
        pass
    return pixels


def _turned(pixels: Pixels, exif: bytes) -> Pixels:
    from PIL import Image

    tags = Image.Exif()
    try:
        tags.load(exif)
        orientation = tags.get(_ORIENTATION)
    except Exception:  # Pillow raises many types; viewers show such a file as it is stored
        return pixels
    if orientation in (5, 6, 7, 8):
        pixels = cast("Pixels", cv2.transpose(pixels))
    for axis, orientations in (0, (3, 4, 7, 8)), (1, (2, 3, 6, 7)):
        if orientation in orientations:
            pixels = cast("Pixels", cv2.flip(pixels, axis))
    return pixels


def _heif_rgba(content: bytes, name: PathLike) -> Pixels:
    """HEIC and AVIF, which cv2 cannot read or leaves unturned."""
    from PIL import AvifImagePlugin, ImageOps

    opener: Any = AvifImagePlugin.AvifImageFile
    if not content.startswith(b"avi", 8):
        from pillow_heif import HeifImageFile as opener
    try:
        with opener(io.BytesIO(content)) as picture:
            if picture.width * picture.height <= MAX_PIXELS:
                return np.asarray(ImageOps.exif_transpose(picture).convert("RGBA"))
    except (OSError, ValueError, SyntaxError, RuntimeError, EOFError):
        raise _undecodable(name) from None
    raise _too_large(name)


def _stretched(deep: NDArray[Any]) -> Pixels | None:
    """A deep picture's own range as 0 to 255. None where its high byte is right already."""
    is_16_bit = deep.dtype == np.uint16
    if is_16_bit and not ((deep % 257).any() and (deep % 256).any()):  # it was made from 8 bits
        return None
    values = deep.astype(np.float32)
    known = np.isfinite(values)
    values[~known] = values[known].min() if known.any() else 0
    calm = cv2.medianBlur(values, 3)  # a sensor's dead and hot pixels do not set the range
    low, high = float(calm.min()), float(calm.max())
    if is_16_bit and high - low >= NARROW_RANGE:
        return None
    if high == low:
        return None if is_16_bit else np.zeros(deep.shape, np.uint8)
    return cast("Pixels", np.rint((values - low) * (255 / (high - low))).clip(0, 255).astype("u1"))
