"""Sets the process up for a command: its signals, its streams and its garbage collector."""

import atexit
import contextlib
import faulthandler
import gc
import io
import os
import signal
import sys


def _terminate(*_: object) -> None:
    """`kill`, Ctrl-Break, a closed terminal or a stopped container ends a run as Ctrl-C does."""
    raise KeyboardInterrupt


def set_up() -> None:
    # Searching for cycles, on exit above all, would take a tenth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)  # Windows has SIGBREAK, and no SIGHUP
        if number and signal.getsignal(number) == signal.SIG_DFL:  # `nohup` ignores it
            signal.signal(number, _terminate)
    # Windows would write to files and pipes in a code page, which lacks most scripts.
    encoding = "utf-8" if os.name == "nt" and "PYTHONIOENCODING" not in os.environ else None
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            # A file's name may still hold what the encoding lacks.
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # Python's -X options, such as `-X dev`, are for those who want to hear from native code.
    if isinstance(sys.stderr, io.TextIOWrapper) and not sys._xoptions:
        with contextlib.suppress(OSError):  # stderr may be closed
            _silence_native_libraries(sys.stderr)


def _silence_native_libraries(stderr: io.TextIOWrapper) -> None:
    """libpng prints a line for each file with an odd colour profile, and cannot be told not to."""
    own = os.dup(stderr.fileno())
    sys.stderr = os.fdopen(own, "w", 1, stderr.encoding, "backslashreplace")
    faulthandler.enable(sys.stderr)  # a crash is still reported
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stderr.fileno())
