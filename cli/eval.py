"""`cascade eval`"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from cascade.errors import OptionError
from cascade.files import REPORT, check_output

from . import options
from .console import Console


@click.command("eval")
@click.option(
    "--model",
    "-m",
    "models",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A cascade. Give several to compare them.  [default: cascade.xml]",
)
@click.option(
    "--truth",
    type=options.PATH,
    required=True,
    metavar="ANNOTATIONS",
    help="Labelled images: an info file, or YOLO, VOC or COCO labels.",
)
@click.option(
    "--split",
    type=click.Choice(["train", "val", "test"]),
    help="The part of a data set to measure on.  [default: val, or else test]",
)
@options.class_name
@click.option(
    "--iou",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.3,
    metavar="R",
    help="The overlap from which a box finds an object.  [default: 0.3]",
)
@click.option(
    "--merge",
    type=click.Choice(["nms", "group"]),
    default="nms",
    help="Rank by our detector's boxes, or by cv2's.  [default: nms]",
)
@options.scale_factor
@options.nms_iou
@options.min_size
@options.max_size
@options.enlarge
@click.option(
    "--no-refine", "refine", flag_value=False, default=True, help="Measure the cascade alone."
)
@click.option(
    "--report",
    type=click.Path(path_type=Path),
    metavar="FILE.html",
    help="Write a page with curves, stages and galleries of mistakes.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON per model.")
@options.device
@options.threads
@options.quiet
def command(
    models: Sequence[Path],
    truth: str,
    split: str | None,
    class_name: tuple[str, ...],
    report: Path | None,
    as_json: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Measure models against labelled images, and recommend their settings.

    Use images that the models were not trained on.

    \b
      cascade eval -m cascade.xml --truth test/info.txt --report report.html
    """
    from cascade.evaluation import summary
    from cascade.evaluation.evaluate import compare
    from cascade.evaluation.report import write_report
    from cascade.evaluation.result import Method
    from cascade.model.load import load_path

    from .model_files import default_model

    if report is not None:
        if report.suffix.lower() not in (".html", ".htm"):
            raise OptionError(f"--report writes a web page: give a name in .html, not {report}")
        check_output(report, REPORT)
    with Console(quiet) as console:
        named = {str(path): load_path(path, console) for path in models or [default_model(console)]}
        given = {name: value for name, value in settings.items() if value is not None}
        evaluations = compare(
            named, truth, Method(both_merges=True, **given), class_name, console, split
        )
        if as_json:
            for evaluation in evaluations:
                console.print(json.dumps(evaluation.as_dict()))
        else:
            console.print(summary.describe_truth(evaluations[0]))
            console.print(summary.MEAN_MISS)
            console.print("\n" + _aligned(summary.ranking_table(evaluations)))
            for evaluation in evaluations:
                console.print("\n" + _aligned(summary.settings_table(evaluation, evaluation.name)))
                for rows in summary.class_tables(evaluation):
                    console.print("\n" + _aligned(rows))
        if report is not None:
            write_report(evaluations, report, console)
            if not quiet:
                console.print(f"Wrote {report}", err=True)


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    """Two columns of words, then figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column < 2 else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
