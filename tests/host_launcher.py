"""Builds the CUDA sources for the host, and puts the result in the place of a GPU.

Objects are kept in build/cuda-host under the hash of all that goes into them.
"""

import ctypes
import hashlib
import os
import re
import subprocess
import sysconfig
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import nanobind

ROOT = Path(__file__).resolve().parents[1]
EXT = ROOT / "cascade" / "ext"
LAUNCHER = ROOT / "tests" / "cuda" / "host"
CACHE = ROOT / "build" / "cuda-host"
COMPILER = os.environ.get("CXX", "c++")

NANOBIND = Path(nanobind.source_dir()).parent
COMMON = ["-std=c++17", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", f"-I{EXT}"]
PYTHON = [
    f"-isystem{sysconfig.get_path('include')}",
    f"-isystem{NANOBIND / 'include'}",
    f"-isystem{NANOBIND / 'ext' / 'robin_map' / 'include'}",
    "-DNB_DOMAIN=host_launcher",
]
STRICT = ["-Wall", "-Wextra", "-Werror"]
KERNELS = [*STRICT, f"-I{LAUNCHER}", "-ffp-contract=off", "-x", "c++"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def _make(name, flags, inputs, depends_on=()):
    """Runs the compiler unless its output is there. Several processes may do so at once."""
    digest = hashlib.sha256(repr([COMPILER, nanobind.__version__, flags]).encode())
    for path in [*inputs, *depends_on]:
        digest.update(path.read_bytes())
    output = CACHE / f"{digest.hexdigest()[:16]}-{name}"
    if not output.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = output.with_suffix(f".{os.getpid()}")
        subprocess.run([COMPILER, *flags, *inputs, "-o", draft], check=True)
        draft.replace(output)
    return output


def build(sanitized=False, replacement=None):
    """The module's path. `replacement` is a file to compile in place of the one of its name."""
    headers = sorted(
        [
            *EXT.glob("core/**/*.h*"),
            *EXT.glob("common/*"),
            *EXT.glob("cuda/*.*h*"),
            *LAUNCHER.glob("*.h"),
        ]
    )
    module_flags = ["-DCASCADE_HOST_LAUNCHER", '-DCASCADE_BUILT_WITH="the host launcher"']
    kernel_flags = ["-O1", "-g1", *SANITIZERS] if sanitized else ["-O2"]
    jobs = [
        (NANOBIND / "src" / "nb_combined.cpp", PYTHON, []),
        (EXT / "cuda" / "module.cpp", [*PYTHON, *STRICT, *module_flags], headers),
        (LAUNCHER / "launcher.cpp", ["-O2", *STRICT], [LAUNCHER / "cuda_runtime.h"]),
        (LAUNCHER / "runtime.cpp", STRICT, [LAUNCHER / "cuda_runtime.h"]),
    ]
    for source in sorted(EXT.glob("cuda/*.cu")):
        chosen = replacement if replacement and replacement.name == source.name else source
        jobs.append((chosen, [*kernel_flags, *KERNELS], headers))

    def compile_one(job):
        source, flags, depends_on = job
        return _make(f"{source.stem}.o", ["-c", *COMMON, *flags], [source], depends_on)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_one, jobs))
    return _make("_cuda.so", ["-shared", *(SANITIZERS if sanitized else [])], objects)


def load(path):
    spec = spec_from_file_location("host_launcher._cuda", path)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def counter(kernels, name):
    """A number of runtime.cpp, such as operations, waits, used or capacity. See its `value`."""
    return ctypes.c_int64.in_dll(ctypes.CDLL(kernels.__file__), f"host_{name}")


def all_kernels(kernels):
    """The signature of every kernel in the sources, by the number that runtime.cpp knows it by."""
    sources = "".join(path.read_text() for path in EXT.glob("cuda/*.cu*"))
    names = re.findall(r"__global__ void __launch_bounds__\(.*?\)\s+(\w+)\(", sources)
    assert len(names) == sources.count("__global__")
    symbols = subprocess.check_output(["nm", "--demangle", kernels.__file__], text=True)
    scope = re.escape("cascade::gpu::(anonymous namespace)::")
    pattern = rf"^(\w+) t (?:void )?{scope}((?:{'|'.join(names)})\b.*\))$"
    found = {int(at, 16): name for at, name in re.findall(pattern, symbols, re.MULTILINE)}
    assert Counter(re.match(r"\w+", name)[0] for name in found.values()) >= Counter(names)
    return found


def launched(kernels):
    """The numbers of the kernels that were launched since the last call."""
    take = ctypes.CDLL(kernels.__file__).host_take_launched
    take.restype = ctypes.c_int64
    return set(iter(take, 0))


class HostTensor:
    """An array that claims to be on a GPU, as the host launcher's memory is."""

    def __init__(self, array, gpu=0):
        self.array, self.shape, self.dtype, self.gpu = array, array.shape, array.dtype, gpu

    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, stream):
        return self.array.__dlpack__()
