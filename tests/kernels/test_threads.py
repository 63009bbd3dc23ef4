import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from random_models import generated_picture, random_model

import cascade
from cascade import _cpu
from cascade.backends.cpu.backend import CpuBackend
from cascade.threads import MAX_THREADS, cpu_quota

PATCHES = np.random.default_rng(0).integers(0, 256, (3000, 6, 6), np.uint8)
needs_linux = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux")


def thread_ids():
    return {task.name for task in Path("/proc/self/task").iterdir()}


def holds_in_a_forked_child(check):
    child = os.fork()
    if child == 0:
        signal.alarm(60)
        try:
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@needs_linux
def test_the_pool_lasts_and_a_forked_child_gets_its_own():
    expected = _cpu.digests(PATCHES, 4)

    def starts_three_threads_once():
        same = np.array_equal(_cpu.digests(PATCHES, 4), expected)
        started = thread_ids()
        _cpu.digests(PATCHES, 4)
        return same and len(started) == 4 and thread_ids() == started

    assert holds_in_a_forked_child(starts_three_threads_once)


def test_callers_share_the_pool_and_an_error_reaches_only_its_own():
    backend, forwards = CpuBackend(3), np.arange(len(PATCHES))

    def work(number):
        if number % 5 == 0:
            with pytest.raises(ValueError, match="does not exist"):
                backend.gather([(PATCHES, forwards + 1)])
        order = np.roll(forwards, number)
        return np.array_equal(backend.gather([(PATCHES, order)]), PATCHES[order])

    with ThreadPoolExecutor(4) as callers:
        assert all(callers.map(work, range(200)))


@needs_linux
def test_a_child_forked_during_a_first_detection_can_detect(monkeypatch):
    image = generated_picture(np.random.default_rng(0), 60, 50, "noise")
    detector = cascade.Detector(random_model(0, "lbp"), threshold=0)
    inside, forked, scanner = threading.Event(), threading.Event(), CpuBackend.scanner

    def paused(backend, model):
        if not inside.is_set():
            inside.set()
            forked.wait()
        return scanner(backend, model)

    monkeypatch.setattr(CpuBackend, "scanner", paused)
    with ThreadPoolExecutor(1) as other:
        other.submit(detector.detect, image)
        assert inside.wait(60)
        detected = holds_in_a_forked_child(lambda: len(detector.detect(image).boxes))
        forked.set()
    assert detected


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, MAX_THREADS),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        (
            "5:cpuset:/x\n4:cpu,cpuacct:/docker/x",
            {"cpu,cpuacct/cpu.cfs_quota_us": "20000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, MAX_THREADS),
        ("", {}, MAX_THREADS),
    ],
)
def test_a_containers_quota_is_read(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(str(tmp_path)) == expected


def test_the_quota_limits_the_default_but_not_what_is_asked(monkeypatch):
    monkeypatch.setattr(cascade.threads, "cpu_quota", lambda: 1)
    assert (cascade.threads.thread_count(), cascade.threads.thread_count(7)) == (1, 7)


def test_nms_uses_the_instruction_set_that_is_asked_for(monkeypatch):
    for name in _cpu.instruction_sets():
        monkeypatch.setenv("CASCADE_ISA", name)
        cascade.nms(np.ones((2, 5)), 0.5)
        assert _cpu.instruction_set() == name
