"""Fits a model's range of object sizes to a camera."""

from dataclasses import replace

from cascade.detection.sizes import Sizes
from cascade.errors import OptionError
from cascade.model.networks import LEAST_SIZE
from cascade.model.value import Cascade
from cascade.units import Size, format_size, parse_size

USUAL_FRAME = (320, 240)
MOST_SIDE = 16384  # of a frame, as in runtime/types.h
_MOST_SIZE = 1 << 20  # that a model can record


def checked_frame(frame: Size | str) -> Size:
    size = parse_size(frame)
    if not all(1 <= side <= MOST_SIDE for side in size):
        raise OptionError(f"--frame takes sides from 1 to {MOST_SIDE}, not {format_size(size)}.")
    return size


def fitted(
    model: Cascade, frame: Size, min_size: Size | str | None, max_size: Size | str | None
) -> Cascade:
    """The model that looks by itself, in such frames, where `Detector` would with these sizes."""
    least, largest = (None if size is None else parse_size(size) for size in (min_size, max_size))
    if least and largest and all(largest) and (least[0] > largest[0] or least[1] > largest[1]):
        raise OptionError(
            f"--min-size {format_size(least)} is larger than --max-size {format_size(largest)}."
        )
    if least and (least[0] > frame[0] or least[1] > frame[1]):
        raise OptionError(
            f"--min-size {format_size(least)} does not fit a frame of {format_size(frame)}. "
            "Give a smaller one, or your camera's --frame."
        )
    sizes, side = Sizes(model, least, largest), max(frame)
    if proposer := model.proposer:
        low, high = sizes.for_proposer(proposer, frame)
        high = min(max(high, low, LEAST_SIZE), _MOST_SIZE)
        model = replace(model, proposer=replace(proposer, least=low, largest=high))
    (width, height), most = sizes.for_stumps(frame)
    if not (width or height or all(most)):
        return replace(model, sizes=None, scene_side=side if proposer else None)
    most_width, most_height = most if all(most) else (max(side, width), max(side, height))
    low_sides = (max(width, 1), max(height, 1))
    high_sides = (min(most_width, _MOST_SIZE), min(most_height, _MOST_SIZE))
    return replace(model, sizes=(low_sides, high_sides), scene_side=side)


def size_range(model: Cascade, frame: Size) -> str:
    """In words, the sizes of object that are looked for in such frames."""
    if model.proposer:
        least, largest = Sizes(model).for_proposer(model.proposer, frame)
        return f"{least:,} to {max(min(largest, max(frame)), least):,} pixels"
    low, high = Sizes(model).for_stumps(frame)
    window = (model.width - 2 * model.margin[0], model.height - 2 * model.margin[1])
    end = format_size(high) if all(high) else "the whole frame"
    return f"{format_size(max(low, window))} to {end}"
