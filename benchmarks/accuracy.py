"""Trains on each set with several seeds, and prints the tables of docs/accuracy.md.

    python benchmarks/accuracy.py DATA [--presets fast default] [--peer FOLDER]
    python benchmarks/accuracy.py DATA --validation --vary smoothing=0 shift=0,zoom=0

FOLDER holds opencv_traincascade's model of each set, as SET.xml. Choose defaults with --validation.
"""

import argparse
import statistics
import tempfile
import tomllib
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from processes import in_turns, train_ours
from sets import NAMES, DataSet, data_set
from validation import validation_set

import cascade
from cascade.evaluation.evaluate import compare, evaluate
from cascade.evaluation.result import Method

FALSE_BOXES = 65  # at which Viola and Jones report a recall on the faces
TIMED_IMAGES = 16


def cv2_slowdown(model: Path, peer: Path, data: DataSet) -> float:
    """cv2's time with the model over that with the peer's. They take turns on each image."""
    cv2.setNumThreads(1)
    scans = [cv2.CascadeClassifier(str(path)).detectMultiScale for path in (model, peer)]
    names = [line.split()[0] for line in data.truth.read_text().splitlines()]
    chosen = names[:: len(names) // TIMED_IMAGES]
    images = [cv2.imread(str(data.truth.parent / name), cv2.IMREAD_GRAYSCALE) for name in chosen]
    ours, theirs = np.sum(
        [in_turns(*(partial(scan, image) for scan in scans), rounds=3) for image in images], axis=0
    )
    return float(ours / theirs)


def measure(model: Path, data: DataSet) -> dict[str, float]:
    (result,) = compare(
        {"model": cascade.load(model)}, data.truth, Method(iou=data.iou, both_merges=True)
    )
    nms, group = result.curves["nms"], result.curves["group"]
    strict = group if data.iou == 0.5 else evaluate(model, data.truth, iou=0.5, merge="group").curve
    return {
        "KB": model.stat().st_size / 1000,
        "Mean miss, cv2": group.mean_miss,
        "At IoU 0.5": strict.mean_miss,
        "Mean miss, NMS": nms.mean_miss,
        f"Recall at {FALSE_BOXES} false": nms.recall_at(FALSE_BOXES),
        "Default: recall": nms.at(result.defaults["nms"]).recall,
        "Default: false per image": nms.at(result.defaults["nms"]).false_per_image,
    }


def _row(cells: list[object]) -> None:
    texts = [f"{c:.{0 if c >= 10 else 3}f}" if isinstance(c, float) else str(c) for c in cells]
    print(f"| {' | '.join(texts)} |", flush=True)


def _heading(names: list[str], figures: list[str]) -> None:
    _row([*names, *figures])
    _row(["---"] * len(names) + ["---:"] * len(figures))


def _trained(
    data: DataSet, preset: str, seed: int, peer: Path | None, work: Path
) -> dict[str, float]:
    trained = train_ours(data, work, ["--config", preset, "--seed", seed])
    figures = {"Seconds": trained.run.seconds, "MB": trained.run.megabytes}
    figures |= measure(trained.model, data)
    return figures | ({"cv2's time": cv2_slowdown(trained.model, peer, data)} if peer else {})


def on_test_sets(arguments: argparse.Namespace, work: Path) -> None:
    columns: list[str] = []
    for name in arguments.sets:
        data = data_set(arguments.data, name)
        peer = arguments.peer and arguments.peer / f"{name}.xml"
        for preset in arguments.presets:
            runs = [
                _trained(data, preset, seed, peer, work / f"{name}-{preset}-{seed}")
                for seed in range(arguments.seeds)
            ]
            if not columns:
                columns = list(runs[0])
                _heading(["Set", "Trainer"], columns)
            _row([name, preset, *(statistics.fmean(run[key] for run in runs) for key in columns)])
        if peer:
            figures = measure(peer, data)
            _row([name, "opencv_traincascade", *(figures.get(key, "") for key in columns)])


def on_validation_sets(arguments: argparse.Namespace, work: Path) -> None:
    sets = [validation_set(arguments.data, name, work) for name in arguments.sets]
    _heading(["Change"], arguments.sets)
    for change in ["", *arguments.vary]:
        options = tomllib.loads(change.replace(",", "\n")) | {"config": arguments.presets[0]}
        misses = []
        for data in sets:
            models = [
                cascade.train(
                    data.positives, data.backgrounds, seed=seed, progress=lambda _: None, **options
                )
                for seed in range(arguments.seeds)
            ]
            curves = [evaluate(model, data.truth, iou=data.iou).curve for model in models]
            misses.append(statistics.fmean(curve.mean_miss for curve in curves))
        _row([change or "none", *misses])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("--sets", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--presets", nargs="+", default=["default"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--vary", nargs="+", default=[], metavar="KEY=VALUE[,KEY=VALUE]")
    parser.add_argument("--work", type=Path, help="keep the models and scenes here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        (on_validation_sets if arguments.validation else on_test_sets)(arguments, work)


if __name__ == "__main__":
    main()
