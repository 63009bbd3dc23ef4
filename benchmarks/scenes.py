"""Trains on the sets of labelled scenes, and sets what training reports beside the test's figures.

    python benchmarks/scenes.py DATA [--sets cows cards] [--flags="--tune"]
    python benchmarks/scenes.py DATA --validation --flags="--max-depth 2"

Choose defaults with --validation, which tests on a quarter of the training scenes.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

import cascade
from cascade.evaluation.matching import FALSE, match

SETS = ("cows", "cards", "stickers", "raccoons")
Figures = Callable[[Path, Path, Path, list[str]], dict[str, float]]  # train, test, model, flags
RUN = 5  # neighbouring files go to one side


def _parts(home: Path, validation: bool, work: Path) -> tuple[Path, Path]:
    if not validation:
        return home / "train/info.txt", home / "test/info.txt"
    lines = (home / "train/info.txt").read_text().splitlines()
    parts = work / f"{home.name}-train.txt", work / f"{home.name}-validation.txt"
    for is_validation, part in enumerate(parts):
        own = [line for n, line in enumerate(lines) if (n // RUN % 4 == 3) == is_validation]
        part.write_text("".join(f"{home}/train/{line}\n" for line in own))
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


def _figures(train: Path, test: Path, model: Path, flags: list[str]) -> dict[str, float]:
    began = time.monotonic()
    command = [sys.executable, "-m", "cascade", "train", "--pos", train, "-o", model, "--json"]
    with model.with_suffix(".log").open("w") as log:
        outcome = json.loads(subprocess.check_output([*command, *flags], stderr=log))
    seconds = time.monotonic() - began
    result = cascade.evaluate(model, test, both_merges=True)
    best = {merge: max(p.f1 for p in curve.points) for merge, curve in result.curves.items()}
    figures = {
        "Seconds": seconds,
        "KB": model.stat().st_size / 1000,
        "Mean miss": result.mean_miss,
        "In cv2": result.curves["group"].mean_miss,
        "Recall reported": outcome["recall"],
        "Recall": result.default.recall,
        "F1": result.default.f1,
        "Best F1": best["nms"],
        "F1 in cv2": _f1_in_cv2(outcome, result.scenes),
        "Best in cv2": best["group"],
    }
    print(model.stem, outcome["verdict"], *(f"{v:.3f}" for v in figures.values()), file=sys.stderr)
    return figures


def _print_means(name: str, runs: list[dict[str, float]], with_heading: bool) -> None:
    if with_heading:
        print(f"| Set | {' | '.join(runs[0])} |\n| --- |{' ---: |' * len(runs[0])}")
    means = [statistics.fmean(run[key] for run in runs) for key in runs[0]]
    cells = (f"{mean:.{0 if mean > 10 else 1 if mean > 1 else 3}f}" for mean in means)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--work", type=Path, help="keep the models and logs here")
    return parser


def print_table(arguments: argparse.Namespace, figures: Figures, flags: list[str]) -> None:
    """A row for each set, with the means of its seeds."""
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        for name in arguments.sets:
            parts = _parts(arguments.data / name, arguments.validation, work)
            runs = [
                figures(*parts, work / f"{name}-{seed}.xml", [*flags, f"--seed={seed}"])
                for seed in range(arguments.seeds)
            ]
            _print_means(name, runs, with_heading=name == arguments.sets[0])


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--flags", type=shlex.split, default=[], help="more for cascade train")
    arguments = parser.parse_args()
    print_table(arguments, _figures, arguments.flags)


if __name__ == "__main__":
    main()
