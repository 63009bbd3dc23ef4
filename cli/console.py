"""Shows the library's progress events on stderr."""

import os
import shutil
import sys
import time
from typing import TYPE_CHECKING, NoReturn, Self

import click

from cascade.addresses import without_secrets
from cascade.progress import Event, Note, Step, Warn

if TYPE_CHECKING:
    from tqdm import tqdm

BAR_DELAY_SECONDS = 0.3  # short work neither shows a bar nor pays for importing tqdm


class Console:
    """A progress callback. Bars appear only on a terminal, so a log file holds whole lines."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._start = time.monotonic()
        self._bar: tqdm[NoReturn] | None = None
        self._bar_work = ("", 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_bar()

    def __call__(self, event: Event) -> None:
        if isinstance(event, Warn):
            self.print(f"Warning: {without_secrets(event.text)}", err=True)
        elif isinstance(event, Note) and not self._quiet:
            self.print(event.text, err=True)
        elif isinstance(event, Step) and not self._quiet:
            self._show(event)

    def print(self, line: str, err: bool = False) -> None:
        """Write a line, to stdout unless `err`, without tearing the bar."""
        if self._bar is not None:
            self._bar.clear()
        click.echo(line, err=err)

    def _show(self, step: Step) -> None:
        if not sys.stderr.isatty() or time.monotonic() - self._start < BAR_DELAY_SECONDS:
            return
        if self._bar is None or self._bar_work != (step.label, step.total):
            from tqdm import tqdm

            self._close_bar()
            self._bar_work = (step.label, step.total)
            layout = "{l_bar}{bar}| {n_fmt}/{total_fmt} {elapsed}"
            self._bar = tqdm(
                desc=step.label,
                total=step.total or None,
                initial=step.done,
                leave=False,
                # Windows tells the width only for the standard streams, and ours is a copy of one.
                ncols=shutil.get_terminal_size().columns - 1,
                dynamic_ncols=os.name != "nt",
                miniters=0,
                bar_format=layout if step.total else "{desc}: {n_fmt} {elapsed}",
            )
        self._bar.update(step.done - self._bar.n)

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
