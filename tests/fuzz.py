"""Loads mutated models, refiners, .vec files and labels, and detects with whatever is accepted.

    python tests/fuzz.py 100000 [--first N] [MORE_MODELS.xml ...]

A case may be refused with CascadeError. Any other exception, a crash or a hang is a failure.
Case N is always the same file, so `python tests/fuzz.py 1 --first N` repeats it. To catch faults
in native code too, run this against an extension built with CASCADE_SANITIZE=ON.
"""

import argparse
import dataclasses
import faulthandler
import random
import re
import shutil
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from labelled_data import WRITERS, write_mot
from random_models import generated_picture, random_model
from random_networks import random_proposer, random_refiner

import cascade
from cascade.data.crops import patches
from cascade.data.formats.vec import write_vec
from cascade.data.inputs import read_inputs
from cascade.media.images import write_image
from cascade.model.formats.old import to_old_xml
from cascade.model.formats.write import to_xml

HANG_SECONDS = 60
NUMBER = re.compile(rb"-?\d+\.?\d*(?:e[+-]?\d+)?")
EDGE_VALUES = [0, 1, -1, 2, 3, 255, 256, 1024, 1025, 32767, 65536, 2**31 - 1, -(2**31), 2**31]
EDGE_VALUES += [2**32, 2**63, 10**9, 10**400, 0.5, 1e-45, 3e38, -3e38, 1e39, "nan", "inf", "", "x"]
INFO = b"""# boxes
a.png 2 4 6 24 24 40 20 30 28
b c.png 1 0 0 33 31
"a.png" 1 50.5 30 20 22
b c.png 0
"""


def change_number(content, rng):
    """The mutation that most often leaves a file loadable, and so reaches the scan."""
    numbers = list(NUMBER.finditer(content))
    if not numbers:
        return content
    number = rng.choice(numbers)
    if re.fullmatch(rb"-?\d{1,9}", number[0]) and rng.random() < 0.6:
        value = int(number[0]) + rng.randint(-3, 3)
    else:
        value = rng.choice(EDGE_VALUES)
    return content[: number.start()] + str(value).encode() + content[number.end() :]


def change_header(content, rng):
    start = rng.choice([0, 4])
    value = rng.choice([rng.choice(EDGE_VALUES[:15]), rng.randrange(1, 40) ** 2])
    return content[:start] + (value % 2**32).to_bytes(4, "little") + content[start + 4 :]


def change_lines(content, rng):
    lines = content.splitlines(keepends=True) or [b""]
    start, source = rng.randrange(len(lines)), rng.randrange(len(lines))
    lines[start : start + rng.randrange(4)] = lines[source : source + rng.randrange(4)]
    return b"".join(lines)


def change_bytes(content, rng):
    start = rng.randint(0, len(content))
    if rng.random() < 0.2:
        return content[:start]
    return content[:start] + rng.randbytes(rng.randrange(4)) + content[start + rng.randrange(4) :]


def change_word(content, rng):
    """Another key, tag or name of the same file, or another type of value."""
    words = list(re.finditer(rb"[A-Za-z_]{1,20}", content))
    if not words:
        return content
    word, other = rng.choice(words), rng.choice([rng.choice(words)[0], b"null", b"[]", b"{}", b""])
    return content[: word.start()] + other + content[word.end() :]


# Each format's file to change, within its data set.
LABELS = {
    "yolo": "train/labels/a.txt",
    "voc": "Annotations/a.xml",
    "coco": "annotations/instances_train2017.json",
    "csv": "labels.csv",
    "labelme": "images/a.json",
    "cvat": "annotations.xml",
    "dlib": "annotations.xml",
    "label studio": "result.json",
    "cvat yolo": "obj.data",
    "edge impulse": "images/bounding_boxes.labels",
    "createml": "_annotations.createml.json",
    "via": "via.json",
    "label studio tasks": "project-1.json",
    "mot": "gt/gt.txt",
}
MUTATIONS = {
    **{kind: [change_number, change_word] * 2 + [change_lines, change_bytes] for kind in LABELS},
    "refiner": [change_number] * 4 + [change_word, change_lines, change_bytes],
    ".xml": [change_number] * 6 + [change_lines, change_bytes],
    ".vec": [change_header, change_bytes],
    ".txt": [change_number] * 4 + [change_lines, change_bytes],
}


