"""Times us beside opencv_traincascade and cv2, and writes the table in docs/performance.md.

PEER_BIN=DIR python benchmarks/speed.py DATA [--only PART...]
"""

import argparse
import compileall
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import click
import cv2
import numpy as np
import simplejpeg
from nms import clustered_boxes
from numpy.typing import NDArray
from processes import CASCADE, Trained, in_turns, run, train_ours, train_peer, train_stand_in
from sets import DataSet, data_set
from table import Row, record

import cascade
from cascade import _cpu
from cascade.backends.cpu import backend as cpu
from cascade.data.inputs import read_inputs
from cascade.evaluation.evaluate import evaluate
from cascade.progress import ignore
from cascade.training.job import Job, Machine
from cascade.training.options import resolve

THREADS = 2
SAME_MISS = 0.02
SHORT_STAGES = 10
STOCK = Path(os.environ.get("OPENCV_DATA", "/usr/share/opencv4"))
STOCK_MODELS = (
    "lbpcascades/lbpcascade_frontalface",
    "lbpcascades/lbpcascade_frontalface_improved",
    "haarcascades/haarcascade_frontalface_default",
    "haarcascades/haarcascade_frontalface_alt2",
)


def training(
    name: str, feature: str, samples: tuple[int, int], stages: int, faces: DataSet, work: Path
) -> Iterator[Row]:
    def miss(trained: Trained) -> float:
        return evaluate(trained.model, faces.truth, iou=faces.iou, merge="group").curve.mean_miss

    feature, _, mode = feature.partition(" ")
    peer = train_peer(faces, work / "peer", feature, mode, samples, stages, THREADS)
    peer_miss = miss(peer)
    flags = ["--config", "opencv", "--size", "24x24", "--feature", feature, "--device", "cpu"]
    flags += ["--threads", THREADS, "--num-pos", samples[0], "--num-neg", samples[1]]
    flags += ["--haar-mode", mode.lower()] if mode else []
    for asked in range(stages, stages + 3):
        runs = [
            train_ours(faces, work / str(seed), [*flags, "--stages", asked, "--seed", seed])
            for seed in range(3)
        ]
        our_miss = statistics.mean(map(miss, runs))
        if our_miss <= peer_miss + SAME_MISS:
            break
    notes = f"Its: {peer}, mean miss {peer_miss:.3f}. "
    notes += f"Ours, asked for {asked}: {runs[0]}, mean miss {our_miss:.3f}"
    if our_miss > peer_miss + SAME_MISS:
        notes += ", **which is not the same work**"
    seconds = statistics.mean(trained.run.seconds for trained in runs)
    yield Row(f"Train, {name}", "opencv_traincascade", peer.run.seconds, seconds, notes)
    if stages == SHORT_STAGES:
        runs = [train_stand_in(peer, seed) for seed in range(3)]
        seconds = statistics.mean(trained.run.seconds for trained in runs)
        our_miss = statistics.mean(map(miss, runs))
        notes = f"With its flags and files: {runs[0]}, mean miss {our_miss:.3f}"
        yield Row(
            f"Train, {name}, the stand-in", "opencv_traincascade", peer.run.seconds, seconds, notes
        )


def photographs(faces: DataSet, size: tuple[int, int], count: int) -> list[NDArray[np.uint8]]:
    """The largest test photographs, scaled to cover the size and cut to it."""
    files = sorted(faces.truth.parent.glob("*.jpg"), key=lambda path: -path.stat().st_size)
    images = []
    for path in files[:count]:
        image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        scale = max(size[0] / image.shape[1], size[1] / image.shape[0]) * 1.001
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        images.append(
            cv2.resize(image, None, None, scale, scale, method)[: size[1], : size[0]].copy()
        )
    return images


def detect_all(
    classifier: cascade.CascadeClassifier, images: list[NDArray[np.uint8]]
) -> list[list[list[int]]]:
    return [
        sorted(np.reshape(classifier.detectMultiScale(image), (-1, 4)).tolist()) for image in images
    ]


