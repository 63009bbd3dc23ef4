"""Runs exported models in each place that they are meant for, and says what `Detector` finds."""

import json
import shutil
import struct
import subprocess
import warnings
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pytest

import cascade
from cascade.export.tables import classes_of

DRIVERS = Path(__file__).with_name("export")
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
BARE = ["-ffreestanding", "-nostdlib", *STRICT]
# Each with its conversion from BGR, in the order of cascade_format.
FORMATS = {
    "grey": cv2.COLOR_BGR2GRAY,
    "bgr": None,
    "rgb": cv2.COLOR_BGR2RGB,
    "bgra": cv2.COLOR_BGR2BGRA,
    "rgba": cv2.COLOR_BGR2RGBA,
    "rgb565": cv2.COLOR_BGR2BGR565,
    "rgb565_high_first": cv2.COLOR_BGR2BGR565,
    "yuyv": cv2.COLOR_BGR2YUV,
}
BAD_ARGUMENT, SMALL_WORKSPACE, TOO_MANY_HITS, TOO_MANY_BOXES = -1, -2, -3, -4
NEEDS_COLOUR = -6


class Board(NamedTuple):
    """One that QEMU emulates, and export/bare_metal.h starts."""

    compiler: str
    layout: str
    emulator: str

    def build(self, source, program, *flags, folder):
        linking = f"-Wl,-e,reset,{self.layout}", "-o", program, "-lgcc"
        check(
            *self.compiler.split(),
            *BARE,
            *flags,
            "-I.",
            f"-I{DRIVERS}",
            source,
            *linking,
            folder=folder,
        )
        need(self.emulator.split()[0])
        quiet = "-display none -monitor none -serial none -nic none -semihosting -icount shift=0"
        return [*self.emulator.split(), *quiet.split(), "-kernel", program]


BOARDS = {
    "Cortex-M4": Board(
        "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16",
        "--section-start=.vectors=0,-Ttext=0x100,-Tdata=0x20000000",
        "qemu-system-arm -M mps2-an386",
    ),
    "RISC-V": Board(
        "riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32 -mcmodel=medany",
        "--section-start=.vectors=0x80000000,-Ttext=0x80000100,-n,--no-relax",
        "qemu-system-riscv32 -M virt -bios none",
    ),
}


class Job(NamedTuple):
    model: int
    image: np.ndarray  # grey or BGR
    options: dict = {}  # noqa: RUF012 (never changed); the keywords of `Detector`
    format: str = "rgba"  # in which a colour image is given
    padding: int = 0  # bytes after each row
    spare_bytes: int = 0  # of workspace
    max_boxes: int = 4096


class Result(NamedTuple):
    cost: float  # seconds, or on a board instructions
    workspace: int
    stack: int  # on a board
    count: int
    boxes: list  # x, y, w, h, score, label


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def check(*command, folder):
    need(command[0])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=3600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def in_format(image, name):
    """A BGR image as a camera or a program would give it."""
    pixels = image if FORMATS[name] is None else cv2.cvtColor(image, FORMATS[name])
    if name == "yuyv":
        pixels[:, 1::2, 1] = pixels[:, 1::2, 2]
        return pixels[..., :2].copy()
    return pixels[..., ::-1].copy() if name == "rgb565_high_first" else pixels


def as_seen(image, name, needs_colour=True):
    """What cv2 makes of the image once it has that format."""
    if name == "yuyv":
        conversion = cv2.COLOR_YUV2BGR_YUYV if needs_colour else cv2.COLOR_YUV2GRAY_YUYV
        return cv2.cvtColor(in_format(image, name), conversion)
    if name.startswith("rgb565"):
        return cv2.cvtColor(in_format(image, "rgb565"), cv2.COLOR_BGR5652BGR)
    return image


def expected(models, job):
    model = models[job.model]
    image = as_seen(job.image, job.format, model.needs_colour)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cascade.CascadeWarning)
        found = cascade.Detector(model, "cpu", 1, **job.options).detect(image)
    labels = [classes_of(model).index(name) for name in found.labels or ()]
    rows = zip(*found, labels or [-1] * len(found.boxes), strict=True)
    return [[*box.tolist(), float(score), label] for box, score, label in rows]


def _packed(job):
    name = "grey" if job.image.ndim == 2 else job.format
    pixels = job.image if job.image.ndim == 2 else in_format(job.image, name)
    height, width = pixels.shape[:2]
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (0, max(0, job.padding))))
    rows = rows[:, : job.padding] if job.padding < 0 else rows
    option = job.options.get
    header = struct.pack(
        "<2d12i",
        option("scale_factor", 0),
        option("threshold") or (-1 if "threshold" in job.options else 0),
        *(*option("min_size", (0, 0)), *option("max_size", (0, 0)), option("keep_parts", 0)),
        *(job.model, width, height, rows.shape[1], list(FORMATS).index(name)),
        *(job.spare_bytes, job.max_boxes),
    )
    return header + rows.tobytes()


