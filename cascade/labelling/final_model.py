"""Runs `cascade.train` on the label file in the background, when the user asks for the model."""

import threading
from pathlib import Path

from cascade.errors import CascadeError
from cascade.files import shell_word
from cascade.labelling.coco import Json
from cascade.progress import Event, StageBegun, Step, Verdict, Warn


class _Stopped(BaseException):
    """Ends the training as Ctrl-C would."""


class FinalModel:
    """`report` is what the page shows. Its `state` is idle, running, done or failed."""

    def __init__(self, labels: Path) -> None:
        self._labels, self._output = labels, labels.with_name("cascade.xml")
        model = shell_word(self._output)
        commands = [f"cascade detect -m {model} PICTURE", f"cascade export {model} -o model.h"]
        self._idle: Json = {"state": "idle", "file": str(self._output), "commands": commands}
        self._idle |= {"step": None, "warnings": [], "verdict": None, "error": ""}
        self.report = self._idle
        self._stopping, self._lock = threading.Event(), threading.Lock()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        with self._lock:
            if self.report["state"] != "running":
                self.report = self._idle | {"state": "running"}
                self._stopping.clear()
                self._thread = threading.Thread(target=self._train, name="training")
                self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def _train(self) -> None:
        outcome = {"state": "failed", "error": "Training has failed: see the terminal."}
        try:
            from cascade.training.train import train

            train(self._labels, class_name="all", output=self._output, progress=self._note)
            outcome = {"state": "done"}
        except _Stopped:
            outcome = {"state": "idle"}
        except CascadeError as error:
            outcome["error"] = str(error)
        finally:
            self.report = self.report | outcome

    def _note(self, event: Event) -> None:
        if self._stopping.is_set():
            raise _Stopped
        if isinstance(event, StageBegun):
            event = Step(f"Training stage {event.stage + 1}", 0, 0)
        if isinstance(event, Step | Verdict):
            key = "step" if isinstance(event, Step) else "verdict"
            self.report = self.report | {key: event._asdict()}
        elif isinstance(event, Warn):
            self.report = self.report | {"warnings": [*self.report["warnings"], event.text]}
