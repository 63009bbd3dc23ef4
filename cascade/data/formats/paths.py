"""Finds the files that labels name, also when the project has moved since."""

import itertools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from cascade.data.formats.projects import purpose_of
from cascade.data.formats.splits import split_named, split_of_name
from cascade.data.formats.text import shortened
from cascade.data.notices import Notices
from cascade.errors import CascadeError
from cascade.media.images import is_image_name, is_system_file, path_order
from cascade.media.video import is_video_name

MAX_SEARCHED = 500_000  # files; a list may lie in a home folder
MAX_TAIL = 16  # parts of a path
IMAGE_FOLDERS = ("images", "jpegimages", "img1")
LABEL_FOLDER = re.compile(r"annot|labels?$|^(?:anns?|xmls?|jsons?|gt)$", re.I)
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")  # Label Studio adds it to each name


class ImagesMissingError(CascadeError):
    """None of the images that a file names can be found."""


class Wanted(NamedTuple):
    """An image that a file names."""

    where: str
    path: str  # as written
    starts: tuple[Path, ...]  # where a relative path may start; the first holds the label file
    subset: str = ""  # such as instances_train2017; decides between images of one name
    other_names: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        names = [cleaned(self.path).rpartition("/")[2], *self.other_names]
        return names + [UPLOAD_PREFIX.sub("", name) for name in names if UPLOAD_PREFIX.match(name)]


def folded(name: str) -> str:
    """Windows ignores letter case, and macOS how an accent is composed."""
    return unicodedata.normalize("NFC", name).lower()


def parent_of(folder: Path) -> Path:
    """Unlike `.parent`, this also climbs out of the working folder."""
    return folder / ".." if folder.name in ("", "..") else folder.parent


def cleaned(written: str) -> str:
    """A path from a file, on whichever system it was written."""
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", written).replace("\\", "/")


class Listings(dict[Path, dict[str, str]]):
    """Each folder's names, by every spelling: exact, folded, and an image's without its ending."""

    def __missing__(self, folder: Path) -> dict[str, str]:
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208 (names are all that is needed)
        except (OSError, ValueError):
            names = []
        stems = [(n.rpartition(".")[0], n) for n in reversed(names) if is_image_name(n)]
        exact = dict(stems) | {name: name for name in names}
        return self.setdefault(folder, {folded(key): n for key, n in exact.items()} | exact)

    def find(self, folders: Sequence[Path], names: Iterable[str]) -> Path | None:
        """The first of the names that is in one of the folders."""
        for name, folder in itertools.product(names, folders):
            if found := self[folder].get(name) or self[folder].get(folded(name)):
                return folder / found
        return None

    def follow(self, path: str, starts: Sequence[Path]) -> list[Path]:
        """What a path leads to from each start."""
        if re.match("/|[A-Za-z]:/", path):
            return [Path(path)] if os.path.exists(path) else []  # noqa: PTH110 (never raises)
        for part in Path(path).parts:
            exact = (os.path.lexists(start / part) and start / part for start in starts)
            steps = zip(exact, starts, strict=True)
            starts = [to for own, start in steps if (to := own or self.find([start], [part]))]
        return list(dict.fromkeys(starts))


def video_in(folder: Path, name: str = "") -> str | None:
    """The video of that name, or else the only one. None if its frames are there as images."""
    listings = Listings()
    if listings.find([folder, folder / "images"], ["frame_000000", "000001"]):
        return None
    videos = set(filter(is_video_name, listings[folder].values()))
    videos = videos & {name} or videos
    return str(folder / videos.pop()) if len(videos) == 1 else None


def _tails(path: str) -> list[str]:
    """a/b, b, and the empty path."""
    parts = [part for part in path.split("/") if part not in ("", ".", "..")][-MAX_TAIL:]
    return ["/".join(parts[cut:]) for cut in range(len(parts) + 1)]


def _only(files: list[Path], written: str, where: str) -> Path:
    first, *others = {os.path.realpath(f): f for f in files}.values() if files[1:] else files
    if others:
        raise CascadeError(
            f"{where}: {shortened(written)} is not there, and could be either {first} or "
            f"{others[0]}. Write the path from the folder of that file, or move one away."
        )
    return first


def _say_moved(where: str, written: str, found: Path, notices: Notices) -> None:
    said = f"{where}: found {shortened(written)} at {found}. Other paths are resolved the same way."
    notices.note_once("moved", said)


def find_named(written: str, starts: Sequence[Path], where: str, notices: Notices) -> Path | None:
    """A folder or file that a set's description names: as written, or by its longest tail."""
    for cut, tail in enumerate([cleaned(written), *_tails(cleaned(written))[:-1]]):
        if found := Listings().follow(tail, starts):
            if cut > 1:  # Roboflow always writes ../train for ./train
                _say_moved(where, written, found[0], notices)
            return _only(found, written, where) if cut else found[0]
        if cut and split_named(tail.partition("/")[0]):
            break  # what is left of valid/images would find the training images
    return None


