"""Measures the exported runtimes.

    python benchmarks/deploy.py DATA --only networks [--trained FOLDER]
    python benchmarks/deploy.py DATA --only size speed [--opencv-js FILE]
    python benchmarks/deploy.py DATA --only boxes --models cows.xml cows-refined.xml

`networks` runs the default models of cards and screws on emulated boards and in Node, and fails if
a figure misses its target. It trains them, unless FOLDER has cards.xml and screws.xml.
`boxes` runs every runtime on all test images of faces and cows, and fails if one differs from
`Detector`. It needs what `.ci/run test-all` installs.
"""

import argparse
import base64
import os
import shutil
import statistics
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
from sets import data_set
from speed import STOCK, STOCK_MODELS, photographs

import cascade
from cascade.export.runtime import FOLDER
from cascade.model.load import BUNDLED

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from runtimes import BOARDS, SANITIZERS, Exported, Job, as_seen, check, code_bytes, expected

LBP, HAAR = (STOCK / f"{STOCK_MODELS[number]}.xml" for number in (0, 2))
FROM_48 = {"min_size": (48, 48)}
LONGER_SIDE = 320  # of a small camera's frames
MOST_MILLIONS = {"cards": 50, "screws": 90}  # of instructions a frame on a Cortex-M4, on average
MOST_RAM, MOST_FLASH = 64 << 10, 128 << 10
MOST_EXTRA_MISS, MOST_MODULE_TIME = 0.05, 3
BOX_BYTES = 32

Figure = tuple[str, float, float | None]  # what was measured, its value, and the most allowed


def boxes(arguments: argparse.Namespace, work: Path) -> None:
    from playwright.sync_api import sync_playwright

    models = list(map(cascade.load, [BUNDLED, LBP, HAAR, *arguments.models]))
    folders = (arguments.data / name / "test" for name in ("faces", "cows"))
    images = [cv2.imread(str(path)) for folder in folders for path in sorted(folder.glob("*.jpg"))]
    images = images[:: arguments.every]
    jobs = [Job(n, image, spare_bytes=1 << 20) for n in range(len(models)) for image in images]
    wanted, exported = [expected(models, job) for job in jobs], Exported(models, work)
    print(
        f"{len(models)} models, {len(images)} images, {sum(map(len, wanted)):,} boxes", flush=True
    )
    (work / "index.html").write_text("<!doctype html>")
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=work)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/index.html")
        runners = {
            "Node": exported.node(),
            "Chromium": exported.browser(page),
            "gcc, sanitized": exported.native("gcc", "-std=c99", "-O2", *SANITIZERS),
            "clang, sanitized": exported.native("clang", "-std=c99", "-O2", *SANITIZERS),
            "Cortex-M4": exported.board("Cortex-M4", "-O2"),
            "RISC-V": exported.board("RISC-V", "-O2"),
        }
        for name, run in runners.items():
            if arguments.runtimes and not name.startswith(tuple(arguments.runtimes)):
                continue
            found = [each.boxes for at in range(0, len(jobs), 50) for each in run(jobs[at:][:50])]
            if found != wanted:
                sys.exit(f"{name} gives other boxes")
            print(f"{name}: the same", flush=True)


def _small_scenes(truth: Path, work: Path) -> tuple[list[np.ndarray], Path]:
    """The scenes as a small camera gives them, and a list of those with their boxes."""
    frames, lines = [], []
    for line in truth.read_text().splitlines():
        name, count, *numbers = line.split()
        image = cv2.imread(str(truth.parent / name))
        share = LONGER_SIDE / max(image.shape[:2])
        small = cv2.resize(image, None, fx=share, fy=share, interpolation=cv2.INTER_AREA)
        frames.append(as_seen(small, "rgb565"))
        cv2.imwrite(str(work / f"{len(frames)}.png"), frames[-1])
        shrunk = (str(round(int(number) * share)) for number in numbers)
        lines.append(" ".join([f"{len(frames)}.png", count, *shrunk]))
    (work / "info.txt").write_text("\n".join(lines))
    return frames, work / "info.txt"


