"""What users are told when a GPU cannot be had."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import cascade
from cascade.backends import choose_device
from cascade.backends.cuda import device as cuda_device


@pytest.fixture
def machine(monkeypatch):
    """Sets what the kernels report, as if they were installed."""

    def with_devices(devices):
        kernels = SimpleNamespace(BUILT_WITH="nvcc 13.0 for sm_90 PTX", devices=devices)
        monkeypatch.setattr(cuda_device, "_load_kernels", lambda: kernels)

    monkeypatch.setattr(cuda_device, "_open", cuda_device._open.__wrapped__)
    monkeypatch.setattr(cuda_device, "_load_kernels", cuda_device._load_kernels.__wrapped__)
    return with_devices


def assert_refused(message, device="cuda"):
    with pytest.raises(cascade.CascadeError, match=message):
        choose_device(device, 0)


def test_without_the_kernels(machine, monkeypatch):
    monkeypatch.setitem(sys.modules, "cascade._cuda", None)
    assert_refused("no CUDA kernels.*CASCADE_CUDA=ON")
    assert "no CUDA kernels" in dict(cuda_device.describe())["CUDA"]
    assert not cuda_device.is_present()


def test_without_a_driver(machine):
    def no_driver():
        raise cuda_device.explained("CUDA driver version is insufficient", False)

    machine(no_driver)
    assert_refused("version is insufficient.*nvidia-smi.*nvcc 13.0")
    assert not cuda_device.is_present()


def test_a_full_device_says_so(counter, monkeypatch):
    monkeypatch.setattr(cuda_device, "_open", cuda_device._open.__wrapped__)
    counter("capacity").value = 0
    assert_refused("cuda:0 cannot be used: the GPU ran out of memory")
    assert "out of memory" in dict(cuda_device.describe())["GPU"]


def test_a_device_that_is_not_there(machine):
    machine(lambda: ["Orin"])
    assert_refused("no device cuda:1; this machine has cuda:0", "cuda:1")
    with pytest.raises(ValueError, match="no device cuda:-1"):
        cascade.nms(np.ones((1, 5)), 0.5, device_id=-1)


def test_a_device_is_described(gpu):
    assert gpu.description.startswith("cuda:0 (") and "MiB" in gpu.description
    assert gpu.stream.free_memory() > 0
