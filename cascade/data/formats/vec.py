"""The .vec files of opencv_createsamples: a header, then a gap byte and int16 pixels per sample."""

import math
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cascade.data.window import MAX_SIDE, MIN_SIDE
from cascade.errors import CascadeError
from cascade.files import VEC, VEC_MARK, PathLike, unreadable, write_atomically, wrong_kind
from cascade.progress import Note, Progress, Warn, warn_only
from cascade.units import Size, count, format_size

HEADER = struct.Struct("<ii4s")  # samples, pixels per sample, unused bytes
MAX_AREA = 1 << 24
PIXELS_JUDGED, MIN_PIXELS_JUDGED = 1 << 17, 256
CLEAR_DIP = 0.8  # of the difference between unrelated pixels; noise gives 1


def _sizes_with_area(area: int) -> str:
    """The likeliest shapes, for a message."""
    heights = [side for side in range(math.isqrt(area), 0, -1) if area % side == 0][:4]
    sizes = [size for h in heights for size in ((area // h, h), (h, area // h))]
    return ", ".join(map(format_size, dict.fromkeys(sizes)))


def _shape_in_pixels(samples: NDArray[np.uint8]) -> Size | None:
    """The shape that [sample, pixel] shows, if any: a pixel is most like the one a row below."""
    area = samples.shape[1]
    some = samples[:: max(samples.size // PIXELS_JUDGED, 1)].astype(np.int16)
    widths = [w for w in range(MIN_SIDE, min(area // MIN_SIDE, MAX_SIDE) + 1) if area % w == 0]
    if not widths or some.size < MIN_PIXELS_JUDGED:
        return None

    def difference(step: int) -> float:
        return float(np.abs(some[:, step:] - some[:, :-step]).mean())

    # A short step is small too, since it stays in the row; only a row's length is a dip.
    dips = [w for w in widths if difference(w) < min(map(difference, (w - w // 3, w + w // 3)))]
    width = min(dips, key=difference, default=0)
    unrelated = float(np.abs(some - some[:, np.random.default_rng(0).permutation(area)]).mean())
    return (width, area // width) if width and difference(width) < CLEAR_DIP * unrelated else None


def _sample_size(
    path: PathLike, samples: NDArray[np.uint8], size: Size | None, exact: bool, progress: Progress
) -> Size:
    area, shown = samples.shape[1], _shape_in_pixels(samples)
    if size is not None and size[0] * size[1] == area:
        if shown and shown != size:
            progress(
                Warn(
                    f"the pixels in {path} look like samples of {format_size(shown)}, and are read "
                    f"as {format_size(size)}. If they were made at {format_size(shown)}, nothing "
                    f"can be learned: give --size {format_size(shown)}."
                )
            )
        return size
    likely = format_size(shown) if shown else f"such as {_sizes_with_area(area)}"
    if size is not None and (exact or not shown):
        raise CascadeError(
            f"{path} holds samples of {area} pixels, and a window of {format_size(size)} has "
            f"{size[0] * size[1]}. Give --size as it was made, {likely}."
        )
    side = math.isqrt(area)
    if not shown and side * side != area:
        raise CascadeError(
            f"{path} holds samples of {area} pixels, and a .vec file does not store their shape. "
            f"Give --size as it was made, {likely}."
        )
    taken = format_size(shown) + ", as its pixels show" if shown else f"{side}x{side}"
    progress(Note(f"A .vec file stores no shape: taking {taken}. If not, give --size."))
    return shown or (side, side)


def read_vec(
    path: PathLike, size: Size | None = None, progress: Progress = warn_only, exact: bool = True
) -> NDArray[np.uint8]:
    """The samples as [sample, y, x], in the shape of `size` or else in that which they show.

    Unless `exact`, a size of another area is passed over.
    """
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None
    foreign = wrong_kind(path) or CascadeError(
        f"{path} is not a .vec file, or holds no whole sample. "
        "Make it again with `cascade samples`, or pass the images themselves."
    )
    if len(content) < HEADER.size:
        raise foreign
    claimed, area, _ = HEADER.unpack_from(content)
    record = 1 + 2 * area
    if claimed < 0 or not 0 < area <= MAX_AREA or len(content) < HEADER.size + record:
        raise foreign
    present, left_over = divmod(len(content) - HEADER.size, record)
    records = np.frombuffer(content, np.uint8, present * record, HEADER.size).reshape(-1, record)
    if records[:, 0].any():
        raise foreign
    samples = records[:, 1::2].copy()  # like opencv_traincascade, the low byte of each value
    width, height = _sample_size(path, samples, size, exact, progress)
    if claimed != present or left_over:
        cut = " and a cut-off one" if left_over else ""
        progress(
            Warn(
                f"{path}: its header says {count(claimed, 'sample')}, but it holds "
                f"{present:,}{cut}. Using the {present:,}."
            )
        )
    return samples.reshape(present, height, width)


def write_vec(path: PathLike, samples: NDArray[np.uint8], marked: bool = False) -> None:
    """Write [sample, y, x]. A `marked` file replaces only another that has our mark."""
    n_samples, height, width = samples.shape
    records = np.zeros((n_samples, 1 + 2 * height * width), np.uint8)
    records[:, 1::2] = samples.reshape(n_samples, height * width)
    header = HEADER.pack(n_samples, height * width, VEC_MARK if marked else b"")
    write_atomically(path, header + records.tobytes(), VEC if marked else None)