def clean_models():
    lbp = random_model(0, "lbp", n_stages=2)
    models = [lbp, dataclasses.replace(lbp, margin=(2, 1), threshold=1.5)]
    models.append(random_model(1, "lbp", (9, 30), depth=3, n_stages=2))
    haar = [
        random_model(2, "haar", (20, 20), n_stages=2),
        random_model(3, "haar", (25, 10), depth=2, tilted=True, n_stages=2),
    ]
    return [*map(to_xml, models + haar), *map(to_old_xml, haar)]


def clean_refined_models():
    """Small cascades, so that most changes hit the refiner."""
    model, shapes = random_model(0, "lbp", n_stages=1), ((3, 2, 4), (2, 1, 3))
    small = partial(random_refiner, shapes=shapes, side=9, stages=1)
    refiners = small(channels=1, reach=3), small(classes=("a", "b & c"), looks=2)
    models = [dataclasses.replace(model, refiner=refiner) for refiner in refiners]
    dense = {"proposer": random_proposer(shapes=shapes), "refiner": small(stages=0)}
    return [*map(to_xml, models), to_xml(dataclasses.replace(model, **dense))]


class Fuzzer:
    def __init__(self, folder, more_models):
        self.folder = folder
        rng = np.random.default_rng(0)
        self.pictures = [generated_picture(rng, 83, 61, kind) for kind in ("smooth", "bright")]
        write_image(folder / "a.png", self.pictures[0])
        write_image(folder / "b c.png", self.pictures[1])
        write_vec(folder / "clean.vec", rng.integers(0, 256, (5, 12, 12), np.uint8))
        self.background = generated_picture(rng, 64, 64, "noise")
        self.detector = cascade.Detector(random_model(0, "lbp", (6, 6)), "cpu", 1)
        self.clean = {
            ".xml": clean_models() + [path.read_bytes() for path in more_models],
            ".vec": [(folder / "clean.vec").read_bytes()],
            ".txt": [INFO],
            "refiner": clean_refined_models(),
        }
        for kind, name in LABELS.items():
            (WRITERS | {"mot": write_mot})[kind](folder / kind)
            self.clean[kind] = [(folder / kind / name).read_bytes()]

    def write_case(self, number):
        rng = random.Random(number)
        kind = rng.choice(
            [".xml", ".xml", "refiner", ".vec", ".txt", *rng.sample(sorted(LABELS), 5)]
        )
        content = rng.choice(self.clean[kind])
        for _ in range(rng.choice([1, 1, 2, 4])):
            content = rng.choice(MUTATIONS[kind])(content, rng)
        path = self.folder / f"case-{number}.{kind.strip('.')}"
        path.write_bytes(content)
        return kind, path

    def use(self, kind, path, number):
        if kind in LABELS:  # it is read in its place in the data set
            shutil.copy(path, self.folder / kind / LABELS[kind])
            path = self.folder / kind
        if kind in (".xml", "refiner"):
            merge = ("nms", "group", "none")[number % 3 if kind == ".xml" else 0]
            detector = cascade.Detector(cascade.load(path), "cpu", 1 + number % 2, merge=merge)
            for picture in self.pictures:
                detector.detect(picture)
        else:
            inputs = read_inputs(path, [self.background], threads=1)
            crops = inputs.all_crops(0, 1, lambda _: None)
            self.detector.detect(np.vstack(patches(crops, inputs.window)))

    def outcome(self, number):
        """A case that fails, crashes or hangs is left in the folder."""
        kind, path = self.write_case(number)
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=sys.__stderr__)
        try:
            self.use(kind, path, number)
            result = "accepted"
        except cascade.CascadeError:
            result = "refused"
        except Exception:
            print(f"{path}:\n{traceback.format_exc()}", file=sys.stderr)
            return kind, "FAILED"
        finally:
            faulthandler.cancel_dump_traceback_later()
        path.unlink()
        return kind, result


def fuzz(folder, numbers, more_models=()):
    """How many cases had each (kind, outcome)."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # NumPy's overflows
        warnings.simplefilter("ignore", cascade.CascadeWarning)
        return Counter(map(Fuzzer(folder, more_models).outcome, numbers))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", type=int)
    parser.add_argument("models", type=Path, nargs="*", help="more models to mutate")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    arguments = parser.parse_intermixed_args()
    faulthandler.enable()
    folder = Path(tempfile.mkdtemp(prefix="cascade-fuzz-"))
    print(f"Failing cases stay in {folder}", flush=True)
    numbers = range(arguments.first, arguments.first + arguments.count)
    outcomes = fuzz(folder, numbers, arguments.models)
    for (kind, outcome), n in sorted(outcomes.items()):
        print(f"{kind} {outcome}: {n:,}")
    if any(outcome == "FAILED" for _, outcome in outcomes):
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
