"""`cascade export`: cut, convert or assemble a model."""

from pathlib import Path
from typing import Literal

import click

from cascade.export import export
from cascade.export.consumers import CONSUMERS
from cascade.model.load import BUNDLED
from cascade.progress import Note
from cascade.units import Size

from . import options
from .console import Console


@click.command("export")
@click.argument(
    "source", metavar="[MODEL|DATA_FOLDER]", required=False, type=click.Path(path_type=Path)
)
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The file to write: .xml or .xml.gz for OpenCV, .h for C and C++, .zip for Arduino, "
    ".mjs for JavaScript.",
)
@click.option(
    "--frame",
    type=options.SIZE,
    help="The size of the camera's frames, to fit the sizes, the workspace and the printed lines "
    "to.  [default: 320x240 for .h and .zip]",
)
@options.min_size
@options.max_size
@click.option("--stages", type=click.IntRange(1), metavar="N", help="Keep the first N stages.")
@click.option(
    "--threshold",
    type=float,
    metavar="S",
    help="Store the score from which boxes are reported, as `cascade eval` recommends it.",
)
@click.option("--no-refine", is_flag=True, help="Leave the model's refiner out.")
@click.option(
    "--format",
    "xml_format",
    type=click.Choice(["current", "old"]),
    help="old is opencv_haartraining's XML, for Haar only.  [default: current]",
)
@click.option(
    "--for",
    "consumer",
    type=click.Choice(list(CONSUMERS)),
    help="Refuse a model that this program cannot read. Without -o, only check.",
)
@click.option(
    "--line-weight",
    type=click.IntRange(2, 3),
    metavar="2|3",
    help="For a Haar -data folder: the weight that its OpenCV gave the middle of three bands. "
    " [default: worked out from the folder]",
)
@options.quiet
def command(
    source: Path | None,
    output: Path | None,
    frame: Size | None,
    min_size: Size | None,
    max_size: Size | None,
    stages: int | None,
    threshold: float | None,
    no_refine: bool,
    xml_format: Literal["current", "old"] | None,
    consumer: str | None,
    line_weight: int | None,
    quiet: bool,
) -> None:
    """Write a model for a device or a browser, in another format, or cut short.

    With no MODEL, it is the bundled face model.

    \b
      cascade export cascade.xml -o face.h --frame 320x240 --min-size 48x48
      cascade export cascade.xml -o face.zip
      cascade export cascade.xml -o face.mjs
      cascade export cascade.xml --stages 10 -o shorter.xml
      cascade export haartraining.xml -o cascade.xml
      cascade export data/ -o so_far.xml
      cascade export cascade.xml --for openmv
    """
    if output is None and consumer is None:
        raise click.UsageError("Give -o FILE to write a model, or --for to check one.")
    console = Console(quiet)
    if source is None:
        console(Note("No model was given, so this is the bundled face model."))
        source = BUNDLED
    export(
        source,
        output,
        frame=frame,
        min_size=min_size,
        max_size=max_size,
        stages=stages,
        format=xml_format,
        threshold=threshold,
        refine=not no_refine,
        consumer=consumer,
        line_weight=line_weight,
        progress=console,
    )
    if consumer is not None:
        console.print(f"{click.format_filename(source)} fits {CONSUMERS[consumer].title}.")
