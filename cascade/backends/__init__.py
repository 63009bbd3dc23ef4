"""The devices that can do the work, and the choice among them."""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from cascade import _cpu
from cascade.backends.cpu.backend import CpuBackend, select_instruction_set
from cascade.backends.protocol import Backend, DeviceError
from cascade.errors import OptionError
from cascade.progress import Progress, Warn, warn_only
from cascade.threads import thread_count

if TYPE_CHECKING:
    from cascade.backends.trial import Check

_DLPACK_CUDA = 2
# Twice the 0.35 s that making a context took on an H100, since the estimates of savings are rough.
GPU_START_SECONDS = 0.7


def gpu_of(image: Any) -> str | None:
    """The device that holds it, if that is a GPU."""
    kind, index = getattr(image, "__dlpack_device__", lambda: (0, 0))()
    return f"cuda:{index}" if kind == _DLPACK_CUDA else None


def _may_use_gpu(device: str, seconds_saved: float) -> bool:
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,4})?", str(device)):
        raise OptionError(f"the device must be auto, cpu, cuda or cuda:N, not {device!r}")
    return seconds_saved >= GPU_START_SECONDS if device == "auto" else device != "cpu"


def start_device(device: str, seconds_saved: float = 0) -> None:
    """Refuses a device that is not there. A GPU that may be wanted starts on another thread."""
    if _may_use_gpu(device, seconds_saved):
        from cascade.backends.cuda import device as cuda_device

        cuda_device.start(str(device))


def choose_device(
    device: str,
    seconds_saved: float = 0,
    progress: Progress = warn_only,
    checks: Callable[[], Iterable["Check"]] | None = None,
) -> str:
    """ "cpu" or "cuda:N", for a job that a running GPU would shorten by about this much.

    "auto" takes a GPU only if it passes the `checks`, which must run every kernel of the job. The
    default is those of training. They are asked for only then, so that a CPU job imports none.
    """
    if not _may_use_gpu(device, seconds_saved):
        return "cpu"
    from cascade.backends.cuda import device as cuda_device
    from cascade.backends.trial import TRAINING, try_out

    if device != "auto":
        return cuda_device.open_gpu(str(device)).name
    if not cuda_device.is_present():
        return "cpu"
    try:
        try_out(open_backend("cuda:0", 1), checks() if checks else TRAINING)
    except DeviceError as error:
        progress(falling_back(error))
        return "cpu"
    return "cuda:0"


def falling_back(error: DeviceError) -> Warn:
    return Warn(f"{error.cause}, so the CPU does the work. The results are the same.")


def open_backend(device: str, threads: int | None) -> Backend:
    """The backend for a result of `choose_device`."""
    if device == "cpu":
        return CpuBackend(threads)
    from cascade.backends.cuda.backend import CudaBackend

    return CudaBackend(device)


def describe() -> list[tuple[str, str]]:
    """What was built and what this machine offers, as labels and texts."""
    from cascade.backends.cuda import device as cuda_device

    usable = ", ".join(_cpu.instruction_sets())
    return [
        ("Instruction set", f"{select_instruction_set()} (usable: {usable})"),
        ("Threads", str(thread_count())),
        *cuda_device.describe(),
    ]
