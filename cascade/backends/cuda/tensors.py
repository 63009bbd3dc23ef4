"""Images that are on a GPU already, from any library that speaks DLPack."""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, cast

from cascade.backends.cuda.device import new_stream
from cascade.backends.protocol import Backend, Image, Pixels
from cascade.errors import CascadeError

if TYPE_CHECKING:
    from cascade._cuda import Stream


def stream_of(backend: Backend) -> "Stream":
    """Of a backend that is a GPU."""
    stream: Stream = cast("Any", backend).stream
    return stream


def borrowed(tensor: Any, stream: "Stream") -> Image:
    """A grey or BGR frame for work on that stream. Contiguous pixels are not copied."""
    return stream.borrow(_capsule(tensor, stream))


def downloaded(tensor: Any, gpu: str) -> Pixels:
    """It runs no kernel, so it also serves on a GPU that failed its trial."""
    stream = new_stream(gpu)
    return stream.copy_to_host(_capsule(tensor, stream))


def _capsule(tensor: Any, stream: "Stream") -> object:
    shape = tuple(tensor.shape)
    is_image = len(shape) > 1 and all(shape) and shape[2:] in ((), (1,), (3,), (4,))
    if not (is_image and str(tensor.dtype).endswith("uint8")):
        raise CascadeError(
            "an image must be uint8, of height x width or height x width x 1, 3 or 4, not "
            f"{tensor.dtype} of shape {shape}. For channels first, pass tensor.permute(1, 2, 0)."
        )
    # The tensor's library makes our stream wait for the caller's stream on the current device.
    with _on_its_device(tensor):
        return tensor.__dlpack__(stream=stream.handle)


def _on_its_device(tensor: Any) -> Any:
    """A context in which the tensor's GPU is the current one. In CuPy, its `device` is that."""
    torch, device = sys.modules.get("torch"), getattr(tensor, "device", None)
    if torch and isinstance(tensor, torch.Tensor):
        return torch.cuda.device(device)
    return device if hasattr(device, "__enter__") else nullcontext()
