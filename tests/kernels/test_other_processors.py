"""The instruction sets that this machine may lack, emulated and compared with the baseline."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
EXT = HERE.parents[1] / "cascade" / "ext"
FLAGS = [
    "-std=c++17",
    "-O1",
    "-ffp-contract=off",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-Wno-psabi",
    f"-I{EXT}",
]


def compare(folder, compiler, name, extra_flags=(), emulator=()):
    def build(*arguments):
        subprocess.run([compiler, *FLAGS, *map(str, arguments)], cwd=folder, check=True)

    kernels = EXT / "cpu/kernels/all.cpp"
    build("-c", "-DCASCADE_ISA=baseline", kernels, "-o", "baseline.o")
    build("-c", f"-DCASCADE_ISA={name}", *extra_flags, kernels, "-o", "other.o")
    build(
        "-static",
        f"-DOTHER={name}",
        HERE / "compare_sets.cpp",
        EXT / "cpu/scan_plan.cpp",
        "baseline.o",
        "other.o",
    )
    result = subprocess.run([*emulator, folder / "a.out"], capture_output=True, text=True)
    assert result.stdout == f"{name} equals the baseline\n"


def test_neon_under_qemu(tmp_path):
    if not (shutil.which("aarch64-linux-gnu-g++") and shutil.which("qemu-aarch64")):
        pytest.skip("needs Debian's g++-aarch64-linux-gnu and qemu-user")
    compare(tmp_path, "aarch64-linux-gnu-g++", "neon", emulator=["qemu-aarch64"])


def test_avx512_on_simde(tmp_path):
    if not (shutil.which("g++") and Path("/usr/include/simde").is_dir()):
        pytest.skip("needs g++ and Debian's libsimde-dev")
    compare(tmp_path, "g++", "avx512", ["-include", HERE / "emulated_avx512.hpp"])


WITHOUT_AVX = """
import numpy as np, cascade
from cascade import _cpu
from cascade.model.formats.write import to_xml
random = np.random.default_rng(0)
objects = random.integers(0, 200, (80, 9, 9), np.uint8)
objects[:, 3:6] += 30
scene = random.integers(0, 200, (60, 70), np.uint8)
small = dict(size=(9, 9), stages=2, copies=200, num_neg=200, features_per_stage=64, tree_budget=3)
print(_cpu.instruction_sets()[-1])
for feature in "lbp", "haar":
    model = cascade.train(objects, [scene], feature=feature, progress=lambda _: None, **small)
    print(to_xml(model))
    for merge in "nms", "group":
        print(cascade.Detector(model, merge=merge, threshold=0).detect(scene).boxes.tolist())
"""


def test_the_module_runs_on_a_processor_without_avx(monkeypatch):
    """Only the order of linking keeps AVX code out of the inline functions that all sets share."""
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("needs an x86-64 machine and Debian's qemu-user")
    monkeypatch.delenv("OPENBLAS_CORETYPE", raising=False)  # it can force AVX on NumPy
    native, emulated = (
        subprocess.check_output([*emulator, sys.executable, "-c", WITHOUT_AVX], text=True)
        for emulator in ([], ["qemu-x86_64", "-cpu", "Nehalem"])
    )
    assert emulated.split("\n") == ["baseline", *native.split("\n")[1:]]
