"""A test that takes `gpu` runs twice: on the host launcher, and under `-m gpu` on a real device."""

import os
from functools import cache, partial

import pytest

from cascade.backends.cuda import device as cuda_device
from cascade.errors import CascadeError


@pytest.fixture(scope="session")
def host_kernels():
    import host_launcher

    # The tests of the sanitized builds name theirs.
    path = os.environ.get("CASCADE_HOST_MODULE") or host_launcher.build()
    kernels = host_launcher.load(path)
    kernels.raise_failures_as(cuda_device.explained)
    return kernels


@pytest.fixture
def host_gpu(host_kernels, monkeypatch):
    monkeypatch.setattr(cuda_device, "_load_kernels", lambda: host_kernels)
    monkeypatch.setattr(cuda_device, "_open", cache(cuda_device._open.__wrapped__))
    return cuda_device.open_gpu("cuda")


@pytest.fixture
def counter(host_gpu):
    """The host launcher's numbers by name. Each is set back after the test."""
    import host_launcher

    counter = partial(host_launcher.counter, host_gpu.kernels)
    before = {name: counter(name).value for name in ("capacity", "devices", "faulty")}
    yield counter
    for name, value in before.items():
        counter(name).value = value


@pytest.fixture
def real_gpu():
    try:
        return cuda_device.open_gpu("cuda")
    except CascadeError as error:
        if os.environ.get("CASCADE_REQUIRE_GPU") == "1":
            raise
        pytest.skip(f"needs a GPU: {str(error).partition('. ')[0]}")


@pytest.fixture(params=["host", pytest.param("device", marks=pytest.mark.gpu)])
def gpu(request):
    """Whichever it is, the library finds it as the device "cuda"."""
    return request.getfixturevalue("real_gpu" if request.param == "device" else "host_gpu")
