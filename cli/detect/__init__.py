"""`cascade detect`: the options. `job.py` does the work."""

import sys
from pathlib import Path
from typing import Any

import click

from .. import options
from ..console import Console
from ..failure import BAD_INPUT

# Each of these options has an effect with one --merge only.
_MERGE_OF = {"nms_iou": "nms", "min_neighbors": "group"}


@click.command("detect")
@click.argument(
    "inputs", type=options.PATH, metavar="IMAGE|DIR|VIDEO|CAMERA|URL...", nargs=-1, required=True
)
@options.models
@click.option(
    "--merge",
    type=click.Choice(["nms", "group", "none"]),
    default="nms",
    show_default=True,
    help="How hits become boxes. group is what cv2's detectMultiScale does.",
)
@click.option(
    "--threshold",
    type=float,
    metavar="S",
    help="Leave out boxes that score less.  [default: the model's]",
)
@options.scale_factor
@options.nms_iou
@click.option(
    "--min-neighbors",
    type=click.IntRange(0),
    metavar="N",
    help="With --merge group: a box needs more hits than this.  [default: 3]",
)
@options.min_size
@options.max_size
@options.enlarge
@click.option("--keep-parts", is_flag=True, help="Keep weak boxes that lie within a strong one.")
@click.option("--no-refine", is_flag=True, help="Run the cascade without the model's refiner.")
@click.option("--track", is_flag=True, help="In a video, give each object an id and a steady box.")
@click.option(
    "--draw",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Write each picture or video here, with boxes, classes and scores.",
)
@click.option(
    "--crop", type=click.Path(path_type=Path), metavar="DIR", help="Write each box here as a PNG."
)
@click.option(
    "--save-labels",
    type=click.Path(path_type=Path),
    metavar="FILE.json",
    help="Write the boxes as unchecked COCO labels, for `cascade label` to review.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON per image or frame.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, a row per box.")
@options.device
@options.threads
@options.quiet
def command(
    inputs: tuple[str, ...],
    model_paths: tuple[Path, ...],
    no_refine: bool,
    track: bool,
    draw: Path | None,
    crop: Path | None,
    save_labels: Path | None,
    as_json: bool,
    as_csv: bool,
    threads: int | None,
    quiet: bool,
    **detector_options: Any,
) -> None:
    """Find objects, and print a box (x, y, width, height) and a score for each.

    A DIR stands for the images in and below it. A CAMERA is a number, 0 for the first, and a
    URL is an rtsp:// or http:// stream; stop these with Ctrl-C.

    \b
      cascade detect photo.jpg --draw out/
      cascade detect photos/ -m cars.xml --csv > cars.csv
      cascade detect rtsp://camera.local/live --track --json
    """
    if as_json and as_csv:
        raise click.UsageError("Choose either --json or --csv.")
    given = {name: value for name, value in detector_options.items() if value is not None}
    for name, merge in _MERGE_OF.items():
        if name in given and given["merge"] != merge:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --merge {merge}.")
    if track and given["merge"] == "none":
        raise click.UsageError("--track follows objects, and --merge none gives every hit.")

    from ..model_files import default_model
    from .job import Outputs, run  # these bring OpenCV, which --help has no use for
    from .models import Models
    from .scanning import Scanning

    layout = "json" if as_json else "csv" if as_csv else "table"
    given |= {"threads": threads, "refine": not no_refine}
    with Console(quiet) as console:
        models = Models(model_paths or [default_model(console)], given, with_weak=track)
        scanning = Scanning(inputs, models, console, [draw, crop], threads)
        run(scanning, Outputs(layout, draw, crop, save_labels, track), console)
    if scanning.failures:
        sys.exit(BAD_INPUT)
