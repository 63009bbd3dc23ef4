"""Measures the exported runtimes.

    python benchmarks/deploy.py DATA --only size speed [--opencv-js FILE]
    python benchmarks/deploy.py DATA --only boxes --models cows.xml cows-refined.xml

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
from runtimes import SANITIZERS, Exported, Job, check, code_bytes, expected

LBP, HAAR = (STOCK / f"{STOCK_MODELS[number]}.xml" for number in (0, 2))
FROM_48 = {"min_size": (48, 48)}
# Model-labelled, in the first frame.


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
            "Cortex-M4": exported.cortex_m4("-O2"),
        }
        for name, run in runners.items():
            if arguments.runtimes and not name.startswith(tuple(arguments.runtimes)):
                continue
            found = [each.boxes for at in range(0, len(jobs), 50) for each in run(jobs[at:][:50])]
            if found != wanted:
                sys.exit(f"{name} gives other boxes")
            print(f"{name}: the same", flush=True)


def size(arguments: argparse.Namespace, work: Path) -> None:
    faces = data_set(arguments.data, "faces")
    model = cascade.train(faces.positives, faces.backgrounds, config="fast")
    n_stumps, exported = sum(len(stage.trees) for stage in model.stages), Exported([model], work)
    options = FROM_48 | {"scale_factor": 1.2}
    jobs = [Job(0, image, options) for image in photographs(faces, (320, 240), 20)]
    for level in "-Os", "-O2":
        code, tables = code_bytes(model, work, level)
        results = exported.cortex_m4(level, counting=True)(jobs)
        millions = [result.cost / 1e6 for result in results]
        print(
            f"Cortex-M4, {level}: {code:,} bytes of code, {tables / n_stumps:.1f} a stump "
            f"({n_stumps}), {results[0].workspace:,} of workspace; {statistics.mean(millions):.1f} "
            f"million instructions, at most {max(millions):.1f}"
        )
    for name in "plain.wasm", "refined.wasm":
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


PARTS = {part.__name__: part for part in (size, speed, boxes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--models", nargs="+", default=[], help="more for `boxes`")
    parser.add_argument("--every", type=int, default=1, help="for `boxes`: every Nth image")
    parser.add_argument(
        "--runtimes",
        nargs="+",
        choices=["Node", "Chromium", "gcc", "clang", "Cortex-M4"],
        help="for `boxes`: only these",
    )
    parser.add_argument("--opencv-js", type=os.path.abspath, help="OpenCV 4's opencv.js")
    arguments = parser.parse_args()
    for part in arguments.only:
        with tempfile.TemporaryDirectory() as work:
            PARTS[part](arguments, Path(work))


if __name__ == "__main__":
    main()
