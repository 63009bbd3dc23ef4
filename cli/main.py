"""The `cascade` command. Each subcommand is imported only when it runs."""

from importlib import import_module

import click

from cascade import __version__
from cascade.addresses import is_address, shown_address
from cascade.errors import CascadeError

from . import process
from .failure import exit_on_failure

COMMANDS = {
    "train": "Train a detector from objects and backgrounds.",
    "detect": "Find objects in images, folders, videos or a camera.",
    "count": "Count objects in pictures, and those that pass in a video.",
    "eval": "Measure models against labelled images.",
    "label": "Label pictures or a video in the browser, with a model's help.",
    "check": "Read training data and say what is wrong with it.",
    "samples": "Write positives as a .vec file or a folder of crops.",
    "info": "Describe a model, or this installation.",
    "export": "Cut, convert or assemble a model.",
    "traincascade": "Stand in for opencv_traincascade.",
    "createsamples": "Stand in for opencv_createsamples.",
    "annotation": "Stand in for opencv_annotation.",
}
TAKE_STREAMS = ("detect", "count")  # as their arguments


def _refuse_addresses(ctx: click.Context, args: list[str]) -> None:
    """An address that was taken for a path would be printed, or become a folder's name."""
    values, _, given = ctx.command.make_parser(ctx).parse_args(list(args))
    for parameter in given:
        takes_streams = isinstance(parameter, click.Argument) and ctx.info_name in TAKE_STREAMS
        if takes_streams or not isinstance(parameter.type, click.Path):
            continue
        value = values.get(str(parameter.name))
        for name in value if isinstance(value, list | tuple) else [value]:
            if isinstance(name, str) and is_address(name):
                raise CascadeError(
                    f"{shown_address(name)} is an address, and {parameter.get_error_hint(ctx)} "
                    "takes a file or a folder. Download or record it first."
                )


def _refuse_repeats(ctx: click.Context, args: list[str]) -> None:
    """click would keep the last value in silence."""
    _, _, given = ctx.command.make_parser(ctx).parse_args(list(args))
    for option in given:
        takes_one = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        if takes_one and given.count(option) > 1:
            raise click.UsageError(f"{'/'.join(option.opts)} can be given only once.", ctx)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"cascade.cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            trial = click.Context(command, ctx, name, resilient_parsing=True)
            _refuse_repeats(trial, rest)
            _refuse_addresses(trial, rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        with exit_on_failure():
            return super().invoke(ctx)


@click.group("cascade", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cascade")
def main() -> None:
    """Train cascade detectors for OpenCV in seconds, and run them.

    \b
      cascade train --pos crops/ --neg backgrounds/
      cascade detect photo.jpg --draw out/
    """


def run() -> None:
    """The entry point."""
    process.set_up()
    main(prog_name="cascade")
