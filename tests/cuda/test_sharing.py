"""We share a process with threads, other GPUs and other libraries, and leave them as they were."""

import contextlib
import ctypes
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from host_launcher import HostTensor
from random_models import generated_picture, random_model
from tiny_training import trained

import cascade
from cascade.backends.cuda import backend as cuda_backend
from cascade.backends.cuda import device as cuda_device

MODEL = random_model(0, "lbp")
IMAGE = np.dstack([generated_picture(np.random.default_rng(i), 60, 50, "noise") for i in range(3)])


def boxes(image, device="auto"):
    return cascade.Detector(MODEL, device, threshold=0).detect(image).boxes.tolist()


def test_threads_that_begin_together_get_each_tensor_on_the_stream_that_scans_it(
    host_gpu, monkeypatch
):
    class Tensor(HostTensor):
        def __dlpack__(self, stream):
            own.asked = stream
            return super().__dlpack__(stream)

    def open_together(*arguments):
        together.wait(30)
        return real_open(*arguments)

    def note_stream(scanner, gpu, model):
        own.scanning = gpu.stream.handle
        real_init(scanner, gpu, model)

    def detect(_):
        return boxes(Tensor(IMAGE), "cuda"), own.asked == own.scanning

    own, together = threading.local(), threading.Barrier(2)
    real_open, real_init = cuda_device._open.__wrapped__, cuda_backend.CudaScanner.__init__
    monkeypatch.setattr(cuda_device, "_open", open_together)
    monkeypatch.setattr(cuda_backend.CudaScanner, "__init__", note_stream)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(detect, range(2))) == [(boxes(IMAGE, "cpu"), True)] * 2


@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_a_torch_tensor_on_another_gpu_is_exported_with_that_gpu_current(
    counter, monkeypatch, device
):
    class OnSecondGpu(torch.Tensor):
        device = torch.device("cuda:1")

        def __dlpack_device__(self):
            return 2, 1

        def __dlpack__(self, stream):
            if current[-1] != self.device:
                raise BufferError("Can't export tensors on a different CUDA device index")
            return IMAGE.__dlpack__()

    @contextlib.contextmanager
    def made_current(device):
        current.append(device)
        yield
        current.pop()

    current, counter("devices").value = [torch.device("cuda:0")], 2
    monkeypatch.setattr(torch.cuda, "device", made_current)
    assert boxes(torch.tensor(IMAGE).as_subclass(OnSecondGpu), device) == boxes(IMAGE, "cpu")


@pytest.mark.gpu
def test_a_tensor_on_each_gpu(real_gpu):
    for index in range(torch.cuda.device_count()):
        assert boxes(torch.tensor(IMAGE, device=f"cuda:{index}")) == boxes(IMAGE, "cpu")
        assert torch.cuda.current_device() == 0


@pytest.mark.parametrize("callers_context", [0, 77])
def test_the_second_gpu_makes_no_context_on_the_first_and_the_caller_keeps_its_own(
    host_gpu, counter, callers_context
):
    def detect():
        library, context = ctypes.CDLL(host_gpu.kernels.__file__), ctypes.c_ssize_t()
        library.host_set_context(ctypes.c_ssize_t(callers_context))
        found = boxes(IMAGE, "cuda:1")
        library.host_get_context(ctypes.byref(context))
        return found, context.value

    gc.collect()  # earlier tests' streams would end on the first GPU
    counter("devices").value, counter("contexts").value = 2, 0
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(detect).result() == (boxes(IMAGE, "cpu"), callers_context)
    assert counter("contexts").value == 0b10


@pytest.mark.filterwarnings("ignore::cascade.CascadeWarning")
def test_training_gives_all_its_memory_back(counter):
    gc.collect()
    gc.disable()
    try:
        before, during = counter("used").value, []
        small = {"copies": 100, "num_neg": 40, "max_trees": 2, "features_per_stage": 30}
        trained("cuda", progress=lambda _: during.append(counter("used").value), **small)
        assert max(during) > before + 100_000 and counter("used").value == before
    finally:
        gc.enable()
