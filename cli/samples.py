"""`cascade samples`: write the positives at the window's size, or as labels for other tools."""

from pathlib import Path

import click

from cascade.errors import CascadeError
from cascade.files import VEC, check_output, check_writable
from cascade.progress import Step
from cascade.units import Size, count, format_size

from . import inputs, options
from .console import Console


def _is_vec(output: Path) -> bool:
    return output.suffix.lower() == ".vec"


def _check_output(output: Path, pos: tuple[str, ...]) -> None:
    """Inputs are never overwritten, and old crops are never mixed with new ones."""
    from cascade.media.images import find_images

    if _is_vec(output):
        check_output(output, VEC, pos)
    elif output.is_file() or (output.is_dir() and find_images(output)):
        raise CascadeError(
            f"{output} is a file, or a folder that already holds images. "
            "Give a new folder, or a name that ends in .vec, .json or .yaml."
        )
    else:
        check_writable(output / "1.png")


@click.command("samples")
@inputs.pos
@inputs.neg
@click.option(
    "--output",
    "-o",
    metavar="FILE|DIR",
    required=True,
    type=click.Path(path_type=Path),
    help="A .vec file, a folder for PNG crops, a COCO .json file or a YOLO .yaml file.",
)
@options.class_name
@inputs.size
@click.option(
    "--seed", type=click.IntRange(0), metavar="N", default=0, help="For copies of one picture."
)
@options.threads
@options.quiet
def command(
    pos: tuple[str, ...],
    neg: tuple[str, ...],
    output: Path,
    class_name: tuple[str, ...],
    size: Size | None,
    seed: int,
    threads: int | None,
    quiet: bool,
) -> None:
    """Write positives as a .vec file or crops at the window's size, or as COCO or YOLO labels.

    --neg is needed only with a single picture, which is pasted on those backgrounds.
    """
    from cascade.data.crops import patches
    from cascade.data.formats.vec import write_vec
    from cascade.data.inputs import read_inputs
    from cascade.media.images import write_image

    if output.suffix.lower() in (".json", ".yaml", ".yml"):
        if size or neg:
            raise click.UsageError("labels are written as they are. Leave out --size and --neg.")
        from cascade.export.labels import export_labels

        with Console(quiet) as console:
            written = export_labels(pos, output, class_name, threads, console)
            console.print(f"Wrote {written} to {click.format_filename(output)}")
        return
    _check_output(output, pos)
    with Console(quiet) as console:
        read = read_inputs(
            pos, neg, size=size, class_name=class_name, threads=threads, progress=console
        )
        samples = patches(read.all_crops(seed, threads, console), read.window)
        if _is_vec(output):
            write_vec(output, samples, marked=True)
        else:
            digits = len(str(len(samples)))  # so that the names sort in the samples' order
            for number, sample in enumerate(samples, 1):
                write_image(output / f"{number:0{digits}}.png", sample)
                console(Step("Writing crops", number, len(samples)))
        written = f"{count(len(samples), 'sample')} of {format_size(read.window)}"
        console.print(f"Wrote {written} to {click.format_filename(output)}")
