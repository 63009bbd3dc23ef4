"""The files that describe a YOLO data set: Ultralytics' data.yaml and Darknet's .data."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from cascade.data.formats.lists import listed_images
from cascade.data.formats.paths import Listings, cleaned, find_named, parent_of
from cascade.data.formats.splits import SPLIT, Splits, read_splits, split_named
from cascade.data.formats.table import head_of
from cascade.data.formats.text import MAX_NESTING, read_lines, read_text, shortened
from cascade.data.formats.yolo import NAME_FILES, find_label_files, read_names, read_yolo
from cascade.data.listed import LabelledSet
from cascade.data.notices import Notices
from cascade.errors import CascadeError
from cascade.media.images import find_files, is_image_name

DESCRIPTION_SUFFIXES = (".yaml", ".yml", ".data")
USUAL_NAMES = ("data.yaml", "dataset.yaml", "data.yml", "dataset.yml", "obj.data")
# A split's key with a path, and a key for the classes. The settings of a run have only the first.
DESCRIBES_A_SET = re.compile(
    rf"(?=.*^{SPLIT}\s*[:=])(?=.*^(?:names|nc)\s*[:=])", re.I | re.M | re.S
)
MAX_YAML_CHARACTERS = 1 << 20
FORM = "A data.yaml has lines such as `train: images/train` and `names: [cat, dog]`."
NOTHING: tuple[object, ...] = (None, "", "~", "null", "None", [])


def _load_yaml(path: Path) -> dict[str, Any]:
    import yaml

    text = read_text(path)
    if len(text) > MAX_YAML_CHARACTERS:
        raise CascadeError(f"{path} is past the limit of 1M for a YAML file. {FORM}")
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise CascadeError(f"{path} is nested past the limit of {MAX_NESTING}. {FORM}")
        # This loader keeps a class called `no` or `007` as text, and never expands an alias.
        content = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        line = f", line {mark.line + 1}" if mark else ""
        raise CascadeError(f"{path}{line}: this is not YAML ({cause}). {FORM}") from None
    if not isinstance(content, dict):
        raise CascadeError(f"{path} has no keys. {FORM}")
    return {key.strip().lower(): value for key, value in content.items()}


def _yaml_names(path: Path, content: dict[str, Any]) -> dict[str, str]:
    names = content.get("names") or []
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise CascadeError(f"{path}: `names` is not a list of names or a map of ids. {FORM}")
    return names


def _load_darknet(path: Path) -> dict[str, Any]:
    content = {}
    for number, line in read_lines(path):
        key, equals, value = line.partition("=")
        if not equals:
            raise CascadeError(
                f"{path}, line {number}: a Darknet .data file has lines such as "
                "`train = data/train.txt`. If it is a list of images, end its name in .txt."
            )
        content[key.strip().lower()] = value.strip()
    return content


def _is_darknet(path: Path) -> bool:
    return path.suffix.lower() == ".data"


def _starts(path: Path, content: dict[str, Any], notices: Notices) -> list[Path]:
    """The folders that the description's paths may begin at."""
    if _is_darknet(path):  # Darknet runs in the folder above `data`
        return [path.parent, parent_of(path.parent), Path()]
    if (root := content.get("path")) in NOTHING:
        return [path.parent]
    if not isinstance(root, str):
        raise CascadeError(f"{path}: `path` is not a path. {FORM}")
    # It is often a path on another machine, or in Ultralytics' own folder of data sets.
    found = find_named(root, [path.parent], str(path), notices)
    return [found, path.parent] if found else [path.parent]


def _find(path: Path, key: str, written: object, starts: list[Path], notices: Notices) -> Path:
    if not isinstance(written, str):
        raise CascadeError(f"{path}: `{key}` is not a path. {FORM}")
    found = find_named(written, starts, str(path), notices)
    if found is None:
        raise CascadeError(
            f"{path}: `{key}` names {shortened(written)}, which was not found. Tried "
            f"{starts[0] / cleaned(written)}. Give the path from the folder that holds {path.name}."
        )
    return found


def read_description(path: Path, splits: Splits, notices: Notices) -> LabelledSet:
    """The wanted splits of the set. The `download` key is never looked at."""
    content = _load_darknet(path) if _is_darknet(path) else _load_yaml(path)
    keys = [key for key, value in content.items() if value not in NOTHING and split_named(key)]
    present = list(map(split_named, keys))
    if not (splits.among(present) if splits.wanted else keys):
        missing = " or ".join(f"`{split}`" for split in splits.wanted or ["train"])
        raise CascadeError(
            f"{path} has no {missing} key. "
            "Add one that gives a folder of images, or a .txt file that lists them."
        )
    return read_splits(keys, present, splits, partial(_read_keys, path, content, notices), notices)


def _read_keys(
    path: Path, content: dict[str, Any], notices: Notices, keys: list[str]
) -> LabelledSet:
    starts = _starts(path, content, notices)
    places = {
        _find(path, key, written, starts, notices): None
        for key in keys
        for written in (content[key] if isinstance(content[key], list) else [content[key]])
    }
    images: list[str] = []
    for place in places:
        if place.is_dir():
            images += filter(is_image_name, find_files(place))
        else:
            listed = listed_images(place, notices, place.parent, *starts, Path())
            images += (image.name for image in listed)
    if _is_darknet(path) and content.get("names"):
        names = read_names(_find(path, "names", content["names"], starts, notices))
    else:
        names = _yaml_names(path, content)
    return read_yolo(path, find_label_files(images), names, notices, "kpt_shape" in content)


def _descriptions(folder: Path, listings: Listings) -> list[Path]:
    if usual := listings.find([folder], USUAL_NAMES):
        return [usual]
    names = sorted(set(listings.of(folder).values()))
    files = [folder / name for name in names if name.lower().endswith(DESCRIPTION_SUFFIXES)]
    return [file for file in files if DESCRIBES_A_SET.match(head_of(file))]


def find_description(folder: Path) -> Path | None:
    """The file in a folder that describes a YOLO set, whatever it is called."""
    found = _descriptions(folder, Listings())
    if len(found) > 1:
        raise CascadeError(
            f"both {found[0]} and {found[1]} describe a data set. "
            "Pass the one to use, instead of the folder."
        )
    return found[0] if found else None


def read_loose_labels(
    source: Path, label_files: dict[str, Path | None], notices: Notices
) -> LabelledSet:
    """Labels that came without a description. Names are taken from a file near them."""
    folder = next(file for file in label_files.values() if file).parent
    listings = Listings()
    names: dict[str, str] = {}
    keypoints = False
    for _ in range(3):  # such as labels/train, labels, and the data set's own folder
        if names_file := listings.find([folder], NAME_FILES):
            names = read_names(names_file)
            break
        if found := [file for file in _descriptions(folder, listings) if not _is_darknet(file)]:
            content = _load_yaml(found[0])
            names, keypoints = _yaml_names(found[0], content), "kpt_shape" in content
            break
        folder = parent_of(folder)
    return read_yolo(source, label_files, names, notices, keypoints)
