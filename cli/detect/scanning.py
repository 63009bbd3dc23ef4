"""From a command's arguments to its frames and their boxes."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from cascade.addresses import is_address
from cascade.data.notices import Notices
from cascade.detection.scan import ASSUMED_FRAMES
from cascade.errors import CascadeError
from cascade.media.frames import Frame, Frames, Input, frames_of, inputs_of, told_apart
from cascade.media.images import is_image_name
from cascade.progress import Progress, Step
from cascade.threads import thread_count
from cascade.units import count

from .models import Models, Result
from .text import place_of

LIVE_FRAMES = 2000  # what a camera is taken to give, for the choice of a device: about a minute


class Scanning:
    """Finds the inputs, reads them and runs the models. It reports every warning and failure.

    `folders` are those that pictures will be written to, with None for one that was not asked for.
    """

    def __init__(
        self,
        arguments: Sequence[str],
        models: Models,
        progress: Progress,
        folders: Sequence[Path | None],
        threads: int | None,
    ) -> None:
        self.models, self.failures = models, 0
        self.folders = [folder for folder in dict.fromkeys(folders) if folder is not None]
        self._progress, self._notices, self._threads = progress, Notices(progress), threads
        self._n_images = self._n_frames = 0
        self._is_batch = len(arguments) > 1
        self.inputs = self._find_inputs(arguments)
        self._is_batch |= len(self.inputs) > 1

    def results(self, with_colour: bool = False) -> Generator[Result, None, None]:
        """Every frame that could be scanned. Close this when done with it.

        The frames of live inputs take turns, so keep a video's state under `frame.video`.
        """
        with_colour |= bool(self.folders) or self.models.needs_colour
        live = any(each.is_live for each in self.inputs)
        n_frames = sum(
            each.n_frames or (LIVE_FRAMES if each.is_live else ASSUMED_FRAMES)
            for each in self.inputs
        )
        frames = frames_of(self.inputs, with_colour, thread_count(self._threads), self._progress)
        try:
            with closing(frames):
                results = self.models.results(self._readable(frames), n_frames, live)
                yield from filter(self._reported, results)
        finally:
            self._notices.fold()

    def summary(self, achieved: str) -> str:
        """The run's last line. `achieved` is its start, such as "Found 3 boxes"."""
        scanned = [count(self._n_frames, "frame")] if self._n_frames else []
        if self._n_images or not scanned:
            scanned.insert(0, count(self._n_images, "image"))
        text = f"{achieved} in {' and '.join(scanned)}."
        if self.folders:
            text += f" See {' and '.join(map(str, self.folders))}."
        if self.failures:
            text += f" {count(self.failures, 'input')} could not be scanned."
        return text

    def _find_inputs(self, arguments: Sequence[str]) -> list[Input]:
        found: dict[str, Input] = {}  # an input that is named twice is scanned once
        for argument in arguments:
            try:
                for name in self._listed(argument):
                    for each in inputs_of(name, self.folders):
                        found.setdefault(each.url or each.name, each)
            except CascadeError as error:
                self._fail(error)
        self.failures += self._notices.skipped["missing images"]
        return told_apart(found.values())

    def _listed(self, argument: str) -> list[str]:
        """A list stands for the addresses and the images in its lines."""
        if is_address(argument) or is_image_name(argument):
            return [argument]
        # A run on a photograph starts sooner without the readers of lists.
        from cascade.data.formats.lists import is_list_file, parse_list
        from cascade.data.formats.paths import Wanted, locate

        if not is_list_file(argument):
            return [argument]
        path = Path(argument)
        lines = [(line.where, line.path.strip("\"'")) for line in parse_list(path)]
        wanted = [Wanted(*line, (path.parent, Path())) for line in lines if not is_address(line[1])]
        files = iter(locate(wanted, path, path.parent, self._notices))
        names = (name if is_address(name) else next(files) for _, name in lines)
        return [name for name in names if name]

    def _fail(self, error: CascadeError) -> None:
        if not self._is_batch:
            raise error
        self.failures += 1
        self._notices.warn("inputs that could not be scanned", str(error))

    def _readable(self, frames: Frames) -> Iterator[Frame]:
        lengths = [each.n_frames for each in self.inputs]
        total = sum(lengths) if all(lengths) else 0
        for n_read, frame in enumerate(frames, 1):
            self._progress(Step("Scanning", min(n_read, total or n_read), total))
            if isinstance(frame, CascadeError):
                self._fail(frame)
            else:
                yield frame

    def _reported(self, result: Result) -> bool:
        """Passes on what is to be said of a frame, and tells whether it was scanned."""
        frame = result.frame
        for text in result.warnings:
            self._notices.warn("warnings", f"{place_of(frame)}: {text}")
        if result.error:
            self._fail(CascadeError(f"{place_of(frame)}: {result.error}"))
            return False
        if not (self._n_images or self._n_frames):
            for remark in self.models.remarks():
                self._progress(remark)
        self._n_images += frame.number is None
        self._n_frames += frame.number is not None
        return True
