"""`cascade label`."""

import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cascade.errors import OptionError
from cascade.files import shell_word
from cascade.progress import Note
from cascade.units import count

from . import options
from .console import Console

if TYPE_CHECKING:
    from cascade.labelling.session import Session


def open_page(session: "Session", port: int, with_browser: bool, console: Console) -> None:
    """Serve until the user finishes, in the page or with Ctrl-C."""
    from cascade.labelling.server import serve

    def announce(link: str) -> None:
        pictures = count(len(session.paths), "picture")
        console(Note(f"{pictures}. Open this link; every change is saved, and Ctrl-C stops:"))
        console.print(link)
        if with_browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    serve(session, port, announce)


@click.command("label")
@click.argument("sources", nargs=-1, required=True, type=options.PATH, metavar="FOLDER|VIDEO...")
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    default="labels.json",
    metavar="FILE.json",
    help="The COCO file to write, or to go on with.  [default: labels.json]",
)
@click.option("--model", "-m", type=options.PATH, help="A model that makes the first proposals.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The port to listen on, as for an SSH tunnel.  [default: the last one, or any]",
)
@click.option("--no-browser", is_flag=True, help="Only print the link.")
def command(
    sources: tuple[str, ...], output: Path, model: str | None, port: int, no_browser: bool
) -> None:
    """Label pictures or video frames in the browser, while a model learns to propose the boxes.

    A source may also be a label file in any format that `cascade train` reads, or what
    `cascade detect --save-labels` wrote. Only the output is changed.
    """
    if output.suffix.lower() != ".json":
        raise OptionError(f"--output takes a name that ends in .json, not {output}")
    from cascade.detection.detector import Detector
    from cascade.labelling.labels import Labels
    from cascade.labelling.session import Session
    from cascade.labelling.sources import gather

    with Console() as console:
        given = None if model is None else Detector(model, "cpu")
        labels = Labels(output)
        session = Session(gather(sources, labels, console), labels, given)
        try:
            open_page(session, port, not no_browser, console)
        finally:
            if n_left := sum(labels[path].status != "done" for path in session.paths):
                left = f"{n_left:,} of {count(len(session.paths), 'picture')}"
                console(Note(f"Not finished, and so not trained on: {left}."))
            if n_done := sum(record.status == "done" for record in labels.records.values()):
                console(Note(f"{output} holds {count(n_done, 'finished picture')}. To train:"))
                console(Note(f"  cascade train --pos {shell_word(output)}"))