def _on_boards(name: str, model: cascade.Cascade, frames: list, work: Path) -> Iterator[Figure]:
    jobs = [Job(0, frame, format="rgb565", max_boxes=64) for frame in frames]
    wanted, exported = [expected([model], job) for job in jobs], Exported([model], work)
    for board, level in ("Cortex-M4", "-Os"), ("Cortex-M4", "-O2"), ("RISC-V", "-Os"):
        results, where = exported.board(board, level)(jobs), f"{board}, {level}"
        unlike = sum(result.boxes != boxes for result, boxes in zip(results, wanted, strict=True))
        yield f"{where}: frames of {len(jobs)} whose boxes differ", unlike, 0
        millions = [result.cost / 1e6 for result in results]
        most = MOST_MILLIONS.get(name) if board == "Cortex-M4" else None
        yield f"{where}: million instructions, mean", round(statistics.mean(millions), 1), most
        yield f"{where}: million instructions, most", round(max(millions), 1), None
        if board == "Cortex-M4":
            ram = max(result.workspace + result.stack for result in results) + 64 * BOX_BYTES
            yield f"{where}: bytes of workspace, stack and 64 boxes", ram, MOST_RAM
            yield f"{where}: bytes of flash", sum(code_bytes(model, work, level)), MOST_FLASH


def _in_node(model: cascade.Cascade, truth: Path, work: Path) -> Iterator[Figure]:
    paths = sorted(truth.parent.glob("*.jpg"))[:20]
    images = [cv2.resize(cv2.imread(str(path)), (640, 480)) for path in paths]
    run, jobs = Exported([model], work).node(), [Job(0, image) for image in images]
    detector, times = cascade.Detector(model, "cpu", 1), []
    cv2.setNumThreads(1)
    for _ in range(5):
        results = run(jobs * 3)[-len(jobs) :]  # by then Node has optimised the code
        began = time.process_time()
        for image in images:
            detector.detect(image)
        times.append((time.process_time() - began, sum(result.cost for result in results)))
    unlike = sum(
        one.boxes != expected([model], job) for one, job in zip(results, jobs, strict=True)
    )
    native, module = np.median(times, 0) * 1e3 / len(images)
    yield "640x480, Node: frames whose boxes differ", unlike, 0
    yield "640x480, Detector: ms of CPU", round(native, 2), None
    yield "640x480, Node: ms of CPU", round(module, 2), None
    yield "640x480, Node: times Detector's", round(module / native, 2), MOST_MODULE_TIME


def _figures(name: str, arguments: argparse.Namespace, work: Path) -> Iterator[Figure]:
    home, truth = arguments.data / name, arguments.data / name / "test/info.txt"
    given = arguments.trained and arguments.trained / f"{name}.xml"
    model = cascade.load(given) if given else cascade.train(home / "train/info.txt")
    frames, small_truth = _small_scenes(truth, work)
    fitted = cascade.export(model, work / "fitted.xml", frame=frames[0].shape[1::-1])
    yield from _on_boards(name, fitted, frames[:: arguments.every], work)
    full, small = (
        cascade.evaluate(*each, 0.5, class_name="all").mean_miss
        for each in ((model, truth), (fitted, small_truth))
    )
    yield "mean miss at full size", round(full, 3), None
    yield "mean miss in those frames", round(small, 3), round(full + MOST_EXTRA_MISS, 3)
    yield from _in_node(model, truth, work)


def networks(arguments: argparse.Namespace, work: Path) -> None:
    n_missed = 0
    for name in arguments.sets:
        (work / name).mkdir()
        for what, figure, most in _figures(name, arguments, work / name):
            is_missed = most is not None and bool(figure > most)
            n_missed += is_missed
            target = "" if most is None else f" (at most {most:,}{': MISSED' * is_missed})"
            print(f"{name}, {what}: {figure:,}{target}", flush=True)
    if n_missed:
        sys.exit(f"Targets missed: {n_missed}")


