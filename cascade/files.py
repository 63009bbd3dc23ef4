"""Reading files, and writing them so that a failure never damages what was there."""

import contextlib
import glob
import os
import re
from pathlib import Path

from cascade.errors import CascadeError, check_type

PathLike = str | os.PathLike[str]
MAX_NAME = 255  # bytes, on the usual file systems
SCRATCH_STEM = 58  # characters of up to 4 bytes, so that a scratch name stays within MAX_NAME
UNPACK = "Unpack it, and pass the folder."
OTHER_KINDS = {
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself. Run `git lfs pull`.",
    rb"PK\x03\x04": f"a zip archive. {UNPACK}",
    rb"(?s)\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|.{257}ustar": f"an archive. {UNPACK}",
    rb"(?i)\s*<(?:!doctype html|html)": "a web page. Download the raw file instead.",
    rb"(?s)\s*<\?xml.*<opencv_storage": "a model or another of OpenCV's files, not data.",
}


def as_path(name: str, value: PathLike) -> Path:
    """The argument called `name`, which must be a path."""
    check_type(name, value, str | os.PathLike, "a path")
    return Path(value)


def unreadable(path: PathLike, error: OSError) -> CascadeError:
    return CascadeError(f"cannot read {path}: {error.strerror or error}. Check the path.")


def first_bytes(path: PathLike, n_bytes: int) -> bytes:
    """The start of a regular file. Nothing for a pipe, which could not be read again."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path):  # noqa: PTH113 (this one never raises)
            with open(path, "rb") as file:  # noqa: PTH123
                return file.read(n_bytes)
    return b""


def wrong_kind(path: PathLike) -> CascadeError | None:
    """What to say of a file that is something else than its user thinks, if its start shows it."""
    if os.fspath(path).lower().endswith((".xlsx", ".xls", ".ods")):
        return CascadeError(f"{path} is a spreadsheet. Save it as CSV.")
    head = first_bytes(path, 512)
    said = next((said for start, said in OTHER_KINDS.items() if re.match(start, head)), None)
    return CascadeError(f"{path} is {said}") if said else None


def with_suffix_added(path: Path, suffix: str) -> Path:
    """`path` with a longer name, which is cut in front of `suffix` if it would be too long."""
    room = MAX_NAME - len(os.fsencode(suffix))
    name = path.name
    while len(os.fsencode(name)) > room:
        name = name[:-1]
    return path.with_name(name + suffix)


def _unwritable(path: Path, error: OSError) -> CascadeError:
    return CascadeError(
        f"cannot write {path}: {error.strerror or error}. "
        "Choose a place that you can write to and that has free space."
    )


def scratch_beside(path: Path) -> Path:
    """A hidden name to write under, until the file is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name[:SCRATCH_STEM]}.{os.getpid()}.tmp")


def remove_leftovers(path: Path) -> None:
    """Delete what writers of `path` left beside it when they were killed."""
    for scratch in path.parent.glob(f".{glob.escape(path.name[:SCRATCH_STEM])}.[0-9]*.tmp"):
        with contextlib.suppress(OSError):
            scratch.unlink()


def check_writable(path: PathLike) -> None:
    """Create the folder of `path`, and refuse now if writing there would fail later."""
    path = as_path("the output", path)
    try:
        if path.is_dir():
            raise CascadeError(f"cannot write {path}: it is a folder. Give a file name.")
        scratch = scratch_beside(path)
        scratch.touch()
        scratch.unlink()
    except OSError as error:
        raise _unwritable(path, error) from None


def write_atomically(path: PathLike, content: bytes) -> None:
    """Afterwards `path` holds all of `content`, or what it held before."""
    path = as_path("the output", path)
    try:
        if path.exists() and not path.is_file():  # a device or a pipe cannot be renamed over
            path.write_bytes(content)
            return
        target = path.resolve()  # a link stays a link
        scratch = scratch_beside(target)
        try:
            with scratch.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            with contextlib.suppress(OSError):
                scratch.unlink()
    except OSError as error:
        raise _unwritable(path, error) from None
