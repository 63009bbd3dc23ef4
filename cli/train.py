"""`cascade train`."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from cascade.progress import Event, Note, StageBegun, StageDone, Step, TreeAdded
from cascade.units import count

from . import inputs, options
from .console import Console

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_Command = TypeVar("_Command", bound=Callable[..., None])


class StageTable:
    """Shows each finished stage as a line, and the stage at work as a bar."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._stage = 0
        self._has_heading = False

    def __call__(self, event: Event) -> None:
        if isinstance(event, StageBegun):
            self._stage = event.stage + 1
        elif isinstance(event, TreeAdded):
            rejected = round(100 * (1 - event.false_alarm))
            self._console(Step(f"Stage {self._stage}, rejected", rejected, 100))
        elif isinstance(event, StageDone):
            if not self._has_heading:
                self._console(Note("Stage  Stumps  Hit rate  False alarms  Acceptance  Seconds"))
                self._has_heading = True
            rates = f"{event.hit_rate:8.4f}  {event.false_alarm:12.4f}  {event.acceptance:10.2e}"
            self._console(
                Note(f"{event.stage + 1:5}  {event.trees:6}  {rates}  {event.seconds:7.1f}")
            )
        else:
            self._console(event)


def _among(*words: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda _, __, begun: [word for word in words if word.startswith(begun)]


def _complete_config(
    ctx: click.Context, param: click.Parameter, begun: str
) -> "list[CompletionItem] | list[str]":
    from cascade.training.options import PRESETS

    return _among(*PRESETS)(ctx, param, begun) or options.PATH.shell_complete(ctx, param, begun)


def _choice(flag: str, *words: str, help: str) -> Callable[[_Command], _Command]:
    """The library checks the value, as it does that of a config file."""
    return click.option(flag, metavar="|".join(words), shell_complete=_among(*words), help=help)


@click.command("train")
@inputs.pos
@inputs.neg
@click.option(
    "--output",
    "-o",
    type=options.PATH,
    metavar="FILE.xml",
    default="cascade.xml",
    show_default=True,
    help="The model to write.",
)
@click.option(
    "--val",
    type=options.PATH,
    metavar="LABELS",
    help="Labelled scenes to validate on.  [default: the set's own, or a share of --pos]",
)
@options.class_name
@click.option(
    "--config",
    shell_complete=_complete_config,
    default="default",
    metavar="PRESET|FILE",
    help="fast, default, accurate, opencv, or a TOML file. Flags override it.",
)
@click.option(
    "--tune",
    type=click.IntRange(1),
    is_flag=False,
    flag_value=8,
    metavar="[TRIALS]",
    help="First try other options for what the model runs, in 8 short runs or TRIALS.",
)
@click.option(
    "--refine/--no-refine",
    default=None,
    help="Add small networks for colour, classes and tight boxes.  [default: for labelled scenes]",
)
@inputs.size
@click.option(
    "--margin", type=float, metavar="SHARE", help="Context on each side of a box, up to 0.16."
)
@click.option(
    "--turn", type=float, metavar="DEGREES", help="How far objects may be turned.  [default: 14]"
)
@_choice("--channel", "grey", "auto", help="auto learns a mix of colours to scan.  [default: grey]")
@_choice("--feature", "lbp", "haar", help="The kind of feature.  [default: lbp]")
@_choice("--haar-mode", "basic", "core", "all", help="The set of Haar features.  [default: basic]")
@_choice("--boost", "gentle", "real", "discrete", "logit", help="The kind of boosting.")
@click.option("--max-depth", type=int, metavar="N", help="The depth of the trees; 1 is a stump.")
@click.option("--stages", type=int, metavar="N", help="The most stages to train.")
@click.option(
    "--num-pos", type=int, metavar="N", help="Objects to use in each stage.  [default: all]"
)
@click.option("--num-neg", type=int, metavar="N", help="Background windows to use in each stage.")
@click.option(
    "--min-hit-rate", type=float, metavar="R", help="The share of positives that each stage keeps."
)
@click.option(
    "--max-false-alarm",
    type=float,
    metavar="R",
    help="The share of negatives that each stage may keep.",
)
@click.option(
    "--mirror/--no-mirror",
    default=None,
    help="Also learn mirror images.  [default: if the objects look alike both ways]",
)
@click.option(
    "--seed",
    type=int,
    metavar="N",
    help="One seed gives one model on any threads and device.  [default: 0]",
)
@click.option("--resume", is_flag=True, help="Go on from the checkpoint beside the output.")
@click.option("--json", "as_json", is_flag=True, help="Print the outcome as a line of JSON.")
@options.device
@options.threads
@options.memory
@options.quiet
def command(
    pos: tuple[str, ...],
    neg: tuple[str, ...],
    output: str,
    as_json: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Train a detector, and write it as XML that cv2.CascadeClassifier loads.

    \b
      cascade train --pos crops/ --neg backgrounds/
      cascade train --pos data.yaml --class cat -o cat.xml
      cascade train --pos logo.png --neg backgrounds/ --config fast
    """
    began = time.monotonic()
    from cascade.model.describe import cv2_call
    from cascade.training.train import train

    with Console(quiet) as console:
        model = train(list(pos), list(neg), output=output, progress=StageTable(console), **settings)
        refiner = model.refiner
        heading = "In cv2, which runs the stumps without the networks:" if refiner else "In cv2:"
        console(Note("\n  ".join([heading, *cv2_call(model, output)])))
        if as_json:
            console.print(json.dumps(model.verdict))
            return
        trees = sum(len(stage.trees) for stage in model.stages)
        parts = [
            count(len(model.stages), "stage"),
            count(trees, "stump" if model.record.max_depth == 1 else "tree"),
            *(["a proposer"] if model.proposer else []),
            *(["a refiner"] if refiner else []),
            f"{Path(output).stat().st_size / 1000:.0f} KB",
        ]
        console.print(f"Wrote {output}: {', '.join(parts)}, in {time.monotonic() - began:.1f} s")
