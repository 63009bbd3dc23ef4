"""The lines and zones at which objects are counted."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascade import _cpu
from cascade.errors import OptionError
from cascade.units import Size, format_size

Points = NDArray[np.int32]  # [n, 2]: x and y


def checked_lines(lines: Iterable[ArrayLike], size: Size | None = None) -> list[Points]:
    """With the frame's `size`, each must lie within it."""
    checked = [_checked("line", line, size) for line in lines]
    if len(checked) > _cpu.MOST_LINES:
        raise OptionError(f"there can be up to {_cpu.MOST_LINES} lines, not {len(checked)}.")
    return checked


def checked_zones(zones: Iterable[ArrayLike], size: Size | None = None) -> list[Points]:
    return [_checked("zone", zone, size) for zone in zones]


def holds(zone: Points, box: list[int]) -> bool:
    """Whether the box's centre lies in the zone or on its edge."""
    x, y, w, h = box
    return cv2.pointPolygonTest(zone, (x + w / 2, y + h / 2), False) >= 0


def _checked(kind: str, given: ArrayLike, size: Size | None) -> Points:
    form = "X1,Y1,X2,Y2" if kind == "line" else "X,Y for each of three corners or more"
    frame = f" of the frame, which is {format_size(size)}" if size else ""

    def refusal(shown: str, fault: str) -> OptionError:
        return OptionError(f"the {kind} {shown} {fault}. Give {form}, in pixels{frame}.")

    try:
        numbers = np.asarray(given.split(",") if isinstance(given, str) else given, np.float64)
    except (TypeError, ValueError):
        raise refusal(repr(given), "is not a list of numbers") from None
    numbers = numbers.ravel()
    shown = ",".join(f"{number:g}" for number in numbers)
    if len(numbers) != 4 if kind == "line" else len(numbers) < 6 or len(numbers) % 2:
        raise refusal(shown, f"has {len(numbers)} numbers")
    if numbers.max() <= 1 and numbers.min() >= 0:
        raise refusal(shown, "lies within one pixel")
    corners = np.rint(numbers).reshape(-1, 2)
    least, most = (0, size) if size else (-_cpu.TRACK_RANGE, _cpu.TRACK_RANGE)
    if not ((corners >= least) & (corners <= most)).all():
        raise refusal(shown, "has a point outside the frame")
    points = corners.astype(np.int32)
    if kind == "line" and (points[0] == points[1]).all():
        raise refusal(shown, "has no length")
    if kind == "zone" and not cv2.contourArea(cv2.convexHull(points)):
        raise refusal(shown, "has no area")
    return points
