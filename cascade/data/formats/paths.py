"""Finds the files that labels name, also when the project has moved since."""

import itertools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cascade.data.formats.projects import purpose_of
from cascade.data.formats.splits import split_named
from cascade.data.formats.text import shortened
from cascade.data.notices import Notices
from cascade.errors import CascadeError
from cascade.media.images import IMAGE_SUFFIXES, is_image_name, is_system_file

MAX_SEARCHED = 500_000  # files; a list may lie in a home folder
MAX_TAIL = 16  # parts of a path


class ImagesMissingError(CascadeError):
    """None of the images that a file names can be found."""


def _folded(name: str) -> str:
    """Windows ignores letter case, and macOS how an accent is composed."""
    return unicodedata.normalize("NFC", name).lower()


class Listings:
    """Looks names up as Windows and macOS do. Each folder is listed once."""

    def __init__(self) -> None:
        self._names: dict[Path, dict[str, str]] = {}

    def of(self, folder: Path) -> dict[str, str]:
        if folder not in self._names:
            try:
                names = sorted(os.listdir(folder))  # noqa: PTH208 (names are all that is needed)
            except (OSError, ValueError):
                names = []
            self._names[folder] = {_folded(n): n for n in names} | {n: n for n in names}
        return self._names[folder]

    def name_in(self, folder: Path, name: str) -> str | None:
        listing = self.of(folder)
        return listing.get(name) or listing.get(_folded(name))

    def find(self, folders: Sequence[Path], names: Iterable[str]) -> Path | None:
        """The first of the names that is in one of the folders."""
        for name, folder in itertools.product(names, folders):
            if found := self.name_in(folder, name):
                return folder / found
        return None

    def follow(self, start: Path, parts: Iterable[str]) -> Path | None:
        """What a path leads to."""
        for part in parts:
            exact = part == ".." or os.path.exists(start / part)  # noqa: PTH110 (never raises)
            if not (found := part if exact else self.name_in(start, part)):
                return None
            start /= found
        return start

    def twin(self, folder: Path, part: str, others: Iterable[str]) -> Path | None:
        """The folder with the last `part` of its path replaced: images/train -> labels/train."""
        for spelling in (folder, folder.absolute()):
            for above in (spelling, *spelling.parents):
                if above.name.lower() == part:
                    found = self.find([above.parent], others)
                    return found and self.follow(found, spelling.relative_to(above).parts)
        return None


def parent_of(folder: Path) -> Path:
    """Unlike `.parent`, this also climbs out of the working folder."""
    return folder / ".." if folder.name in ("", "..") else folder.parent


def image_names(name: str) -> list[str]:
    """Some formats leave the ending out."""
    return [name] if is_image_name(name) else [name, *(name + end for end in IMAGE_SUFFIXES)]


def cleaned(written: str) -> str:
    """A path from a file, on whichever system it was written."""
    if len(written) > 1 and written[0] == written[-1] and written[0] in "\"'":
        written = written[1:-1]
    return written.replace("\\", "/")


def _tail_of(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".", "..")][-MAX_TAIL:]


def _as_written(path: str, starts: Sequence[Path], listings: Listings) -> list[Path]:
    if path.startswith("/") or re.match("[A-Za-z]:/", path):
        return [Path(path)] if os.path.exists(path) else []  # noqa: PTH110
    found = (listings.follow(start, Path(path).parts) for start in starts)
    return list(dict.fromkeys(filter(None, found)))


def _purposes(parts: Sequence[str]) -> tuple[str, str]:
    """What the last folders of a path say of its files: their split and their purpose."""
    split = next(filter(None, map(split_named, reversed(parts[-2:]))), "")
    return split, purpose_of(parts[-1]) if parts else ""


def _contradict(written: Sequence[str], found: Sequence[str]) -> bool:
    """Files are often numbered alike in `train` and `val`, or in `pos` and `neg`."""
    return any(
        a and b and a != b for a, b in zip(_purposes(written), _purposes(found), strict=True)
    )


def _only(candidates: Iterable[Path], written: str, where: str) -> Path:
    first, *others = {os.path.realpath(path): path for path in candidates}.values()
    if others:
        raise CascadeError(
            f"{where}: {shortened(written)} is not there, and could be either {first} or "
            f"{others[0]}. Write the path from the folder of that file, or move one away."
        )
    return first


def _say_moved(where: str, written: str, found: Path | str, notices: Notices) -> None:
    said = f"{where}: found {shortened(written)} at {found}. Other paths are resolved the same way."
    notices.note_once("moved", said)