def detection(faces: DataSet, _: Path) -> Iterator[Row]:
    for model in STOCK_MODELS:
        path = str(STOCK / f"{model}.xml")
        for size, count in (((640, 480), 8), ((1920, 1080), 3)):
            images = photographs(faces, size, count)
            for threads in (1, THREADS):
                cv2.setNumThreads(threads)
                both = (
                    cv2.CascadeClassifier(path),
                    cascade.CascadeClassifier(path, device="cpu", threads=threads),
                )
                theirs, ours = (partial(detect_all, classifier, images) for classifier in both)
                if theirs() != ours():
                    sys.exit(f"{model} gives other boxes than in cv2")
                name = f"{Path(model).name.replace('cascade_frontalface', '')}, {size[0]}x{size[1]}"
                times = (seconds / count for seconds in in_turns(theirs, ours, rounds=7))
                yield Row(f"Detect, {name}, {threads} thread{'s' * (threads > 1)}", "cv2", *times)


def _stages(faces: DataSet) -> Callable[..., object]:
    inputs = read_inputs(faces.positives, faces.backgrounds)

    def train(threads: int, config: str, **options: object) -> object:
        job = Job(inputs, resolve(config, **options), None, Machine("cpu", threads, None), ignore)
        return list(job.grow(ignore))

    return train


def threads(faces: DataSet, _: Path) -> Iterator[Row]:
    train = _stages(faces)
    long = partial(train, config="opencv", num_pos=3000, num_neg=3000, stages=15)
    yield Row(
        "Two threads: long workload, after reading",
        "one thread",
        *in_turns(partial(long, 1), partial(long, 2), rounds=3),
    )
    yield Row(
        "Two threads: default preset, after reading",
        "one thread",
        *in_turns(partial(train, 1, "default"), partial(train, 2, "default"), rounds=1),
    )
    images = photographs(faces, (1920, 1080), 3)
    classifiers = [
        cascade.CascadeClassifier(STOCK / f"{STOCK_MODELS[0]}.xml", device="cpu", threads=n)
        for n in (1, 2)
    ]
    yield Row(
        "Two threads: detection, lbp, 1920x1080",
        "one thread",
        *(
            seconds / len(images)
            for seconds in in_turns(
                *(partial(detect_all, c, images) for c in classifiers), rounds=9
            )
        ),
    )


def serial(faces: DataSet, _: Path) -> Iterator[Row]:
    """Work is parallel in the native pool, and in the calls that Python's threads make at once."""
    screws = faces.truth.parents[2] / "screws/train/info.txt"
    spent: list[float] = []

    def timed(call: Callable[..., object], *arguments: object) -> object:
        began = time.thread_time()
        result = call(*arguments)
        spent.append(time.thread_time() - began)
        return result

    train = partial(cascade.train, device="cpu", threads=1, progress=ignore)
    for name, inputs in ("faces", (faces.positives, faces.backgrounds)), ("screws", (screws,)):
        spent.clear()
        with ExitStack() as stack:
            for owner, call in (cv2, "imdecode"), (simplejpeg, "decode_jpeg"), (cpu, "oriented"):
                stack.enter_context(patch.object(owner, call, partial(timed, getattr(owner, call))))
            began, in_pool = time.thread_time(), _cpu.parallel_seconds()
            train(*inputs)
            whole, in_pool = time.thread_time() - began, _cpu.parallel_seconds() - in_pool
        alone = whole - in_pool - sum(spent)
        work, notes = f"Outside parallel work: {name}", f"{alone / whole:.1%} of a default run"
        yield Row(work, "all of it, on one thread", whole, alone, notes)


