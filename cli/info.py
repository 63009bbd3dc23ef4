"""`cascade info`: describe a model, or this installation."""

from pathlib import Path

import click

from cascade import __version__
from cascade.detection.votes import DEFAULT_THRESHOLD
from cascade.export.consumers import CONSUMERS, misfits
from cascade.model.describe import cv2_call, feature_name
from cascade.model.load import BUNDLED, load_path
from cascade.model.trees import all_nodes, all_trees, depth, only_stumps
from cascade.model.value import Cascade, HaarFeature
from cascade.progress import Note
from cascade.units import count, format_memory, format_size

from .console import Console

Rows = list[tuple[str, str]]


@click.command("info")
@click.argument("source", metavar="[MODEL]", required=False, type=click.Path(path_type=Path))
@click.option(
    "--draw",
    type=click.Path(path_type=Path),
    metavar="FILE.png",
    help="Picture the features of each stage.",
)
@click.option("--check", is_flag=True, help="Check each GPU's results against the CPU's.")
def command(source: Path | None, draw: Path | None, check: bool) -> None:
    """Describe a model or a -data folder. With no model, describe this installation."""
    if check and source is not None:
        raise click.UsageError("--check is about this installation, so it takes no MODEL.")
    if source is None:
        if draw is not None:
            raise click.UsageError("--draw needs a MODEL.")
        _print_rows(_installation())
        if check:
            from .info_check import check_gpus

            check_gpus()
        return
    console = Console()
    model = load_path(source, console)
    _print_rows(_description(model, source))
    if draw is not None:
        from cascade.media.images import write_image

        from .info_picture import picture_of

        write_image(draw, picture_of(model))
        console(Note(f"Wrote {draw}."))


def _print_rows(rows: Rows) -> None:
    width = max(len(label) for label, _ in rows)
    for label, text in rows:
        click.echo(f"{label:{width}}  {text}")


def _installation() -> Rows:
    from cascade.backends import describe

    return [("cascade", __version__), *describe(), ("Face model", click.format_filename(BUNDLED))]


def _description(model: Cascade, source: Path) -> Rows:
    features = {node.feature for node in all_nodes(model)}
    tilted = sum(isinstance(feature, HaarFeature) and feature.tilted for feature in features)
    sizes = [len(stage.trees) for stage in model.stages]
    trees = f"{sum(sizes):,}"
    if not only_stumps(model):
        trees += f" of depth up to {max(map(depth, all_trees(model)))}"
    rows = [
        ("Model", click.format_filename(source)),
        ("Window", f"{model.width}x{model.height}"),
        (
            "Features",
            f"{feature_name(model)}, {len(features):,} distinct"
            + (f", {tilted:,} of them tilted" if tilted else ""),
        ),
        ("Stages", str(len(sizes))),
        ("Stumps" if only_stumps(model) else "Trees", trees),
        ("By stage", " ".join(map(str, sizes))),
    ]
    if any(model.margin):
        rows.append(("Margin", "{} left and right, {} above and below".format(*model.margin)))
    refiner, stumps_threshold = (
        model.refiner,
        DEFAULT_THRESHOLD if model.threshold is None else model.threshold,
    )
    if refiner:
        alone = f"a confidence; {stumps_threshold:g} with --no-refine"
        rows.append(("Threshold", f"{refiner.threshold:g} ({alone})"))
    else:
        general = " (the general one; the model records none)" * (model.threshold is None)
        rows.append(("Threshold", f"{stumps_threshold:g}{general}"))
    if model.sizes is not None:
        scenes = f", in pictures of {model.scene_side:,} pixels" if model.scene_side else ""
        rows.append(("Object sizes", " to ".join(map(format_size, model.sizes)) + scenes))
    if proposer := model.proposer:
        sizes_text = f"for objects of {proposer.least:,} to {proposer.largest:,} pixels"
        rows.append(("Proposer", f"{proposer.n_weights:,} weights, {sizes_text}"))
    if refiner:
        sight = "colour" if refiner.sees_colour else "grey"
        source_text = "the proposer" if proposer else count(refiner.stages, "stage")
        proposals = f"on the candidates of {source_text}"
        rows.append(("Refiner", f"{refiner.n_weights:,} weights, in {sight}, {proposals}"))
    if model.classes:
        rows.append(("Classes", ", ".join(model.classes)))
    if source.is_file():
        rows.append(("File size", format_memory(source.stat().st_size)))
    fitting = [name for name, consumer in CONSUMERS.items() if not misfits(model, consumer)]
    rows.append(("Export --for", ", ".join(fitting) or "none"))
    if source.is_file():
        first, *others = cv2_call(model, click.format_filename(source))
        rows += [
            ("In cv2, unrefined" if refiner else "In cv2", first),
            *(("", line) for line in others),
        ]
    return rows
