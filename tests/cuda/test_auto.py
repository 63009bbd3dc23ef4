"""Every branch of the device "auto", with the CPU standing in for a GPU."""

import drawn
import numpy as np
import pytest
from click.testing import CliRunner
from random_models import generated_picture, random_model

import cascade
from cascade.backends import choose_device, start_device
from cascade.backends.cpu.backend import CpuBackend
from cascade.backends.cuda import backend as cuda_backend
from cascade.backends.cuda import device as cuda_device
from cascade.backends.protocol import DeviceError
from cascade.cli.main import main
from cascade.detection import scan
from cascade.detection.scan import Scales, Scan
from cascade.media.video import VideoFrame
from cascade.progress import Note, Warn
from cascade.training import stage_trainer
from cascade.training.budget import seconds_saved_by_gpu
from cascade.training.options import resolve

MODEL = random_model(0, "lbp")
FRAMES = [generated_picture(np.random.default_rng(i), 60, 50, "noise") for i in range(9)]


@pytest.fixture
def fake_gpu(monkeypatch):
    class FakeGpu(CpuBackend):
        name, batch_pixels, batches_ahead = "cuda:0", 6000, 1
        opened, scans, fails_at, fails_late, blurs = 0, 0, None, False, False

        def __init__(self, device):
            super().__init__(1)
            self.description = "cuda:0 (fake)"
            FakeGpu.opened += 1

        def upload(self, pixels):
            return super().upload(pixels // 8 if self.blurs else pixels)

        def scanner(self, model):
            scanner = super().scanner(model)
            start_scan = scanner.start_scan

            def fail():
                raise DeviceError("cuda:0 ran out of memory")

            def counted(*arguments):
                FakeGpu.scans += 1
                if FakeGpu.fails_at is None or FakeGpu.scans < FakeGpu.fails_at:
                    return start_scan(*arguments)
                return fail if FakeGpu.fails_late else fail()

            scanner.start_scan = counted
            return scanner

    monkeypatch.setattr(cuda_backend, "CudaBackend", FakeGpu)
    monkeypatch.setattr(cuda_device, "is_present", lambda: True)
    monkeypatch.setattr(cuda_device, "start", lambda device: None)
    monkeypatch.setattr(cuda_device, "open_gpu", lambda device: FakeGpu)
    return FakeGpu


def test_a_small_job_leaves_the_gpu_alone_and_a_large_one_takes_it(fake_gpu):
    assert choose_device("auto", 0.1) == choose_device("cpu", 100) == "cpu"
    assert fake_gpu.opened == 0
    assert choose_device("auto", 100) == choose_device("cuda", 0) == "cuda:0"


def test_without_a_gpu_nothing_is_said(fake_gpu, monkeypatch):
    monkeypatch.setattr(cuda_device, "is_present", lambda: False)
    assert choose_device("auto", 100, pytest.fail) == "cpu"


@pytest.mark.parametrize(("fault", "cause"), [("blurs", "LBP wrong"), ("fails_at", "memory")])
def test_a_gpu_that_fails_its_trial_is_passed_over_with_a_warning(fake_gpu, fault, cause):
    setattr(fake_gpu, fault, 1)
    with pytest.warns(cascade.CascadeWarning, match=f"{cause}, so the CPU"):
        assert choose_device("auto", 100) == "cpu"


def test_a_gpu_is_started_early_only_if_it_may_be_used(monkeypatch):
    started = []
    monkeypatch.setattr(cuda_device, "start", started.append)
    for device, seconds in ("auto", 0.1), ("cpu", 100), ("auto", 100), ("cuda:1", 0):
        start_device(device, seconds)
    assert started == ["auto", "cuda:1"]
    with pytest.raises(ValueError, match="auto, cpu, cuda or cuda:N"):
        start_device("gpu")


@pytest.mark.parametrize(
    ("config", "threads", "device"),
    [("accurate", 16, "cuda:0"), ("default", 2, "cuda:0"), ("opencv", 16, "cpu")],
)
def test_training_is_judged_by_its_recipe_and_the_threads(fake_gpu, config, threads, device):
    assert choose_device("auto", seconds_saved_by_gpu(resolve(config), threads)) == device


@pytest.mark.parametrize(
    ("size", "n_frames", "threads", "device"),
    [
        ((640, 480), 10**6, 16, "cpu"),
        ((640, 480), 1000, 1, "cuda:0"),
        ((1920, 1080), 1, 2, "cpu"),
        ((1920, 1080), 1000, 16, "cuda:0"),
    ],
)
def test_detection_is_judged_by_its_frames(fake_gpu, size, n_frames, threads, device):
    chosen = Scan(MODEL, "auto", threads)
    next(chosen.many([np.zeros(size[::-1], np.uint8)], Scales(least=(400, 400)), n_frames))
    assert chosen.device == device


def test_a_detector_decides_once(fake_gpu, monkeypatch):
    detector = cascade.Detector(MODEL)
    detector.detect(FRAMES[0])
    monkeypatch.setattr(scan, "seconds_saved_by_gpu", lambda *_: 100)
    list(detector.detect_many(FRAMES))
    assert detector.device == "cpu" and fake_gpu.opened == 0


def boxes_on(chosen):
    return [found.boxes.tolist() for found in chosen.many(FRAMES, Scales())]


@pytest.mark.parametrize("late", [False, True])
def test_detection_goes_on_with_the_cpu_and_loses_no_frame(fake_gpu, monkeypatch, late):
    monkeypatch.setattr(scan, "seconds_saved_by_gpu", lambda *_: 100)
    fake_gpu.fails_at, fake_gpu.fails_late = 5, late
    chosen = Scan(MODEL, "auto")
    with pytest.warns(cascade.CascadeWarning, match="out of memory, so the CPU") as caught:
        assert boxes_on(chosen) == boxes_on(Scan(MODEL, "cpu"))
    assert chosen.device == "cpu" and len(caught) == 1
    with pytest.raises(cascade.CascadeError, match=r"out of memory\. Use --device cpu"):
        boxes_on(Scan(MODEL, "cuda"))


def test_a_camera_goes_on_with_the_cpu_too(fake_gpu, monkeypatch, tmp_path):
    def camera(_):
        return (VideoFrame(np.dstack([grey] * 3), n, 0, 25) for n, grey in enumerate(FRAMES))

    monkeypatch.setattr(scan, "seconds_saved_by_gpu", lambda *_: 100)
    monkeypatch.setattr("cascade.media.frames._camera_frames", camera)
    MODEL.save(tmp_path / "model.xml")
    fake_gpu.fails_at = 5
    result = CliRunner().invoke(main, ["detect", "0", "--json", "-m", tmp_path / "model.xml"])
    assert (result.exit_code, len(result.stdout.splitlines())) == (0, len(FRAMES))
    assert "Scanning on cuda:0" in result.stderr and "out of memory, so the CPU" in result.stderr


def test_training_goes_on_with_the_cpu_and_gives_the_same_model(fake_gpu, monkeypatch):
    def train(device):
        return cascade.train(*drawn.task(), device=device, progress=events.append, **drawn.QUICK)

    monkeypatch.setattr(stage_trainer, "seconds_saved_by_gpu", lambda *_: 100)
    events, fake_gpu.fails_at = [], 8
    model = train("auto")
    assert Note("Device: cuda:0 (fake)") in events
    assert sum(isinstance(event, Warn) and "so the CPU" in event.text for event in events) == 1
    assert model == train("cpu")
    with pytest.raises(cascade.CascadeError, match="out of memory"):
        train("cuda")
