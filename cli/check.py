"""`cascade check`: read the training data as training would, and report on it."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cascade.files import PICTURE, check_output
from cascade.progress import Progress, Step
from cascade.units import Size, count, format_memory, format_size

from . import inputs, options
from .console import Console

if TYPE_CHECKING:
    from cascade.data.inputs import Inputs
    from cascade.data.scene import Scene
    from cascade.data.value import Crop

DRAWINGS = ("positives.png", "mean.png")
MOST_SCENES, LONGEST_SIDE = 300, 1280  # to draw
Row = tuple[str, str]  # a label and its text


def _spread(sizes: Sequence[Size]) -> str:
    by_area = [format_size(size) for size in sorted(sizes, key=lambda size: size[0] * size[1])]
    if len(set(by_area)) == 1:
        return f"all {by_area[0]}"
    return f"from {by_area[0]} to {by_area[-1]}, median {by_area[len(by_area) // 2]}"


def _duplicates(named_digests: Iterable[tuple[str, bytes]]) -> str:
    first_name: dict[bytes, str] = {}
    pairs = []
    for name, digest in named_digests:
        if digest in first_name:
            pairs.append(f"{name} repeats {first_name[digest]}")
        first_name.setdefault(digest, name)
    return f"{len(pairs):,}; {pairs[0]}" if pairs else "none"


def _details(read: "Inputs", crops: list["Crop"]) -> list[Row]:
    from cascade.data.scene import pixel_digest
    from cascade.data.window import median_ratio

    summary, sizes, mined = read.summary(), read.object_sizes, read.mined
    n_small = sum(w < read.window[0] and h < read.window[1] for w, h in sizes)
    ratios = [w / h for w, h in sizes]
    shapes = f"from {min(ratios):.2f} to {max(ratios):.2f}, median {median_ratio(sizes):.2f}"
    rows = [
        ("Positives", summary["Positives"]),
        ("  sizes", f"{_spread(sizes)}; {n_small:,} smaller than the window"),
        ("  shapes", f"width / height {shapes}"),
        ("  duplicates", _duplicates((crop.name, pixel_digest(crop.pixels)) for crop in crops)),
        ("Backgrounds", summary["Backgrounds"]),
    ]
    if mined:
        rows.append(("  sizes", _spread([scene.size for scene in mined])))
        rows.append(("  duplicates", _duplicates((scene.name, scene.digest) for scene in mined)))
    if read.validation:
        rows.append(("Validation", count(len(read.validation), "image")))
    return [*rows, ("Skipped", summary.get("Skipped", "nothing")), ("Window", summary["Window"])]


def _draw(read: "Inputs", crops: list["Crop"], folder: Path, progress: Progress) -> list[Row]:
    from cascade.data.crops import patches
    from cascade.media.images import write_image
    from cascade.media.sheet import contact_sheet, mean_image

    samples = patches(crops, read.window)
    sheet, n_shown = contact_sheet(samples)
    sheet_path, mean_path = (folder / name for name in DRAWINGS)
    write_image(sheet_path, sheet)
    write_image(mean_path, mean_image(samples))
    rows = [("Drawn", f"{sheet_path} ({n_shown:,} of {len(samples):,}), {mean_path}")]
    if scenes := [scene for scene in read.positives + read.validation if scene.boxes is not None]:
        some = scenes[:: math.ceil(len(scenes) / MOST_SCENES)]
        _draw_scenes(some, folder / "scenes", progress)
        rows.append(("", f"{folder / 'scenes'} ({len(some):,} of {len(scenes):,}, with boxes)"))
    return rows


def _draw_scenes(scenes: list["Scene"], folder: Path, progress: Progress) -> None:
    import numpy as np

    from cascade.data.crops import resized
    from cascade.detection.detections import Detections
    from cascade.media.draw import draw_boxes
    from cascade.media.images import write_image

    colours: dict[str, tuple[int, int, int]] = {}
    for number, scene in enumerate(scenes, 1):
        scale = min(LONGEST_SIDE / max(scene.size), 1)
        width, height = (max(round(side * scale), 1) for side in scene.size)
        pixels = resized(scene.colour(), (width, height))
        boxes = np.rint(np.reshape(scene.regions, (-1, 4)) * scale).astype(np.int32)
        names = [*scene.labels, *["ignored"] * len(scene.ignored)]
        labels = names if any(names) else None
        draw_boxes(pixels, Detections(boxes, np.full(len(boxes), np.nan), labels), colours)
        write_image(folder / f"{number:03}-{Path(scene.name).stem[:50]}.jpg", pixels)
        progress(Step("Drawing scenes", number, len(scenes)))


@click.command("check")
@inputs.pos
@inputs.neg
@options.class_name
@inputs.size
@click.option(
    "--draw",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a sheet of the positives, their mean image, and the scenes with their boxes.",
)
@options.memory
@options.threads
@options.quiet
def command(
    pos: tuple[str, ...],
    neg: tuple[str, ...],
    class_name: tuple[str, ...],
    size: Size | None,
    draw: Path | None,
    memory: int | None,
    threads: int | None,
    quiet: bool,
) -> None:
    """Read training data and say what is wrong with it, without training.

    Reports counts, sizes, shapes, duplicates, what was skipped, and the window and memory that
    training would use.
    """
    from cascade.data.backgrounds import Backgrounds
    from cascade.data.inputs import read_inputs
    from cascade.data.value import TrainingData
    from cascade.training.budget import expected_memory
    from cascade.training.options import resolve

    if draw is not None:
        for name in DRAWINGS:
            check_output(draw / name, PICTURE, [*pos, *neg])
    with Console(quiet) as console:
        read = read_inputs(
            pos,
            neg,
            size=size,
            class_name=class_name or "all",
            area=resolve().window_area,
            validates=True,
            memory=memory,
            threads=threads,
            progress=console,
        )
        crops = read.all_crops(0, threads, console)
        rows = _details(read, crops)
        if read.mined:
            data = TrainingData(crops, Backgrounds(read.mined, 0), read.window)
            expected = format_memory(expected_memory(data, memory))
            rows.append(("Memory", f"about {expected} for samples and caches"))
        if draw is not None:
            rows += _draw(read, crops, draw, console)
        for label, text in rows:
            console.print(f"{label:<14}{click.format_filename(text)}")  # names may not be UTF-8
