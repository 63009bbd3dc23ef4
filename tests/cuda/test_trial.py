"""The trial runs every kernel, and notices when one is wrong."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import host_launcher
import numpy as np
import pytest
from click.testing import CliRunner
from host_launcher import HostTensor
from random_models import generated_picture, random_model
from random_networks import proposed_face_model, random_refiner
from tiny_training import trained

import cascade
from cascade.backends import choose_device, open_backend, trial
from cascade.backends.cuda import device as cuda_device
from cascade.backends.protocol import DeviceError
from cascade.cli.main import main
from cascade.detection.trial import ALL_CHECKS, checks_for_tensors

HERE = Path(__file__).parent
IMAGE = np.dstack([generated_picture(np.random.default_rng(i), 70, 60, "noise") for i in range(4)])
MODELS = {"lbp": random_model(0, "lbp"), "haar": random_model(0, "haar", tilted=True)}
MODELS["refined"] = replace(MODELS["lbp"], refiner=random_refiner(reach=4))
MODELS["proposed"] = proposed_face_model()


@pytest.fixture
def plant(host_gpu, counter):
    """Makes the first kernel of a name do nothing."""
    kernels = host_launcher.all_kernels(host_gpu.kernels)

    def plant(name):
        counter("faulty").value = next(at for at, text in kernels.items() if text.startswith(name))

    return plant


def launched_by(gpu, work):
    host_launcher.launched(gpu.kernels)
    work()
    return host_launcher.launched(gpu.kernels)


def test_a_fault_in_any_kernel_is_caught(host_kernels):
    command = [sys.executable, HERE / "planted.py", host_kernels.__file__]
    env = {**os.environ, "PYTHONPATH": str(HERE.parent), "OPENBLAS_NUM_THREADS": "1"}
    results = json.loads(subprocess.check_output(command, env=env))
    assert len(results) == 2 * len(host_launcher.all_kernels(host_kernels))
    assert {fault: result for fault, result in results.items() if result != "caught"} == {}


@pytest.mark.filterwarnings("ignore::cascade.CascadeWarning")
@pytest.mark.parametrize("feature", ["lbp", "haar"])
def test_training_launches_no_kernel_that_its_trial_does_not(host_gpu, feature):
    small = {"copies": 100, "num_neg": 40, "max_trees": 2, "features_per_stage": 30}
    job = launched_by(host_gpu, lambda: trained("cuda", feature=feature, **small))
    assert len(job) > 15 and job <= launched_by(host_gpu, lambda: choose_device("auto", 100))


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_detection_launches_no_kernel_that_its_trial_does_not(host_gpu, model):
    detector, backend = cascade.Detector(model, "cuda", enlarge=1.2), open_backend("cuda:0", 1)
    job = launched_by(host_gpu, lambda: detector.detect(HostTensor(IMAGE)))
    tried = launched_by(host_gpu, lambda: trial.try_out(backend, checks_for_tensors(model)))
    assert len(job) > 5 and job <= tried


def test_a_wrong_training_kernel_leaves_the_job_to_the_cpu(plant):
    plant("find_least_active")
    with pytest.warns(cascade.CascadeWarning, match="trial of boosting with LBP wrong, so the CPU"):
        assert choose_device("auto", 100) == "cpu"


@pytest.mark.parametrize("kernel", ["later_stages", "pack_pixels"])
def test_a_wrong_kernel_leaves_tensors_to_the_cpu(plant, kernel):
    detector = cascade.Detector(MODELS["lbp"], threshold=0)
    expected = detector.detect(IMAGE[::-1])
    plant(kernel)
    with pytest.warns(cascade.CascadeWarning, match="wrong, so the CPU") as caught:
        found = [detector.detect(HostTensor(IMAGE[::-1])) for _ in range(2)]
    assert len(caught) == 1 and len(expected)
    assert all(map(np.array_equal, found[0], expected))


def test_tensors_go_on_with_the_cpu_when_the_gpu_is_full(host_gpu, counter):
    images = [IMAGE[:30, :30], IMAGE, IMAGE[:40]]
    detector = cascade.Detector(MODELS["lbp"], threshold=0)
    results = detector.detect_many(map(HostTensor, images))
    found = [next(results)]
    counter("capacity").value = 0
    with pytest.warns(cascade.CascadeWarning, match="out of memory, so the CPU"):
        found += results
    expected = detector.detect_many(images)
    assert [each.boxes.tolist() for each in found] == [each.boxes.tolist() for each in expected]


def test_any_error_in_a_trial_counts_as_a_failure(host_gpu):
    check = trial.Check("sums", lambda backend: {"cpu": 1}[backend.name])
    with pytest.raises(DeviceError, match=r"cuda:0 failed its trial of sums \(KeyError"):
        trial.try_out(open_backend("cuda:0", 1), [check])


def test_info_prints_a_row_for_each_check(gpu):
    result = CliRunner().invoke(main, ["info", "--check"])
    assert result.exit_code == 0, result.output
    assert result.stdout.count("same as the CPU") == len(ALL_CHECKS) * len(cuda_device.names())


def test_info_names_the_check_that_fails(plant):
    plant("warp_crops")
    result = CliRunner().invoke(main, ["info", "--check"])
    (failed,) = (line for line in result.stdout.splitlines() if "FAILED" in line)
    assert result.exit_code == 1 and "making samples" in failed and "bug report" in result.stderr


def test_info_without_a_gpu_says_why(counter):
    counter("devices").value = 0
    result = CliRunner().invoke(main, ["info", "--check"])
    assert result.exit_code == 0
    assert "the driver lists none" in result.stdout and "no GPU to check" in result.stdout
