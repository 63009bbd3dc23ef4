"""Times training and detection on a GPU beside our CPU path, and NMS beside torchvision's.

    python benchmarks/gpu.py [--data DIR] [--threads 2] [--tiny]

With --data it trains on the faces and cows there, and otherwise on drawn faces and the sample
coins. It fails without a GPU, and when the devices give different results. The start of the GPU is
timed apart from the rest.
"""

import argparse
import sys
import time
import warnings
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from nms import IOU, clustered_boxes, median_seconds
from numpy.typing import NDArray
from sets import data_set

import cascade
from cascade.backends.cuda import device as cuda_device
from cascade.media.images import find_images, read_grey

Grey = NDArray[np.uint8]
TINY_TRAINING = {"stages": 1, "copies": 100, "num_neg": 100, "features_per_stage": 50}


def drawn_scene(random: np.random.Generator, width: int, height: int) -> Grey:
    scene = np.full((height, width), 128, np.uint8)
    for _ in range(width * height // 100):
        centre = int(random.integers(width)), int(random.integers(height))
        axes = random.integers(1, 14, 2).tolist()
        cv2.ellipse(scene, centre, axes, random.uniform(0, 180), 0, 360, random.uniform(0, 255), -1)
    return with_noise(random, scene)


def drawn_face(random: np.random.Generator) -> Grey:
    face = drawn_scene(random, 32, 32)
    skin = random.uniform(110, 220)
    for x, y, across, down, shade in (
        (16, 16, 12, 15, 1.0),
        (10, 12, 3, 2, 0.6),
        (22, 12, 3, 2, 0.6),
        (16, 24, 5, 1, 0.7),
    ):
        centre = (random.integers(-2, 3, 2) + np.array([x, y])).tolist()
        cv2.ellipse(face, centre, (across, down), random.normal(0, 10), 0, 360, skin * shade, -1)
    return with_noise(random, face)


def with_noise(random: np.random.Generator, image: Grey) -> Grey:
    noisy = cv2.blur(image, (3, 3)) + random.normal(0, 8, image.shape)
    return np.asarray(noisy.clip(0, 255), np.uint8)


def workload(data: Path | None, tiny: bool) -> tuple[Any, Any, Grey]:
    """Positives, backgrounds, and a frame to detect in."""
    size = (96, 64) if tiny else (1920, 1080)
    if data:
        faces = data_set(data, "faces")
        frame = cv2.resize(read_grey(find_images(faces.truth.parent)[0]), size)
        return faces.positives, faces.backgrounds, np.asarray(frame, np.uint8)
    random = np.random.default_rng(0)
    positives = [drawn_face(random) for _ in range(100 if tiny else 3000)]
    scene_size, n_scenes = (size, 2) if tiny else ((640, 480), 60)
    backgrounds = [drawn_scene(random, *scene_size) for _ in range(n_scenes)]
    frame = drawn_scene(random, *size)
    for x in range(0, size[0] - 48, 200):
        frame[8:56, x : x + 48] = cv2.resize(drawn_face(random), (48, 48))
    return positives, backgrounds, frame


def report(task: str, ours: float, other_name: str, other: float | None) -> None:
    beside = f"{other * 1e3:,.3f} | {other / ours:.1f}x" if other else "not installed | "
    print(f"| {task} | {ours * 1e3:,.3f} | {other_name} | {beside} |", flush=True)


def time_training(positives: Any, backgrounds: Any, threads: int, tiny: bool) -> cascade.Cascade:
    options: dict[str, Any] = TINY_TRAINING if tiny else {}
    train = partial(cascade.train, positives, backgrounds, threads=threads, **options)
    train(device="cuda", stages=1)  # loads the kernels, and brings the files into the cache
    models, seconds = {}, {}
    for device in "cuda", "cpu":
        start = time.perf_counter()
        models[device] = train(device=device)
        seconds[device] = time.perf_counter() - start
    if models["cuda"] != models["cpu"]:
        sys.exit("The GPU and the CPU trained different models.")
    task = f"Train {len(models['cpu'].stages)} stages"
    report(task, seconds["cuda"], f"CPU, {threads} threads", seconds["cpu"])
    return models["cpu"]


def time_detection(model: cascade.Cascade, frame: Grey, threads: int, least: float) -> None:
    on_gpu, on_cpu = (
        partial(cascade.Detector(model, device, threads).detect, frame)
        for device in ("cuda", "cpu")
    )
    if not all(map(np.array_equal, on_gpu(), on_cpu())):
        sys.exit("The GPU and the CPU found different boxes.")
    task, other = f"Detect in {frame.shape[1]}x{frame.shape[0]}", f"CPU, {threads} threads"
    report(task, median_seconds(on_gpu, least), other, median_seconds(on_cpu, least))


def time_batches(model: cascade.Cascade, frame: Grey, threads: int, least: float) -> None:
    frames = [frame.copy()] * (200 if least else 2)

    def seconds_on(device: str) -> float:
        detector = cascade.Detector(model, device, threads)
        return median_seconds(lambda: list(detector.detect_many(frames)), least) / len(frames)

    kind = "networks" if model.refiner else "stumps"
    task = f"Batches of {frame.shape[1]}x{frame.shape[0]} with {kind}, a frame"
    report(task, seconds_on("cuda"), f"CPU, {threads} threads", seconds_on("cpu"))


def time_networks(data: Path | None, threads: int, tiny: bool, least: float) -> None:
    scenes = data / "cows/train" if data else Path(__file__).parents[1] / "samples/coins"
    steps = {"proposer_steps": 10, "refiner_steps": 10, "hold_out": 0}
    options: dict[str, Any] = TINY_TRAINING | steps if tiny else {}
    model = cascade.train(scenes, device="cpu", threads=threads, **options)
    frame = next(iter(cascade.frames(scenes)))
    frame = frame[:48, :64] if tiny else frame
    time_detection(model, frame, threads, least)
    time_batches(model, frame, threads, least)


def time_nms(count: int, least: float) -> None:
    import torch

    array = clustered_boxes(count)
    dets = torch.tensor(array, device="cuda")
    corners, scores = dets[:, :4].contiguous(), dets[:, 4].contiguous()
    if cascade.nms(dets, IOU)[1].tolist() != cascade.nms(array, IOU)[1].tolist():
        sys.exit("The GPU and the CPU kept different boxes.")
    theirs = None
    if find_spec("torchvision"):
        from torchvision.ops import nms

        theirs = median_seconds(
            lambda: (nms(corners, scores, IOU), torch.cuda.synchronize()), least
        )
    ours = median_seconds(lambda: (cascade.nms(dets, IOU), torch.cuda.synchronize()), least)
    report(f"NMS of {count:,} boxes", ours, "torchvision, same GPU", theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="the folder that holds faces/ and cows/")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tiny", action="store_true", help="only show that all of it runs")
    options = parser.parse_args()
    start = time.perf_counter()
    try:
        gpu = cuda_device.open_gpu("cuda")
    except cascade.CascadeError as error:
        sys.exit(f"This benchmark needs a GPU: {error}")
    print(f"{gpu.description} started in {time.perf_counter() - start:.1f} s.\n")
    positives, backgrounds, frame = workload(options.data, options.tiny)
    least_seconds = 0.0 if options.tiny else 2.0
    print("| Task | GPU, ms | Beside | Its ms | Ratio |\n| --- | ---: | --- | ---: | ---: |")
    with warnings.catch_warnings(action="ignore", category=cascade.CascadeWarning):
        model = time_training(positives, backgrounds, options.threads, options.tiny)
        time_detection(model, frame, options.threads, least_seconds)
        time_batches(model, frame[:480, :640], options.threads, least_seconds)
        time_networks(options.data, options.threads, options.tiny, least_seconds)
    if find_spec("torch") and import_module("torch").cuda.is_available():
        for count in (100,) if options.tiny else (1000, 10_000, 100_000):
            time_nms(count, least_seconds)


if __name__ == "__main__":
    main()
