"""The training options. Keywords override the config file, which overrides the `default` preset."""

import dataclasses
import difflib
import json
import numbers
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

from cascade.errors import CascadeError, OptionError, check_type
from cascade.files import PathLike
from cascade.model.value import FeatureKind
from cascade.units import Size, format_size, parse_size

PRESETS = ("fast", "default", "accurate", "opencv")
MAX_SAMPLES = 2_000_000

_Rule = Callable[[object], object]  # gives the value in its usual type, or raises OptionError


def _whole(least: int, most: int) -> _Rule:
    def read(value: object) -> int:
        if (
            isinstance(value, bool)
            or not isinstance(value, numbers.Integral)
            or not least <= int(value) <= most
        ):
            raise OptionError(f"it takes a whole number from {least} to {most:,}, not {value!r}")
        return int(value)

    return read


def _real(least: float, most: float, open_below: bool = False, open_above: bool = False) -> _Rule:
    def read(value: object) -> float:
        if isinstance(value, numbers.Real) and not isinstance(value, bool):
            number = float(value)
            excluded = (open_below and number == least) or (open_above and number == most)
            if least <= number <= most and not excluded:
                return number
        lower, upper = "above" if open_below else "from", "and below" if open_above else "up to"
        raise OptionError(f"it takes a number {lower} {least} {upper} {most}, not {value!r}")

    return read


def _one_of(*choices: str | bool) -> _Rule:
    def read(value: object) -> object:
        for choice in choices:
            if isinstance(value, type(choice)) and str(value).lower() == str(choice).lower():
                return choice
        raise OptionError(f"it takes {' or '.join(str(c).lower() for c in choices)}, not {value!r}")

    return read


_SWITCH = _one_of(True, False)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Everything that decides the model, beside the data. configs/default.toml explains each."""

    size: Annotated[Size | None, parse_size] = None
    num_pos: Annotated[int | None, _whole(1, 10**9)] = None
    num_neg: Annotated[int, _whole(1, MAX_SAMPLES)]
    seed: Annotated[int, _whole(0, 2**63 - 1)]
    feature: Annotated[FeatureKind, _one_of("lbp", "haar")]
    haar_mode: Annotated[str, _one_of("BASIC", "CORE", "ALL")]
    window_area: Annotated[int, _whole(9, 1 << 16)]
    margin: Annotated[float, _real(0, 0.16)]
    channel: Annotated[str, _one_of("grey", "gray", "auto")]

    stages: Annotated[int, _whole(1, 1000)]
    min_hit_rate: Annotated[float, _real(0, 1, open_below=True)]
    max_false_alarm: Annotated[float, _real(0, 1, open_below=True, open_above=True)]
    stop_acceptance: Annotated[float, _real(0, 1)]
    max_trees: Annotated[int, _whole(1, 10_000)]
    tree_budget: Annotated[int, _whole(0, 10_000)]
    hold_out: Annotated[float, _real(0, 0.5)]

    boost: Annotated[str, _one_of("gentle", "real", "discrete", "logit")]
    max_depth: Annotated[int, _whole(1, 12)]
    weight_trim: Annotated[float, _real(0, 1)]
    balance: Annotated[bool, _SWITCH]
    shrinkage: Annotated[float, _real(0, 1, open_below=True)]
    smoothing: Annotated[float, _real(0, 0.5)]
    features_per_stage: Annotated[int, _whole(0, 10**9)]
    features_per_tree: Annotated[int, _whole(0, 10**9)]

    copies: Annotated[int, _whole(0, MAX_SAMPLES)]
    shift: Annotated[float, _real(0, 0.5)]
    zoom: Annotated[float, _real(0, 0.5)]
    turn: Annotated[float, _real(0, 180)]
    clutter: Annotated[float, _real(0, 0.9)]
    mirror: Annotated[bool | Literal["auto"], _one_of(True, False, "auto")]

    passes: Annotated[int, _whole(1, 10_000)]

    refine: Annotated[bool | Literal["auto"], _one_of(True, False, "auto")]
    proposer_steps: Annotated[int, _whole(1, 10**7)]
    refiner_steps: Annotated[int, _whole(1, 10**7)]
    paste: Annotated[float, _real(0, 1)]
    colour_change: Annotated[float, _real(0, 4)]

    # Configs choose each of these modes with a 0, which is read here and nowhere else.
    @property
    def stopping(self) -> Literal["budget", "rates"]:
        """Whether a stage spends spare trees on its hit rate, or ends once it meets both rates."""
        return "budget" if self.tree_budget else "rates"

    @property
    def positives(self) -> Literal["copies", "objects"]:
        """Whether stages learn from varied copies of the objects, or from them as they are."""
        return "copies" if self.copies else "objects"

    @property
    def validation(self) -> Literal["held out", "none"]:
        return "held out" if self.hold_out else "none"


_RULES: dict[str, _Rule] = {
    field.name: Options.__annotations__[field.name].__metadata__[0]
    for field in dataclasses.fields(Options)
}


def _checked(values: Mapping[str, object]) -> dict[str, Any]:
    checked = {}
    for key, value in values.items():
        name = key.replace("-", "_")
        if name not in _RULES:
            close = difflib.get_close_matches(name, _RULES, 1)
            hint = f"Did you mean {close[0]}?" if close else f"The options are {', '.join(_RULES)}."
            raise OptionError(f"there is no option {key!r}. {hint}")
        try:
            if value is not None:
                checked[name] = _RULES[name](value)
        except OptionError as error:
            raise OptionError(f"{name} (--{name.replace('_', '-')}): {error}") from None
    return checked


def _read_config(config: PathLike) -> dict[str, Any]:
    file = (
        resources.files("cascade.configs") / f"{config}.toml" if config in PRESETS else Path(config)
    )
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        preset = str(values.pop("preset", "default")).lower()
        if preset not in PRESETS:
            raise OptionError(f"preset takes {' or '.join(PRESETS)}, not {preset!r}")
        return ({} if config == "default" else _read_config(preset)) | _checked(values)
    except OSError as error:
        raise CascadeError(
            f"cannot read the config {config}: {error.strerror}. "
            f"Give a TOML file or one of {', '.join(PRESETS)}."
        ) from None
    except UnicodeDecodeError:
        raise CascadeError(
            f"{config} is not UTF-8 text (PowerShell's > is a common cause). Save it as UTF-8."
        ) from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CascadeError(
            f"{config} is not valid TOML: {error}. Write lines such as: stages = 10"
        ) from None
    except OptionError as error:
        raise CascadeError(f"{config}: {error}") from None


def to_toml(options: Options) -> str:
    """A config file that gives these options."""
    default = resolve()
    values = {key: value for key, value in vars(options).items() if value != getattr(default, key)}
    if options.size:
        values["size"] = format_size(options.size)
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())


def resolve(config: PathLike = "default", **overrides: object) -> Options:
    """The options of a preset or TOML file, with the overrides that are not None."""
    check_type("config", config, str | os.PathLike, "a preset's name or a path")
    return Options(**_read_config(config) | _checked(overrides))
