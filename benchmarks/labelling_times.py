"""Times `cascade label` in Chromium, as a user who labels cows. It needs ffmpeg.

python benchmarks/labelling_times.py DATA [--screenshots FOLDER]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from cascade.data.sources import read_pictures
from cascade.labelling.labels import Labels
from cascade.labelling.record import Record, Region

SCREENS = {"laptop": (1366, 768), "tablet": (820, 1180)}
N_FILES, N_LABELLED = 20_000, 12
# From a key to the first frame that is drawn with another picture.
NEXT_PICTURE = """key => new Promise((done) => {
    const shown = () => document.querySelector("#image img");
    const [before, began] = [shown().src, performance.now()];
    const look = () => shown()?.complete && shown().src !== before
        ? done(performance.now() - began) : requestAnimationFrame(look);
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    requestAnimationFrame(look);
})"""


@contextmanager
def opened(page: Page, source: Path, work: Path) -> Iterator[float]:
    """Gives the seconds from the command's start to the first picture."""
    began, labels = time.monotonic(), work / f"{source.stem}.json"
    command = [sys.executable, "-m", "cascade", "label", source, "-o", labels, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline())
            page.wait_for_selector("#image img")
            yield time.monotonic() - began
        finally:
            page.goto("about:blank")
            server.kill()


def draw(page: Page, boxes: list) -> None:
    image = page.locator("#image").bounding_box()
    zoom = image["width"] / page.evaluate("document.querySelector('#image img').naturalWidth")
    page.keyboard.down("Shift")
    for x, y, w, h in boxes:
        page.mouse.move(image["x"] + x * zoom + 1, image["y"] + y * zoom + 1)
        page.mouse.down()
        page.mouse.move(image["x"] + (x + w) * zoom, image["y"] + (y + h) * zoom, steps=2)
        page.mouse.up()
    page.keyboard.up("Shift")


def label_cows(page: Page, truth: dict, screenshots: Path | None) -> None:
    def photograph(state: str) -> None:
        for screen in reversed(SCREENS) if screenshots else ():
            page.set_viewport_size(dict(zip(("width", "height"), SCREENS[screen], strict=True)))
            page.wait_for_timeout(300)
            page.screenshot(path=screenshots / f"{state}-{screen}.png")

    photograph("start")
    n_boxes, waits, first = 0, [], None
    for _ in range(N_LABELLED):
        boxes = truth[Path(page.text_content("#name")).name]
        if page.locator(".proposal").count():
            page.keyboard.press("x")
        draw(page, boxes)
        if not n_boxes:
            photograph("drawn")
        n_boxes, began = n_boxes + len(boxes), time.monotonic()
        waits.append(page.evaluate(NEXT_PICTURE, "Enter"))
        if n_boxes >= 5 and first is None:
            page.wait_for_selector(".proposal")
            first = time.monotonic() - began
            print(f"First proposals: {first:.1f} s after the picture with the fifth box")
            photograph("first")
        page.wait_for_timeout(1000)
    print(f"Next picture: {statistics.median(waits):.0f} ms, at most {max(waits):.0f}")
    page.wait_for_selector("#training", state="hidden")
    page.wait_for_selector(".proposal")
    photograph("later")


def time_saves(folder: Path) -> None:
    """All the pictures of the folder are finished, each with 12 boxes."""
    labels = Labels(folder.with_name("finished.json"))
    boxes = tuple(Region((50 * n, 100, 40, 60), labels.class_index("cow")) for n in range(12))
    labels.update({str(file): Record("done", boxes, (640, 480)) for file in folder.iterdir()})
    seconds = []
    for path in list(labels.records)[:9]:
        began = time.process_time()
        labels.update({path: Record("done", boxes[1:], (640, 480))})
        seconds.append(time.process_time() - began)
    median = 1000 * statistics.median(seconds)
    print(f"A save with {len(labels.records):,} finished pictures: {median:.0f} ms of CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("--screenshots", type=Path)
    arguments = parser.parse_args()
    pictures = read_pictures(arguments.data / "cows/train/info.txt")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        work = Path(folder)
        for name in "cows", "many":
            (work / name).mkdir()
        files = [shutil.copy(picture.name, work / "cows") for picture in pictures]
        for number in range(N_FILES):
            os.link(files[number % len(files)], work / f"many/{number}.jpg")
        time_saves(work / "many")
        looped = ["-stream_loop", "-1", "-i", arguments.data / "bottles/bottles.mp4", "-t", "3600"]
        subprocess.run(
            ["ffmpeg", "-v", "error", *looped, "-c", "copy", work / "hour.mp4"], check=True
        )

        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        with opened(page, work / "cows", work):
            truth = {Path(picture.name).name: picture.boxes for picture in pictures}
            label_cows(page, truth, arguments.screenshots)
        for what, name in (f"{N_FILES:,} pictures", "many"), ("An hour of video", "hour.mp4"):
            with opened(page, work / name, work) as seconds:
                print(f"{what}: open after {seconds:.1f} s")


if __name__ == "__main__":
    main()
