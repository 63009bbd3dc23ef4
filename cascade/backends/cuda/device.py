"""Finds and opens a GPU, or says what is missing."""

import contextlib
import os
import threading
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cascade.backends.protocol import DeviceError
from cascade.errors import CascadeError

if TYPE_CHECKING:
    from cascade._cuda import Stream


class Gpu(NamedTuple):
    kernels: ModuleType
    stream: "Stream"
    name: str
    description: str


def is_present() -> bool:
    try:
        _devices(_load_kernels())
    except CascadeError:
        return False
    return True


def start(device: str) -> None:
    """Makes the context on another thread. A device that is named must exist."""
    if device != "auto":
        _find(_index_of(device))

    def open_quietly() -> None:
        with contextlib.suppress(CascadeError):  # whoever uses the GPU meets it again
            open_gpu(device)

    threading.Thread(target=open_quietly).start()


def open_gpu(device: str, stream: int | None = None) -> Gpu:
    """With the handle of a `stream`, work goes to that one in the place of our own."""
    return _open(_index_of(device), stream, os.getpid())


def new_stream(device: str) -> "Stream":
    """Its memory goes back to the GPU once it is dropped, with all that was made on it."""
    _find(_index_of(device))
    stream: Stream = _load_kernels().Stream(_index_of(device), None)
    return stream


def names() -> list[str]:
    """Of every GPU. Without one, the error says what is missing."""
    return [f"cuda:{index}" for index in range(len(_devices(_load_kernels())))]


def describe() -> list[tuple[str, str]]:
    try:
        kernels = _load_kernels()
    except CascadeError as error:
        return [("CUDA", str(error))]
    lines = [("CUDA", f"built with {kernels.BUILT_WITH}")]
    try:
        lines += [(f"cuda:{index}", text) for index, text in enumerate(_devices(kernels))]
        open_gpu("cuda:0")
    except CascadeError as error:
        lines.append(("GPU", str(error)))
    return lines


def _index_of(device: str) -> int:
    return int(device.partition(":")[2] or 0)


def _find(index: int) -> str:
    found = _devices(_load_kernels())
    if not 0 <= index < len(found):
        names = ", ".join(f"cuda:{number}" for number in range(len(found)))
        raise CascadeError(f"there is no device cuda:{index}; this machine has {names}")
    return found[index]


# CUDA does not survive a fork, so what one process opened is not its children's.
@cache
def _open(index: int, lent: int | None, process: int) -> Gpu:
    kernels, name, description = _load_kernels(), f"cuda:{index}", _find(index)
    try:
        stream: Stream = kernels.Stream(index, lent)
        # A kernel runs, so that a build for other GPUs shows before any work.
        stream.digests(stream.upload(np.zeros((1, 1, 1), np.uint8)))
    except DeviceError as error:
        needs = f"It must have free memory, and suit kernels built with {kernels.BUILT_WITH}."
        raise DeviceError(f"{name} cannot be used: {error.cause}", needs) from None
    return Gpu(kernels, stream, name, f"{name} ({description})")


def explained(message: str, is_full: bool) -> DeviceError:
    if is_full:
        remedy = (
            "Close other programs that use it, lower --memory when training, or use --device cpu."
        )
        return DeviceError("the GPU ran out of memory", remedy)
    return DeviceError(f"CUDA says: {message}")


@cache
def _load_kernels() -> ModuleType:
    try:
        kernels = import_module("cascade._cuda")
    except ModuleNotFoundError:
        raise CascadeError(
            "this install has no CUDA kernels. To use a GPU, install NVIDIA's CUDA Toolkit, then "
            "install again: CASCADE_CUDA=ON pip install ."
        ) from None
    except ImportError as error:
        raise CascadeError(f"the CUDA kernels do not load ({error}); install again") from None
    kernels.raise_failures_as(explained)
    return kernels


def _devices(kernels: ModuleType) -> list[str]:
    try:
        found: list[str] = kernels.devices()
    except DeviceError as error:
        found, reason = [], error.cause
    else:
        reason = "the driver lists none"
    if not found:
        raise CascadeError(
            f"no CUDA device can be used ({reason}). It takes an NVIDIA GPU that `nvidia-smi` "
            "shows and CUDA_VISIBLE_DEVICES does not hide, and a driver recent enough for "
            f"{kernels.BUILT_WITH.partition(' for ')[0]}. The device cpu needs none of this."
        )
    return found
