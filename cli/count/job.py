"""One run of `cascade count`: track the frames that were scanned, and print the counts."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from cascade.errors import OptionError
from cascade.progress import Note, Warn
from cascade.tracking.shapes import checked_lines, checked_zones
from cascade.units import count

from ..console import Console
from ..detect.models import Models, Result
from ..detect.pictures import Drawings, Names
from ..detect.scanning import Scanning
from ..detect.tracking import VideoTracks
from .overlay import Overlay
from .text import Printer


class Request(NamedTuple):
    lines: Sequence[str]  # as typed
    zones: Sequence[str]
    every: float | None
    layout: str
    draw: Path | None


class _Source:
    """The counting of one video. A picture is a video of one frame."""

    def __init__(self, first: Result, models: Models, request: Request, printer: Printer) -> None:
        self.input, self._every, self._printer = first.frame.input, request.every, printer
        height, width = first.frame.image.grey.shape
        try:
            lines = checked_lines(request.lines, (width, height))
            zones = checked_zones(request.zones, (width, height))
        except OptionError as error:
            raise OptionError(f"{self.input.name}: {error}") from None
        self.tracks, self.overlay = VideoTracks(models, lines, zones), Overlay(lines, zones)
        self._start = self._end = 0.0  # of the interval that is not yet printed

    def add(self, result: Result) -> None:
        frame = result.frame
        if self._every:
            # A time that is rounded to just below an interval's start still belongs to it.
            start = math.floor(frame.seconds / self._every + 1e-6) * self._every
            if start > self._start:
                self._printer.add(self.input, self.tracks.lap(), (self._start, start))
                self._start = start
        self._end = frame.seconds + 1 / frame.fps
        self.tracks.update(result)

    def finish(self) -> int:
        """Returns the number of objects."""
        if self._every and self.input.kind != "image":
            self._printer.add(self.input, self.tracks.lap(), (self._start, self._end))
        self._printer.add(self.input, self.tracks.counts)
        return self.tracks.counts.objects.total()


def run(scanning: Scanning, request: Request, console: Console) -> None:
    """Whatever ends the run, Ctrl-C too, the counts so far are printed."""
    printer = Printer(request.layout, console, scanning.models.labels, bool(request.every))
    if (request.lines or request.every) and {each.kind for each in scanning.inputs} == {"image"}:
        console(Warn("--line and --every count in videos, and each picture is counted by itself."))
    sources: dict[object, _Source] = {}
    totals: list[int] = []

    def finish(live_too: bool) -> None:
        for source in [each for each in sources.values() if live_too or not each.input.is_live]:
            totals.append(sources.pop(source.input).finish())

    with ExitStack() as stack:
        drawings = None
        if request.draw:
            names = Names([*scanning.models.paths, *(Path(one.name) for one in scanning.inputs)])
            drawings = stack.enter_context(closing(Drawings(request.draw, scanning.inputs, names)))
        stack.callback(finish, live_too=True)
        for result in stack.enter_context(closing(scanning.results())):
            frame = result.frame
            if frame.input not in sources:
                finish(live_too=False)
                sources[frame.input] = _Source(result, scanning.models, request, printer)
            source = sources[frame.input]
            source.add(result)
            if drawings:
                drawings.add(*source.overlay.painted(frame, result.found, source.tracks.counts))
    console(Note(scanning.summary(f"Counted {count(sum(totals), 'object')}")))
