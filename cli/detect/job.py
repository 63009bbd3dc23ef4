"""One run of `cascade detect`: track, print and write the frames that were scanned."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from cascade.progress import Note
from cascade.units import count

from ..console import Console
from .models import Models, Result
from .pictures import Crops, Drawings, Labels, Names
from .scanning import Scanning
from .text import Printer


class Outputs(NamedTuple):
    layout: str
    draw: Path | None
    crop: Path | None
    save_labels: Path | None
    track: bool


def run(scanning: Scanning, outputs: Outputs, console: Console) -> None:
    """Whatever ends the run, Ctrl-C too, what has been written is finished."""
    n_boxes = 0
    with ExitStack() as stack:
        writers = _open_writers(scanning, outputs, console, stack)
        printer = Printer(outputs.layout, console, scanning.models, outputs.track)
        results = stack.enter_context(closing(scanning.results()))
        for result in _tracked(results, scanning.models) if outputs.track else results:
            n_boxes += sum(map(len, result.by_model))
            printer.add(result)
            for writer in writers:
                if isinstance(writer, Crops):
                    writer.add(result)
                else:
                    writer.add(result.frame, result.found)
    console(Note(scanning.summary(f"Found {count(n_boxes, 'box')}")))


def _open_writers(
    scanning: Scanning, outputs: Outputs, console: Console, stack: ExitStack
) -> list[Labels | Crops | Drawings]:
    """Drawings come last, since they paint on the frame."""
    _, draw, crop, save_labels, _ = outputs
    files = (Path(each.name) for each in scanning.inputs)
    names = Names([*scanning.models.paths, *files] if scanning.folders else [])
    writers: list[Labels | Crops | Drawings] = []
    if save_labels:
        writers.append(stack.enter_context(closing(Labels(save_labels, console))))
    if crop:
        writers.append(Crops(crop, scanning.models, names))
    if draw:
        writers.append(stack.enter_context(closing(Drawings(draw, scanning.inputs, names))))
    return writers


def _tracked(results: Iterable[Result], models: Models) -> Iterator[Result]:
    """Each video has ids of its own."""
    from .tracking import VideoTracks

    videos: defaultdict[object, VideoTracks] = defaultdict(lambda: VideoTracks(models))
    for result in results:
        videos[result.frame.video].update(result)
        yield result