def growth(faces: DataSet, _: Path) -> Iterator[Row]:
    train = partial(
        _stages(faces),
        THREADS,
        "opencv",
        stages=3,
        max_trees=5,
        max_false_alarm=0.001,
        stop_acceptance=1e-9,
    )
    sizes = [partial(train, num_pos=n, num_neg=n) for n in (6000, 600)]
    yield Row(
        "Growth: 1,200 samples, 15 stumps", "ten times the samples", *in_turns(*sizes, rounds=3)
    )
    image = photographs(faces, (1920, 1080), 1)[0]
    detect = cascade.Detector(STOCK / f"{STOCK_MODELS[0]}.xml", "cpu", THREADS).detect
    yield Row(
        "Growth: detection, 2 megapixels",
        "ten times the pixels",
        *in_turns(partial(detect, np.tile(image, (5, 2))), partial(detect, image)),
    )
    for n in (1000, 10_000):
        calls = [partial(cascade.nms, clustered_boxes(size), 0.5) for size in (10 * n, n)]
        yield Row(f"Growth: NMS, {n:,} boxes", "ten times the boxes", *in_turns(*calls, rounds=15))


def backgrounds(faces: DataSet, work: Path) -> Iterator[Row]:
    """Distinct megapixel images: the real backgrounds, each turned its own way and reflected."""
    random = np.random.default_rng(0)
    sources = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in faces.backgrounds]
    (work / "neg").mkdir()
    files = [work / "neg" / f"{number}.jpg" for number in range(2000)]
    for number, file in enumerate(files):
        turn = cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), random.uniform(0.7, 1.3))
        image = cv2.warpAffine(
            sources[number % len(sources)], turn, (1000, 1000), borderMode=cv2.BORDER_REFLECT
        )
        cv2.imwrite(str(file), image)
    large, small = (
        train_ours(
            faces._replace(backgrounds=files[:n]),
            work / str(n),
            ["--memory", "1G", "--device", "cpu"],
        ).run
        for n in (2000, 200)
    )
    notes = f"With `--memory 1G`: {large.megabytes:.0f} MB and {small.megabytes:.0f} MB"
    yield Row(
        "Growth: default preset, 200 megapixels",
        "ten times the backgrounds",
        large.seconds,
        small.seconds,
        notes,
    )


def start(faces: DataSet, work: Path) -> Iterator[Row]:
    cv2.imwrite(str(work / "photo.jpg"), photographs(faces, (640, 480), 1)[0])
    for arguments, statement in ((["--help"], "pass"), (["detect", "photo.jpg"], "import cv2")):
        commands = [sys.executable, "-c", statement], [*CASCADE, *arguments]
        times = in_turns(*(partial(run, command, work) for command in commands), rounds=15)
        yield Row(f"Start: `cascade {' '.join(arguments)}`", f'`python -c "{statement}"`', *times)


PARTS = {
    "short": partial(training, "LBP, 10 stages", "lbp", (3000, 3000), SHORT_STAGES),
    "long": partial(training, "LBP, 15 stages", "lbp", (3000, 3000), 15),
    "haar": partial(training, "Haar, 8 stages", "haar", (2000, 2000), 8),
    "small-haar": partial(training, "Haar, small", "haar ALL", (350, 700), 12),
    "detect": detection,
    "threads": threads,
    "serial": serial,
    "growth": growth,
    "backgrounds": backgrounds,
    "start": start,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds `faces`")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    if "PEER_BIN" not in os.environ and {"short", "long", "haar", "small-haar"} & set(
        arguments.only
    ):
        parser.error("set PEER_BIN to the folder with OpenCV 3.4's opencv_traincascade")
    # pip compiles what it installs for a user, and the Makefile spares itself that.
    for package in np, cv2, click, cascade:
        compileall.compile_dir(package.__path__[0], quiet=2)
    faces = data_set(arguments.data.resolve(), "faces")
    for part in arguments.only:
        with tempfile.TemporaryDirectory() as work:
            for row in PARTS[part](faces, Path(work)):
                record(row)


if __name__ == "__main__":
    main()
