"""Gathers frames into batches, and keeps a device busy with one while the next is read."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Protocol, TypeVar

import numpy as np

from cascade.backends.protocol import Backend, Image

MOST_FRAMES = 256  # in a batch, however small they are


class _HasPixels(Protocol):
    pixels: Image


Frame = TypeVar("Frame", bound=_HasPixels)


def in_batches(
    frames: Iterable[Frame],
    start: Callable[[list[Frame]], Iterator[Frame]],
    backend: Backend,
    alone: bool,
) -> Iterator[Frame]:
    """The frames in order. `start` begins the work on a batch, and its result waits for it.

    With `alone`, nothing is read ahead. An exception in reading comes after the frames before it.
    """
    most_pixels, ahead = (0, 0) if alone else (backend.batch_pixels, backend.batches_ahead)
    in_flight: deque[Iterator[Frame]] = deque()
    for batch in _batches(frames, most_pixels, ahead > 0):
        if isinstance(batch, Exception):
            yield from chain(*in_flight)
            raise batch
        in_flight.append(start(batch))
        while len(in_flight) > ahead:
            yield from in_flight.popleft()
    yield from chain(*in_flight)


def _batches(
    frames: Iterable[Frame], most_pixels: int, ahead: bool
) -> Iterator[list[Frame] | Exception]:
    """Lists of frames, and last any error in reading them. A full list waits for no next one."""
    batch: list[Frame] = []
    total, failure = 0, []
    try:
        for frame in frames:
            pixels = frame.pixels.shape[0] * frame.pixels.shape[1]
            total += pixels
            is_full = total + pixels > most_pixels or len(batch) + 1 == MOST_FRAMES
            if isinstance(frame.pixels, np.ndarray) and (ahead or not is_full):
                frame.pixels = frame.pixels.copy()  # the source may reuse its buffer
            batch.append(frame)
            if is_full:
                yield batch
                batch, total = [], 0
    except Exception as error:
        failure.append(error)
    if batch:
        yield batch
    yield from failure
