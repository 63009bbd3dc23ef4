"""Reading files, and writing them so that nothing is lost.

One guard serves every output. A file that exists is replaced only if its content shows that it is
an earlier output of the same `Kind`, and never if it is an input. `check_output` asks that before
the work, and `write_atomically` again at the moment of writing.
"""

import contextlib
import glob
import os
import re
import shlex
import time
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from cascade.errors import CascadeError, check_type

PathLike = str | os.PathLike[str]
MAX_NAME = 255  # bytes, on the usual file systems
SCRATCH_STEM = 58  # characters of up to 4 bytes, so that a scratch name stays within MAX_NAME
PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0, 0.0)  # in seconds, after each try to replace an open file
HEAD_BYTES = 1 << 16  # enough for the licence in front of a stock cascade
MARK = b"Written by cascade"  # at the end of our pictures and videos
VEC_MARK = b"casc"  # in the two fields of a .vec file's header that no reader uses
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


def shell_word(value: object) -> str:
    """A path or another argument, quoted for a command that the user will paste."""
    text = str(value)
    if os.name != "nt":
        return shlex.quote(text)
    if re.fullmatch(r"[\w.:/\\+-]+", text):
        return text
    # cmd.exe knows only double quotes. An inner one is doubled, as are backslashes before any.
    return '"' + re.sub(r'(\\*)("|\Z)', lambda found: 2 * found[1] + 2 * found[2], text) + '"'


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


def _try_to_replace(source: Path, target: Path) -> bool:
    """False if Windows refuses because a program has one of the two files open.

    It waits a little, since virus scanners and folder synchronisers open each new file briefly.
    """
    for pause in PAUSES:
        try:
            source.replace(target)
        except PermissionError:
            if os.name != "nt":
                raise
            time.sleep(pause)
        else:
            return True
    return False


def _in_use(path: Path) -> str:
    return f"cannot replace {path}: it is read-only, or open in another program. Close it there."


def move_into_place(scratch: Path, path: Path) -> None:
    """If `path` is in use, the scratch file stays, so that the work is not lost."""
    try:
        is_moved = _try_to_replace(scratch, path)
    except OSError:
        scratch.unlink(missing_ok=True)
        raise
    if not is_moved:
        raise CascadeError(f"{_in_use(path)} The new file is {scratch}.")


def check_writable(path: PathLike) -> None:
    """Create the folder of `path`, and refuse now if writing there would fail later."""
    path = as_path("the output", path)
    try:
        if path.is_dir():
            raise CascadeError(f"cannot write {path}: it is a folder. Give a file name.")
        scratch = scratch_beside(path)
        scratch.touch()
        scratch.unlink()
        if os.name == "nt" and path.is_file() and not _try_to_replace(path, path):
            raise CascadeError(_in_use(path))
    except OSError as error:
        raise _unwritable(path, error) from None


class Kind(NamedTuple):
    """A kind of output. `recognises` tells whether a file that is not empty is one."""

    noun: str
    recognises: Callable[[Path], bool]


def _starting(pattern: bytes) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        head = first_bytes(path, HEAD_BYTES)
        if head.startswith(b"\x1f\x8b"):
            with contextlib.suppress(zlib.error):
                head = zlib.decompressobj(wbits=31).decompress(head, HEAD_BYTES)
        return re.match(pattern, head, re.DOTALL) is not None

    return recognises


def _ends_with_mark(path: Path) -> bool:
    """An editor drops the mark or moves it forward, and the picture is then its user's."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(MARK) - 16, 0))  # a PNG has 16 bytes after it
        return MARK in file.read()


MODEL = Kind("a cascade", _starting(rb"(?=.*<opencv_storage).*<stages>"))
CHECKPOINT = Kind("a checkpoint", _starting(rb"PK\x03\x04.{26}header\.npy"))
PICTURE = Kind("a picture or video with cascade's mark", _ends_with_mark)
VEC = Kind("a .vec file with the mark of `cascade samples`", _starting(rb".{8}" + VEC_MARK))
REPORT = Kind("a report of `cascade eval`", _starting(rb".*<main>\s*<h1>Cascade evaluation</h1>"))
COCO_LABELS = Kind(
    "labels of `cascade samples`", _starting(rb'\{"info": \{"generator": "cascade samples"')
)
# Headers, modules and configs say so in their first line. The types of a module from release 0.1.0
# do not, and are known by their first comment.
GENERATED = Kind(
    "a file that cascade wrote",
    _starting(rb"(?:/\*|//|#) Written by `cascade |/\*\* An `ImageData`, or the like with RGBA"),
)


def _is_same_file(source: object, found: os.stat_result) -> bool:
    try:
        return isinstance(source, str | os.PathLike) and os.path.samestat(
            found, Path(source).stat()
        )
    except (OSError, ValueError):
        return False


def check_replaceable(path: Path, kind: Kind, inputs: Iterable[object] = ()) -> None:
    """Refuse if writing `path` would lose a file. Those `inputs` that are no paths are ignored."""
    try:
        if not os.path.isfile(path) or not (found := path.stat()).st_size:  # noqa: PTH113
            return
        is_ours = kind.recognises(path)
    except OSError as error:
        raise _unwritable(path, error) from None
    if any(_is_same_file(source, found) for source in inputs):
        raise CascadeError(f"{path} is one of the inputs, and would be lost. Give another name.")
    if not is_ours:
        raise CascadeError(
            f"{path} exists and is not {kind.noun}, so it would be lost. "
            "Give another name, or move or delete that file."
        )


def check_output(path: PathLike, kind: Kind, inputs: Iterable[object] = ()) -> None:
    """Call this before the work, to refuse at once an output that could not be written."""
    check_replaceable(as_path("the output", path), kind, inputs)
    check_writable(path)


def previous_of(model: PathLike) -> Path:
    """Where training keeps the model that it replaces: NAME.previous.xml."""
    path = Path(model)
    ending = ".previous.xml.gz" if path.suffix.lower() == ".gz" else ".previous.xml"
    stem = re.sub(r"(?i)(\.xml)?(\.gz)?$", "", path.name)
    return with_suffix_added(path.with_name(stem or "cascade"), ending)


def write_atomically(path: PathLike, content: bytes, kind: Kind | None = None) -> None:
    """Afterwards `path` holds all of `content`, or what it held before.

    Without a `kind` it replaces any file. That is for a file that the caller has read and is
    updating, and for the stand-ins, which write where OpenCV's programs do.
    """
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
            if kind is not None:
                check_replaceable(path, kind)
        except BaseException:
            with contextlib.suppress(OSError):
                scratch.unlink()
            raise
        move_into_place(scratch, target)
    except OSError as error:
        raise _unwritable(path, error) from None
