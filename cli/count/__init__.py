"""`cascade count`: the options. `job.py` does the work."""

import math
import sys
from pathlib import Path
from typing import Any

import click

from .. import options
from ..console import Console
from ..failure import BAD_INPUT


@click.command("count")
@click.argument(
    "inputs", type=options.PATH, metavar="IMAGE|DIR|VIDEO|CAMERA|URL...", nargs=-1, required=True
)
@options.models
@click.option(
    "--line",
    "lines",
    multiple=True,
    metavar="X1,Y1,X2,Y2",
    help="Count what crosses this line. Forward is from left to right, for someone who walks "
    "from its first point to its second. May be repeated.",
)
@click.option(
    "--zone",
    "zones",
    multiple=True,
    metavar="X,Y,X,Y,X,Y...",
    help="Count what is inside the polygon with these corners. May be repeated.",
)
@click.option(
    "--every", type=float, metavar="SECONDS", help="Also print the counts of each such interval."
)
@click.option(
    "--threshold",
    type=float,
    metavar="S",
    help="Count only objects that reach this score.  [default: the model's]",
)
@options.scale_factor
@options.min_size
@options.max_size
@options.enlarge
@click.option(
    "--draw",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Write each picture or video here, with lines, zones, trails and running totals.",
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print a line of JSON per picture, video or interval."
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a row for each class.")
@options.device
@options.threads
@options.quiet
def command(
    inputs: tuple[str, ...],
    model_paths: tuple[Path, ...],
    lines: tuple[str, ...],
    zones: tuple[str, ...],
    every: float | None,
    draw: Path | None,
    as_json: bool,
    as_csv: bool,
    threads: int | None,
    quiet: bool,
    **detector_options: Any,
) -> None:
    """Count the objects in each picture, and the distinct ones in each video.

    The inputs are those of `cascade detect`. Stop a camera or a stream with Ctrl-C, which prints
    its totals. Lines and zones are in pixels from the top left corner.

    \b
      cascade count photos/ -m screws.xml
      cascade count door.mp4 --line 320,480,320,0 --draw out/
      cascade count rtsp://camera.local/live --zone 0,200,300,200,300,480,0,480 --every 60 --csv
    """
    if as_json and as_csv:
        raise click.UsageError("Choose either --json or --csv.")
    if every is not None and not 0.001 <= every < math.inf:
        raise click.UsageError(f"--every takes a number of seconds from 0.001 up, not {every:g}.")

    from ..detect.models import Models  # these bring OpenCV, which --help has no use for
    from ..detect.scanning import Scanning
    from ..model_files import default_model
    from .job import Request, run

    layout = "json" if as_json else "csv" if as_csv else "table"
    given = {name: value for name, value in detector_options.items() if value is not None}
    given["threads"] = threads
    with Console(quiet) as console:
        models = Models(model_paths or [default_model(console)], given, with_weak=True)
        scanning = Scanning(inputs, models, console, [draw], threads)
        run(scanning, Request(lines, zones, every, layout, draw), console)
    if scanning.failures:
        sys.exit(BAD_INPUT)
