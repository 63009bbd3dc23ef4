"""Catches what libjpeg and libpng print on stderr, which is the only sign of a damaged JPEG.

This takes over a descriptor of the whole process, so only the commands turn it on.
"""

import os
import re
import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")
STDERR = 2
# Cameras often leave a few stray bytes between the parts of a sound file.
DAMAGE = re.compile(rb"Corrupt JPEG data: (?!\d{1,2} extraneous)|Premature end of JPEG")


class DecoderLog:
    """Points stderr's descriptor at a file for as long as any thread is decoding."""

    def __init__(self, real_stderr: int) -> None:
        import tempfile

        self._file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115 (kept until exit)
        self._real_stderr = real_stderr
        self._changed = threading.Condition()
        self._n_decoding = 0
        self.damaged: set[str] = set()  # the paths of files that the decoder complained of

    def run(self, decode: Callable[[], Result], path: str) -> Result:
        result, suspect = self.watch(decode)
        if suspect and path not in self.damaged:
            self._check_alone(decode, path)
        return result

    def watch(self, decode: Callable[[], Result]) -> tuple[Result, bool]:
        """The result, and whether a decoder on any thread complained meanwhile."""
        with self._changed:
            self._n_decoding += 1
            start = self._file.seek(0, os.SEEK_END)
            os.dup2(self._file.fileno(), STDERR)
        try:
            result = decode()
        finally:
            with self._changed:
                self._n_decoding -= 1
                suspect = self._complained_since(start)
                if not self._n_decoding:
                    os.dup2(self._real_stderr, STDERR)
                    self._changed.notify_all()
        return result, suspect

    def _complained_since(self, start: int) -> bool:
        if self._file.seek(0, os.SEEK_END) == start:
            return False
        self._file.seek(start)
        return bool(DAMAGE.search(self._file.read()))

    def _check_alone(self, decode: Callable[[], object], path: str) -> None:
        """The complaint may have been about another thread's file."""
        with self._changed:
            self._changed.wait_for(lambda: not self._n_decoding)
            start = self._file.seek(0, os.SEEK_END)
            os.dup2(self._file.fileno(), STDERR)
            try:
                decode()
            finally:
                os.dup2(self._real_stderr, STDERR)
            if self._complained_since(start):
                self.damaged.add(path)


current: DecoderLog | None = None
