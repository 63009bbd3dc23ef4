"""Words the `cascade train` command that a verdict recommends."""

import os
from collections.abc import Mapping

from cascade.files import shell_word
from cascade.units import format_size, parse_size

_FLAGS = (
    *("pos", "neg", "val", "class_name", "output", "config", "size", "margin", "turn", "channel"),
    *("feature", "haar_mode", "boost", "max_depth", "stages", "num_pos", "num_neg", "min_hit_rate"),
    *("max_false_alarm", "mirror", "seed", "tune", "refine", "resume"),
)
MOST_PATHS = 4


def _words(name: str, value: object) -> list[str]:
    flag = "--class" if name == "class_name" else f"--{name.replace('_', '-')}"
    if value is None or value is False or (name == "config" and value == "default"):
        return [f"--no-{name}"] if name in ("mirror", "refine") and value is False else []
    if value is True:
        return [flag]
    if name == "size":
        return [flag, format_size(parse_size(value))]
    values = value if isinstance(value, list | tuple) else [value]
    if len(values) > MOST_PATHS or not all(
        isinstance(v, str | int | float | os.PathLike) for v in values
    ):
        return [flag, "..."]
    return [word for each in values for word in (flag, shell_word(each))]


def command_with(given: Mapping[str, object], change: Mapping[str, object]) -> str:
    """`given` holds the keywords that `train` was called with."""
    keywords = {**given, **change}
    if keywords.get("output") is None:
        keywords["resume"] = None
    words = [word for name in _FLAGS for word in _words(name, keywords.get(name))]
    return " ".join(["cascade train", *words])