def size(arguments: argparse.Namespace, work: Path) -> None:
    faces = data_set(arguments.data, "faces")
    model = cascade.train(faces.positives, faces.backgrounds, config="fast")
    n_stumps, exported = sum(len(stage.trees) for stage in model.stages), Exported([model], work)
    options = FROM_48 | {"scale_factor": 1.2}
    jobs = [Job(0, image, options) for image in photographs(faces, (320, 240), 20)]
    for level in "-Os", "-O2":
        code, tables = code_bytes(model, work, level)
        results = exported.board("Cortex-M4", level)(jobs)
        millions = [result.cost / 1e6 for result in results]
        print(
            f"Cortex-M4, {level}: {code:,} bytes of code, {tables / n_stumps:.1f} a stump "
            f"({n_stumps}), {results[0].workspace:,} of workspace; {statistics.mean(millions):.1f} "
            f"million instructions, at most {max(millions):.1f}"
        )
    for name in "plain.wasm", "refined.wasm", "proposed.wasm":
        packed = base64.b64encode(zlib.compress((FOLDER / name).read_bytes(), 9))
        parts = len(packed) + (FOLDER / "module.mjs").stat().st_size
        print(f"Module with {name}: {parts:,} bytes of runtime")


def speed(arguments: argparse.Namespace, work: Path) -> None:
    paths, images = (
        [BUNDLED, LBP, HAAR],
        photographs(data_set(arguments.data, "faces"), (640, 480), 8),
    )
    exported = Exported(list(map(cascade.load, paths)), work)
    in_c, in_node = exported.native("gcc", "-O2"), exported.node()
    cv2.setNumThreads(1)

    def in_cv2(path: Path) -> float:
        classifier, began = cv2.CascadeClassifier(str(path)), time.process_time()
        for image in images:
            classifier.detectMultiScale(image)
        return time.process_time() - began

    def in_opencv_js(path: Path) -> float:
        (work / "frames.bin").write_bytes(np.array(images).tobytes())
        script = Path(__file__).with_name("opencv_js.mjs").resolve()
        return float(check("node", script, arguments.opencv_js, path, "frames.bin", folder=work))

    def ours(run: object, number: int, options: dict, warming: int) -> float:
        jobs = [Job(number, image, options, spare_bytes=1 << 20) for image in images]
        return sum(result.cost for result in run(jobs * (1 + warming))[-len(jobs) :])

    for number, path in enumerate(paths):
        rivals = {"C beside cv2": (partial(ours, in_c, number, {}, 0), in_cv2)}
        if arguments.opencv_js:
            rivals["Module beside opencv.js"] = (
                partial(ours, in_node, number, FROM_48, 1),
                in_opencv_js,
            )
        for name, (own, theirs) in rivals.items():
            own_ms, their_ms = (
                np.median([(own(), theirs(path)) for _ in range(3)], 0) * 1e3 / len(images)
            )
            print(
                f"{name}, {path.stem}: {own_ms:.1f} and {their_ms:.1f} ms, {their_ms / own_ms:.2f}x"
            )


PARTS = {part.__name__: part for part in (networks, size, speed, boxes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--models", nargs="+", default=[], help="more for `boxes`")
    parser.add_argument("--every", type=int, default=1, help="run only every Nth image")
    parser.add_argument("--sets", nargs="+", default=list(MOST_MILLIONS), help="for `networks`")
    parser.add_argument("--trained", type=Path, help="for `networks`: a folder with SET.xml")
    parser.add_argument(
        "--runtimes",
        nargs="+",
        choices=["Node", "Chromium", "gcc", "clang", *BOARDS],
        help="for `boxes`: only these",
    )
    parser.add_argument("--opencv-js", type=os.path.abspath, help="OpenCV 4's opencv.js")
    arguments = parser.parse_args()
    for part in arguments.only:
        with tempfile.TemporaryDirectory() as work:
            PARTS[part](arguments, Path(work))


if __name__ == "__main__":
    main()
