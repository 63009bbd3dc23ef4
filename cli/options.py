"""Options that several commands take."""

from collections.abc import Callable
from pathlib import Path

import click

from cascade.errors import OptionError
from cascade.units import parse_memory, parse_size


class Parsed(click.ParamType):  # type: ignore[type-arg]  # generic only in newer clicks
    def __init__(self, name: str, parse: Callable[[object], object]) -> None:
        self.name, self._parse = name, parse

    def get_metavar(self, *_: object, **__: object) -> str:
        return self.name

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> object:
        try:
            return self._parse(value)
        except OptionError as error:
            self.fail(str(error), param, ctx)


SIZE = Parsed("WxH", parse_size)
MEMORY = Parsed("SIZE", parse_memory)
PATH = click.Path(readable=False)  # completes in a shell, and leaves the checks to the library

device = click.option(
    "--device",
    metavar="auto|cpu|cuda[:N]",
    default="auto",
    help="Where to compute. auto takes a GPU when the job repays its start-up.",
)
threads = click.option(
    "--threads", type=click.IntRange(1), metavar="N", help="CPU threads.  [default: all cores]"
)
memory = click.option(
    "--memory", type=MEMORY, help="Memory for caches, such as 512M.  [default: 1.5G]"
)
quiet = click.option("--quiet", "-q", is_flag=True, help="Print only results, warnings and errors.")
class_name = click.option(
    "--class",
    "class_name",
    metavar="NAME|all",
    multiple=True,
    help="The class to use, if the labels have several. May be repeated.",
)
scale_factor = click.option(
    "--scale-factor",
    type=click.FloatRange(1, min_open=True),
    metavar="F",
    help="The ratio between one box size and the next.  [default: 1.1]",
)
nms_iou = click.option(
    "--nms-iou",
    type=click.FloatRange(0, 1),
    metavar="R",
    help="With --merge nms: hits that overlap more are one object.  [default: 0.2]",
)
min_size = click.option("--min-size", type=SIZE, help="The smallest box to look for.")
max_size = click.option("--max-size", type=SIZE, help="The largest box to look for.")
models = click.option(
    "--model",
    "-m",
    "model_paths",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE.xml",
    help="The cascade. Give it again for several.  "
    "[default: ./cascade.xml, or else the bundled face model]",
)
enlarge = click.option(
    "--enlarge",
    type=click.FloatRange(1, 8),
    metavar="F",
    help="Scale images up first, to find objects smaller than the model's window.",
)
