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
CORTEX_M4 = [
    *("arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
    *("-ffreestanding", "-nostdlib", *STRICT),
]
# Each with its conversion from BGR.
FORMATS = {
    "grey": cv2.COLOR_BGR2GRAY,
    "bgr": None,
    "rgb": cv2.COLOR_BGR2RGB,
    "bgra": cv2.COLOR_BGR2BGRA,
    "rgba": cv2.COLOR_BGR2RGBA,
}
BAD_ARGUMENT, SMALL_WORKSPACE, TOO_MANY_HITS, TOO_MANY_BOXES = -1, -2, -3, -4
NEEDS_COLOUR = -6


class Job(NamedTuple):
    model: int
    image: np.ndarray  # grey or BGR
    options: dict = {}  # noqa: RUF012 (never changed); the keywords of `Detector`
    format: str = "rgba"  # in which a colour image is given
    padding: int = 0  # bytes after each row
    spare_bytes: int = 0  # of workspace
    max_boxes: int = 4096


class Result(NamedTuple):
    cost: float  # seconds, or on the Cortex-M4 instructions
    workspace: int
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


def expected(models, job):
    model = models[job.model]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cascade.CascadeWarning)
        found = cascade.Detector(model, "cpu", 1, **job.options).detect(job.image)
    labels = [classes_of(model).index(name) for name in found.labels or ()]
    rows = zip(*found, labels or [-1] * len(found.boxes), strict=True)
    return [[*box.tolist(), float(score), label] for box, score, label in rows]


def _packed(job):
    pixels, name = job.image, "grey" if job.image.ndim == 2 else job.format
    if pixels.ndim == 3 and FORMATS[name] is not None:
        pixels = cv2.cvtColor(pixels, FORMATS[name])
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
        cost, workspace, count = numbers[at : at + 3]
        n_boxes = job.max_boxes if count == TOO_MANY_BOXES else max(0, int(count))
        boxes = np.reshape(numbers[at + 3 : at + 3 + 6 * n_boxes], (n_boxes, 6)).tolist()
        results.append(Result(cost, int(workspace), int(count), boxes))
        at += 3 + 6 * n_boxes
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
            f"export default (bytes) => run([{', '.join(self._names)}], bytes);\n"
        )

    def _write(self, jobs):
        (self.folder / "jobs.bin").write_bytes(b"".join(map(_packed, jobs)))

    def _runner(self, *command):
        def run(jobs):
            self._write(jobs)
            check(*command, folder=self.folder)
            return _unpacked(np.fromfile(self.folder / "results.bin"), jobs)

        return run

    def _build(self, *command):
        program = f"driver{len(list(self.folder.glob('driver*')))}"
        check(*command, "-o", program, "-I.", folder=self.folder)
        return self.folder / program

    def native(self, compiler, *flags):
        """Each of these gives a function from jobs to their results."""
        return self._runner(self._build(compiler, *STRICT, *flags, DRIVERS / "driver.c"))

    def cortex_m4(self, *flags, counting=False):
        need("qemu-system-arm")
        layout = "-Wl,-e,reset,--section-start=.vectors=0,-Ttext=0x100,-Tdata=0x20000000"
        program = self._build(*CORTEX_M4, *flags, layout, DRIVERS / "driver.c", "-lgcc")
        return self._runner(
            *("qemu-system-arm", "-M", "mps2-an386", "-display", "none", "-monitor", "none"),
            *(
                "-serial",
                "none",
                "-nic",
                "none",
                "-semihosting",
                *["-icount", "shift=0"] * counting,
            ),
            *("-kernel", program),
        )

    def node(self):
        script = (
            'import fs from "node:fs"; import run from "./models.mjs";'
            'const bytes = new Uint8Array(fs.readFileSync("jobs.bin"));'
            'fs.writeFileSync("results.bin", new Float64Array(run(bytes)));'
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
    check(*CORTEX_M4, *flags, "sized.c", "-o", "sized.elf", *linking, folder=folder)
    lines = check("arm-none-eabi-size", "-A", "sized.elf", folder=folder).splitlines()
    sections = {line.split()[0]: int(line.split()[1]) for line in lines if line.startswith(".")}
    assert not sections.get(".data") and not sections.get(".bss")
    return sections[".text"], sections[".rodata"]
