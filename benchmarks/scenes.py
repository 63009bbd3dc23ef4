"""Trains on the sets of labelled scenes with only --pos, and judges the boxes at IoU 0.5.

    python benchmarks/scenes.py DATA [--sets cows cards] [--seeds 3] [--flags="--config accurate"]
    python benchmarks/scenes.py DATA --classes --sets stickers cards screws
    python benchmarks/scenes.py DATA --seeds 1 --beside OTHER/bin/python --other-flags=--refine

Choose defaults with --validation, which tests on a quarter of the training scenes. --beside also
trains and detects with another installation of cascade, in turns, and prints our share of its time.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import cascade
from cascade.evaluation.matching import FALSE, match
from cascade.model.formats.write import to_xml

SETS = ("screws", "apples", "fish", "raccoons", "cards", "cows", "stickers")
IOU = 0.5
RUN = 5  # neighbouring files go to one side
# Prints the milliseconds that one thread takes for a picture, without decoding it.
TIME_DETECTION = """
import sys, time, cv2, cascade
detector, pictures = cascade.Detector(sys.argv[1], "cpu", 1), [cv2.imread(p) for p in sys.argv[2:]]
def seconds():
    began = time.perf_counter()
    for picture in pictures:
        detector.detect(picture)
    return time.perf_counter() - began
print(1000 * sorted(seconds() for _ in range(3))[1] / len(pictures))
"""


def _side(items: list, is_validation: int) -> list:
    return [item for n, item in enumerate(items) if (n // RUN % 4 == 3) == is_validation]


def _part_of(labels: Path, is_validation: int) -> str:
    """The same file with only the pictures of one side, named by their whole paths."""
    if labels.suffix == ".txt":
        lines = _side(labels.read_text().splitlines(), is_validation)
        return "".join(f"{labels.parent}/{line}\n" for line in lines)
    coco = json.loads(labels.read_text())
    images = _side(sorted(coco["images"], key=lambda image: image["file_name"]), is_validation)
    images = [image | {"file_name": str(labels.parent / image["file_name"])} for image in images]
    ids = {image["id"] for image in images}
    boxes = [box for box in coco["annotations"] if box["image_id"] in ids]
    return json.dumps(coco | {"images": images, "annotations": boxes})


def _parts(home: Path, file: str, validation: bool, work: Path) -> tuple[Path, Path]:
    if not validation:
        return home / "train" / file, home / "test" / file
    parts = work / f"{home.name}-train-{file}", work / f"{home.name}-validation-{file}"
    for is_validation, part in enumerate(parts):
        part.write_text(_part_of(home / "train" / file, is_validation))
    return parts


def _f1_in_cv2(outcome: dict, scenes: list) -> float:
    """Of the very call that training printed."""
    classifier, found, false = cv2.CascadeClassifier(outcome["model"]), 0, 0
    for scene in scenes:
        image = scene.grey()
        if "transform" in outcome:
            image = cv2.transform(scene.read_colour(), np.array(outcome["transform"]))
        matches = match(
            classifier.detectMultiScale(image, **outcome["cv2"]), scene.objects, (), 0.3
        )
        found, false = found + (matches >= 0).sum(), false + (matches == FALSE).sum()
    return 2 * found / (found + false + sum(len(scene.objects) for scene in scenes))


def _train(python: str, scenes: Path, model: Path, flags: list[str]) -> tuple[dict, float, float]:
    """The verdict, the seconds, and the processor's seconds."""
    command = [python, "-m", "cascade", "train", "--pos", scenes, "-o", model, "--json", *flags]
    began, before = time.monotonic(), os.times()
    with model.with_suffix(".log").open("w") as log:
        outcome = json.loads(subprocess.check_output(command, stderr=log, cwd=model.parent))
    return outcome, time.monotonic() - began, sum(os.times()[2:4]) - sum(before[2:4])


def _milliseconds(python: str, model: Path, scenes: list) -> float:
    pictures = [scene.name for scene in scenes[:: len(scenes) // 16 + 1]]
    command = [python, "-W", "ignore", "-c", TIME_DETECTION, model, *pictures]
    return float(subprocess.check_output(command, cwd=model.parent))


def _figures(train: Path, test: Path, path: Path, seed: int, arguments: argparse.Namespace) -> dict:
    flags = [*arguments.flags, f"--seed={seed}"]
    outcome, seconds, cpu_seconds = _train(sys.executable, train, path, flags)
    model = cascade.load(path)
    result = cascade.evaluate(model, test, IOU, class_name="all")
    figures = {
        "Mean miss": result.mean_miss,
        "AP": result.average_precision,
        "Recall reported": outcome["recall"],
        "Recall": result.default.recall,
        "F1 in cv2": _f1_in_cv2(outcome, result.scenes),
        "Seconds": seconds,
        "CPU seconds": cpu_seconds,
        "ms a picture": _milliseconds(sys.executable, path, result.scenes),
        "KB of networks": (len(to_xml(model)) - len(to_xml(model.without_networks()))) / 1000,
    }
    if python := arguments.beside:
        other = path.with_suffix(".other.xml")
        _, theirs, _ = _train(python, train, other, [*flags, *arguments.other_flags])
        figures["Share of training"] = seconds / theirs
        ours, theirs = (
            _milliseconds(*each, result.scenes)
            for each in ((sys.executable, path), (python, other))
        )
        figures["Share of detection"] = ours / theirs
    print(path.stem, outcome["verdict"], *(f"{v:.3f}" for v in figures.values()), file=sys.stderr)
    return figures


def _print_means(name: str, runs: list[dict[str, float]], with_heading: bool) -> None:
    if with_heading:
        print(f"| Set | {' | '.join(runs[0])} |\n| --- |{' ---: |' * len(runs[0])}")
    means = [statistics.fmean(run[key] for run in runs) for key in runs[0]]
    cells = (f"{mean:.{0 if mean > 10 else 1 if mean > 1 else 3}f}" for mean in means)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--classes", action="store_true", help="all of those in coco.json")
    parser.add_argument("--flags", type=shlex.split, default=[], help="more for cascade train")
    parser.add_argument("--beside", metavar="PYTHON")
    parser.add_argument("--other-flags", type=shlex.split, default=[])
    parser.add_argument("--work", type=lambda path: Path(path).resolve(), help="keep models here")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    file = "coco.json" if arguments.classes else "info.txt"
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        for name in arguments.sets:
            train, test = _parts(arguments.data / name, file, arguments.validation, work)
            runs = [_figures(train, test, work / f"{name}-{n}.xml", n, arguments) for n in seeds]
            _print_means(name, runs, with_heading=name == arguments.sets[0])


if __name__ == "__main__":
    main()