def _meaning(parts: Sequence[str]) -> tuple[str, str]:
    """What the last folders of a path say of its files: their split and their purpose."""
    return next(filter(None, map(split_named, parts[:-3:-1])), ""), purpose_of("".join(parts[-1:]))


def _n_shared(first: Iterable[str], second: Iterable[str]) -> int:
    return sum(itertools.takewhile(bool, map(str.__eq__, first, second)))


def _rank(written: str, image: Wanted, place: Path) -> tuple[int, ...]:
    """How well a folder fits the written one, or else that of the labels. Empty if it cannot."""
    own, labels = (folded(path_order(str(each))).split("/") for each in (place, image.starts[0]))
    near = _n_shared(labels, own)
    like = folded(_tails(written)[0]).split("/") if written else labels[near:]
    # Files are often numbered alike in `train` and `val`, or in `pos` and `neg`.
    if any(a and b and a != b for a, b in zip(_meaning(like), _meaning(own), strict=True)):
        return ()
    subset = folded(image.subset)
    is_in_subset = (
        f"_{own[-1]}_" in f"_{subset}_" or split_of_name(subset) == _meaning(own)[0] != ""
    )
    is_in_images = any(part in IMAGE_FOLDERS for part in own[near:])
    return _n_shared(reversed(like), reversed(own)), is_in_subset, near, is_in_images


def _folders_by_image(root: Path) -> dict[str, list[Path]]:
    index, n_files, visited = defaultdict(list), 0, set()
    for folder, below, names in os.walk(root, followlinks=True):
        place = Path(folder)
        is_new = place.resolve() not in visited  # links may form a loop
        visited.add(place.resolve())
        below[:] = sorted(name for name in below if is_new and not is_system_file(name))
        for name in map(folded, filter(is_image_name, names)):
            index[name].append(place)
            index[name.rpartition(".")[0]].append(place)
        if (n_files := n_files + len(names) + 1) > MAX_SEARCHED:
            break
    return index


def _search(
    folder: str, images: list[Wanted], index: dict[str, list[Path]], listings: Listings
) -> list[tuple[tuple[int, ...], list[Path]]]:
    """For each image of one written folder, the best rank that a file has, and those files."""
    above, subset = parent_of(images[0].starts[0]), images[0].subset.rpartition("_")[2]
    usual = ("", subset, f"images/{subset}", *IMAGE_FOLDERS, "data")
    bases = [*images[0].starts, *(f for name in usual for f in listings.follow(name, [above]))]
    near = [place for tail in _tails(folder) for place in listings.follow(tail, bases)]
    rank, results = cache(partial(_rank, folder, images[0])), []
    for image in images:
        files = defaultdict[tuple[int, ...], list[Path]](list, {(): []})
        for order, name in enumerate(image.names):
            for place in filter(rank, (*near, *index.get(folded(name), ()))):
                if file := listings.find([place], [name]):
                    files[(*rank(place), -order)].append(file)
        results.append(max(files.items()))
    return results


def locate(
    wanted: Sequence[Wanted], source: Path, root: Path, notices: Notices
) -> list[str | None]:
    """Each image's file, or None with a warning.

    If no image of a folder is where it is written, they are searched for below `root`, and taken
    from the folders that fit best. If some are there, the others are just missing.
    """
    listings, groups, index = Listings(), defaultdict(list), cache(_folders_by_image)
    for image in wanted:
        folder = "".join(cleaned(image.path).rpartition("/")[:2])
        groups[folder, image.starts, image.subset].append(image)
    found: dict[Wanted, Path] = {}
    for (folder, starts, _), images in groups.items():
        places = listings.follow(folder, starts)
        files = {image: listings.find(places, image.names) for image in images}
        found |= {image: file for image, file in files.items() if file and file.is_file()}
    some_in_place = bool(found)
    for (folder, _, _), images in groups.items():
        if any(map(found.get, images)):
            continue
        results = _search(folder, images, index(root), listings)
        # A name alone is too little to go by, when the project has not moved.
        needed = max((bool(folder) and some_in_place,), *(rank[:3] for rank, _ in results))
        for image, (rank, best) in zip(images, results, strict=True):
            if rank > needed:
                found[image] = _only(best, image.path, image.where)
                if folder:
                    _say_moved(image.where, image.path, best[0], notices)
    if wanted and not found:
        where, written, starts, *_ = wanted[0]
        raise ImagesMissingError(
            f"{where}: no image {shortened(written)} in or near {starts[0].absolute()}. "
            f"All {len(wanted):,} of the images named in {source} are missing. "
            "Put their folder or video beside that file, or write their paths relative to it."
        )
    for written, where in {each.path: each.where for each in wanted if each not in found}.items():
        notices.skip("missing images", f"{where}: no image at {shortened(written)}.")
    notices.fold()
    return [str(found[image]) if image in found else None for image in wanted]