def _unpacked(numbers, jobs):
    results, at = [], 0
    for job in jobs:
        cost, workspace, stack, count = numbers[at : at + 4]
        n_boxes = job.max_boxes if count == TOO_MANY_BOXES else max(0, int(count))
        boxes = np.reshape(numbers[at + 4 : at + 4 + 6 * n_boxes], (n_boxes, 6)).tolist()
        results.append(Result(float(cost), int(workspace), int(stack), int(count), boxes))
        at += 4 + 6 * n_boxes
    return results


class Exported:
    """Models as headers and as modules, in a folder."""

    def __init__(self, models, folder):
        self.models, self.folder = models, folder
        self._names = [f"m{number}" for number in range(len(models))]
        for model, name in zip(models, self._names, strict=True):
            cascade.export(model, folder / f"{name}.h")
            cascade.export(model, folder / f"{name}.mjs")
        includes = "".join(f'#include "{name}.h"\n' for name in self._names)
        listed = ", ".join(f"&{name}_model" for name in self._names)
        (folder / "models.h").write_text(f"{includes}#define MODELS {listed}\n")
        imports = "".join(f'import * as {name} from "./{name}.mjs";\n' for name in self._names)
        shutil.copy(DRIVERS / "driver.mjs", folder)
        (folder / "models.mjs").write_text(
            f'{imports}import {{ run }} from "./driver.mjs";\n'
            f"export default (...given) => run([{', '.join(self._names)}], ...given);\n"
        )

    def _write(self, jobs):
        (self.folder / "jobs.bin").write_bytes(b"".join(map(_packed, jobs)))

    def _runner(self, *command):
        def run(jobs):
            self._write(jobs)
            check(*command, folder=self.folder)
            return _unpacked(np.fromfile(self.folder / "results.bin"), jobs)

        return run

    def _program(self):
        return self.folder / f"driver{len(list(self.folder.glob('driver*')))}"

    def native(self, compiler, *flags, emulator=()):
        """Each of these gives a function from jobs to their results."""
        program, source = self._program(), DRIVERS / "driver.c"
        check(compiler, *STRICT, *flags, source, "-o", program, "-I.", folder=self.folder)
        return self._runner(*emulator, program)

    def board(self, name, *flags):
        source = DRIVERS / "driver.c"
        return self._runner(
            *BOARDS[name].build(source, self._program(), *flags, folder=self.folder)
        )

    def node(self):
        script = (
            'import fs from "node:fs"; import run from "./models.mjs";'
            'const bytes = new Uint8Array(fs.readFileSync("jobs.bin"));'
            "const seconds = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;"
            'fs.writeFileSync("results.bin", new Float64Array(run(bytes, seconds)));'
        )
        return self._runner("node", "--input-type=module", "-e", script)

    def browser(self, page):
        script = """async () => {
            const { default: run } = await import("./models.mjs");
            const jobs = await fetch("jobs.bin");
            return JSON.stringify(run(new Uint8Array(await jobs.arrayBuffer())));
        }"""

        def run(jobs):
            self._write(jobs)
            return _unpacked(json.loads(page.evaluate(script)), jobs)

        return run


def code_bytes(model, folder, *flags):
    """The flash that a Cortex-M4 program pays for detection, without the tables and with libgcc."""
    cascade.export(model, folder / "sized.h")
    (folder / "sized.c").write_text(
        '#include "sized.h"\n'
        "int find(const uint8_t* pixels, int width, int height, cascade_format format,\n"
        "         const cascade_options* options, void* memory, size_t bytes, cascade_box* out) {\n"
        "  return cascade_detect(&sized_model, pixels, width, height, width, format, options,\n"
        "                        memory, bytes, out, 32);\n}\n"
    )
    linking = ["-ffunction-sections", "-Wl,-e,find,--gc-sections", "-lgcc"]
    if model.refiner:
        linking.append("-Wl,--unresolved-symbols=ignore-all")  # memcpy and memset
    compiler = BOARDS["Cortex-M4"].compiler.split()
    check(*compiler, *BARE, *flags, "sized.c", "-o", "sized.elf", *linking, folder=folder)
    lines = check("arm-none-eabi-size", "-A", "sized.elf", folder=folder).splitlines()
    sections = {line.split()[0]: int(line.split()[1]) for line in lines if line.startswith(".")}
    assert not sections.get(".data") and not sections.get(".bss")
    return sections[".text"], sections[".rodata"]