def find_named(written: str, starts: Sequence[Path], where: str, notices: Notices) -> Path | None:
    """A folder or file that a set's description names: as written, or by its longest tail."""
    listings, path = Listings(), cleaned(written)
    if found := _as_written(path, starts, listings):
        return found[0]
    parts = _tail_of(path)
    for cut in range(len(parts)):
        if cut and split_named(parts[cut - 1]):
            break  # what is left of valid/images would find the training images
        if found := _as_written("/".join(parts[cut:]), starts, listings):
            if cut:  # Roboflow always writes ../train for ./train
                _say_moved(where, written, found[0], notices)
            return _only(found, written, where)
    return None


class Wanted(NamedTuple):
    """An image that a file names."""

    where: str
    path: str  # as written
    starts: tuple[Path, ...]  # the folders that a relative path may start at, likeliest first


class _Search:
    """Looks for images by the tails of their paths, near a label file and anywhere below `root`."""

    def __init__(self, root: Path, listings: Listings) -> None:
        self._root, self._listings = root, listings

    @cached_property
    def _folders_with(self) -> dict[str, list[Path]]:
        index, n_files = defaultdict(list), 0
        for folder, below, names in os.walk(self._root):
            below[:] = sorted(name for name in below if not is_system_file(name))
            place = Path(folder)
            for name in filter(is_image_name, names):
                index[_folded(name)].append(place)
            if (n_files := n_files + len(names) + 1) > MAX_SEARCHED:
                break
        return index

    def scorer(self, folder: str, starts: Sequence[Path]) -> Callable[[str], dict[Path, int]]:
        """For the names in one written folder: each file of that name, and its tail's length."""
        parts, listings = _tail_of(folder), self._listings
        bases = [*starts, parent_of(starts[0])]
        tails = ["/".join(parts[cut:]) for cut in range(len(parts) + 1)]
        near = [place for tail in tails for place in _as_written(tail, bases, listings)]
        scores: dict[Path, int] = {}

        def score(place: Path) -> int:
            if place not in scores:
                own = Path(os.path.abspath(place)).parts  # noqa: PTH100 (drops `..`, keeps links)
                pairs = zip(
                    map(_folded, reversed(parts)), map(_folded, reversed(own)), strict=False
                )
                shared = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))
                scores[place] = 0 if _contradict(parts, own) else 1 + shared
            return scores[place]

        def candidates(name: str) -> dict[Path, int]:
            return {
                place / found: score(place)
                for spelling in image_names(name)
                for place in (*near, *self._folders_with.get(_folded(spelling), ()))
                if (found := listings.name_in(place, spelling)) and score(place)
            }

        return candidates


def locate(
    wanted: Sequence[Wanted], source: Path, root: Path, notices: Notices
) -> list[str | None]:
    """Each image's file, or None with a warning.

    A folder whose images are not where they are written has moved, and they are found by the
    longest tail of their paths. If some are there, the others are just missing.
    """
    listings = Listings()
    groups: dict[tuple[str, tuple[Path, ...]], list[tuple[int, str]]] = defaultdict(list)
    for index, image in enumerate(wanted):
        folder, slash, name = cleaned(image.path).rpartition("/")
        groups[folder + slash, image.starts].append((index, name))
    found: list[str | None] = [None] * len(wanted)
    moved = []
    for (folder, starts), names in groups.items():
        places = _as_written(folder, starts, listings)
        for index, name in names:
            file = listings.find(places, image_names(name))
            found[index] = str(file) if file and os.path.isfile(file) else None  # noqa: PTH113
        if not any(found[index] for index, _ in names):
            moved.append((folder, starts, names))

    search, some_in_place = _Search(root, listings), any(found)
    for folder, starts, names in moved:
        candidates_for = search.scorer(folder, starts)
        candidates = [candidates_for(name) for _, name in names]
        longest = max((n for files in candidates for n in files.values()), default=0)
        if longest == 1 and folder and some_in_place:
            continue  # a name alone is too little to go by, when the project has not moved
        for (index, _), files in zip(names, candidates, strict=True):
            where, written, _starts = wanted[index]
            if best := [file for file, n in files.items() if n == longest]:
                found[index] = str(_only(best, written, where))
                if folder:
                    _say_moved(where, written, best[0], notices)
    _report_missing(wanted, found, source, notices)
    return found


def _report_missing(
    wanted: Sequence[Wanted], found: Sequence[str | None], source: Path, notices: Notices
) -> None:
    if wanted and not any(found):
        where, written, starts = wanted[0]
        raise ImagesMissingError(
            f"{where}: no image {shortened(written)} in or near {starts[0].absolute()}. "
            f"All {len(wanted):,} of the images named in {source} are missing. "
            "Put their folder beside that file, or write their paths relative to it."
        )
    missing = (image for image, file in zip(wanted, found, strict=True) if file is None)
    for written, where in {(image.path): image.where for image in missing}.items():
        notices.skip("missing images", f"{where}: no image at {shortened(written)}.")
    notices.fold()
