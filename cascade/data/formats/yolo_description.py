"""The files that describe a YOLO data set: Ultralytics' data.yaml and Darknet's .data."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from cascade.data.formats.paths import Listings, parent_of
from cascade.data.formats.splits import SPLIT
from cascade.data.formats.text import MAX_NESTING, head_of, read_lines, read_text
from cascade.errors import CascadeError

SUFFIXES = (".yaml", ".yml", ".data")
USUAL_NAMES = ("data.yaml", "dataset.yaml", "data.yml", "dataset.yml", "obj.data")
NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
# A split's key with a path, and a key for the classes. The settings of a run have only the first.
DESCRIBES_A_SET = re.compile(rf"(?ims)(?=.*^{SPLIT}\s*[:=])(?=.*^(?:names|nc)\s*[:=])")
MAX_YAML_CHARACTERS = 1 << 20
FORM = "A data.yaml has lines such as `train: images/train` and `names: [cat, dog]`."


class Description(NamedTuple):
    names: dict[str, str]  # id -> class
    has_key_points: bool = False


def is_darknet(path: Path) -> bool:
    return path.suffix.lower() == ".data"


def _load_yaml(path: Path) -> object:
    import yaml

    if len(text := read_text(path)) > MAX_YAML_CHARACTERS:
        raise CascadeError(f"{path} is past the limit of 1M for a YAML file. {FORM}")
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise CascadeError(f"{path} is nested past the limit of {MAX_NESTING}. {FORM}")
        # This loader keeps a class called `no` or `007` as text, and never expands an alias.
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        line = f", line {mark.line + 1}" if mark else ""
        raise CascadeError(f"{path}{line}: this is not YAML ({cause}). {FORM}") from None


def load(path: Path) -> dict[str, Any]:
    """The keys that have a value, in lower case."""
    if is_darknet(path):
        pairs = (line.partition("=") for _, line in read_lines(path))
        content: object = {key: value.strip() for key, _, value in pairs}
    elif not isinstance(content := _load_yaml(path), dict):
        raise CascadeError(f"{path} has no keys. {FORM}")
    nothing: tuple[object, ...] = ("", "~", "null", "None", [])
    items = content.items() if isinstance(content, dict) else ()
    return {key.strip().lower(): value for key, value in items if value not in nothing}


def from_names_file(path: Path) -> Description:
    return Description({str(number): name for number, (_, name) in enumerate(read_lines(path))})


def from_yaml(path: Path, content: dict[str, Any]) -> Description:
    if isinstance(names := content.get("names", []), list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise CascadeError(f"{path}: `names` is not a list of names or a map of ids. {FORM}")
    return Description(names, "kpt_shape" in content)


def descriptions_in(folder: Path) -> list[Path]:
    """The files in a folder that describe a YOLO set, whatever they are called."""
    if usual := (listings := Listings()).find([folder], USUAL_NAMES):
        return [usual]
    names = sorted({n for n in listings[folder].values() if n.lower().endswith(SUFFIXES)})
    return [folder / name for name in names if DESCRIBES_A_SET.match(head_of(folder / name))]


def description_near(folder: Path) -> Description:
    for _ in range(3):  # such as labels/train, labels, and the data set's own folder
        if names_file := Listings().find([folder], NAME_FILES):
            return from_names_file(names_file)
        if found := [file for file in descriptions_in(folder) if not is_darknet(file)]:
            return from_yaml(found[0], load(found[0]))
        folder = parent_of(folder)
    return Description({})
