"""opencv_traincascade's `-data` folder: params.xml, then a stageN.xml per finished stage.

A stage file lists no features. Its nodes hold their numbers among all that fit the window.
"""

import contextlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cascade.errors import CascadeError
from cascade.files import PathLike, write_atomically
from cascade.model.features import FeatureSpace
from cascade.model.formats.current import header_lines, read_header, read_stage, stage_lines
from cascade.model.formats.line_weight import (
    LATER,
    OLDER,
    line_nodes,
    reweighted,
    weight_from_thresholds,
    weighted,
)
from cascade.model.formats.read import read_xml
from cascade.model.formats.storage import block, document, integer, read_element, tag
from cascade.model.trees import branches_once, breadth_first
from cascade.model.validate import MAX_STAGES, Fault, check_header, validate
from cascade.model.value import Cascade, Feature, FeatureKind, Node, Stage
from cascade.progress import Note, Progress, Warn, warn_only
from cascade.units import count

MAX_FEATURES = 2**31  # a stage file numbers them with 32-bit integers
_ENOUGH_THRESHOLDS = 8  # with fewer, chance could well decide the line weight


class _StageFile(NamedTuple):
    stage: Stage
    line_weight: int  # 0 if the file records none


def params_path(folder: PathLike) -> Path:
    return Path(folder, "params.xml")


def stage_path(folder: PathLike, index: int) -> Path:
    return Path(folder, f"stage{index}.xml")


def read_params(folder: PathLike) -> Cascade:
    """The window, feature kind and training record, as a model without stages."""
    path = params_path(folder)
    if not path.is_file():
        raise CascadeError(
            f"{folder} has no params.xml, so it is not a -data folder of opencv_traincascade. "
            "Give such a folder, or a cascade's XML file."
        )
    try:
        model = Cascade.of(read_header(read_element(path), path))
        check_header(model)
        _space_of(model)
    except Fault as fault:
        raise CascadeError(
            f"{path} is damaged: {fault}. Restore it, or train again into an empty folder."
        ) from None
    return model


def read_folder(
    folder: PathLike,
    max_stages: int | None = None,
    line_weight: int | None = None,
    progress: Progress = warn_only,
) -> Cascade:
    """The stages from 0 up to the first that is missing. There may be none yet.

    `line_weight` serves the stages that record none, and is worked out if not given.
    """
    params = read_params(folder)
    files: list[_StageFile] = []
    while len(files) <= MAX_STAGES and stage_path(folder, len(files)).exists():
        try:
            files.append(_read_stage_file(stage_path(folder, len(files)), params))
        except CascadeError:
            # Stages beyond those asked for only add evidence on the line weight.
            if max_stages is None or len(files) < max_stages:
                raise
            break
    wanted = files[:max_stages]
    if line_weight is None and _open_nodes(wanted):
        line_weight = _find_line_weight(folder, params, _open_nodes(files), progress)
    stages = (reweighted(file.stage, file.line_weight or line_weight or LATER) for file in wanted)
    model = replace(params, stages=tuple(stages))
    if wanted:
        validate(model, str(folder))
    return model


def _read_stage_file(path: Path, params: Cascade) -> _StageFile:
    space = _space_of(params)

    def feature_at(index: int) -> Feature:
        if not 0 <= index < len(space):
            raise Fault(f"feature {index} is not among the {len(space):,} that params.xml implies")
        return space.feature(index)

    try:
        element = read_element(path)
        line_weight = integer(element, "lineWeight", default=0)
        if line_weight not in (0, OLDER, LATER):
            raise Fault(f"<lineWeight> is {line_weight}, not {LATER} or {OLDER}")
        return _StageFile(read_stage(element, params.feature, feature_at, {}), line_weight)
    except Fault as fault:
        raise CascadeError(
            f"{path} is damaged: {fault}. Remove it to go on from the stages before it."
        ) from None


def _open_nodes(files: list[_StageFile]) -> list[Node]:
    """The nodes whose line weight is not recorded."""
    return line_nodes(file.stage for file in files if not file.line_weight)


def _find_line_weight(
    folder: PathLike, params: Cascade, nodes: list[Node], progress: Progress
) -> int:
    with contextlib.suppress(CascadeError):  # an unfinished folder has no cascade.xml
        finished = line_nodes(read_xml(Path(folder, "cascade.xml")).stages)
        for weight in (LATER, OLDER):
            if finished[:1] == [nodes[0]._replace(feature=weighted(nodes[0].feature, weight))]:
                return weight
    weight = weight_from_thresholds(nodes, params)
    text = (
        f"{folder} does not record which OpenCV wrote it. Going by "
        f"{count(len(nodes), 'threshold')}, its three-band Haar features have the weight {weight}. "
        "If the model finds next to nothing, use "
        f"`cascade export --line-weight {OLDER + LATER - weight}`."
    )
    progress(Note(text) if len(nodes) >= _ENOUGH_THRESHOLDS else Warn(text))
    return weight


def write_params(folder: PathLike, model: Cascade) -> None:
    write_atomically(params_path(folder), document(block("params", header_lines(model))))


def write_stage(folder: PathLike, model: Cascade, index: int) -> None:
    stage, path = model.stages[index], stage_path(folder, index)
    try:
        weight = OLDER if line_nodes([stage]) and reweighted(stage, OLDER) == stage else LATER
        numbers = _feature_numbers(stage, _space_of(model), weight)
        if not all(map(branches_once, stage.trees)):
            raise Fault("a tree has a shared or unreached node")
    except Fault as fault:
        raise CascadeError(f"cannot write {path}: {fault}. Save the model as one XML.") from None
    # The original's reader goes by position, not by the children's numbers.
    stage = Stage(stage.threshold, tuple(map(breadth_first, stage.trees)))
    lines = stage_lines(stage, numbers)
    if line_nodes([stage]):
        lines.append(tag("lineWeight", weight))  # the original ignores it
    write_atomically(path, document(block(f"stage{index}", lines)))


def _feature_numbers(stage: Stage, space: FeatureSpace, line_weight: int) -> dict[Feature, int]:
    numbers = {}
    for feature in {node.feature for tree in stage.trees for node in tree.nodes}:
        number = space.index(weighted(feature, LATER))
        if number is None or feature != weighted(feature, line_weight):
            raise Fault("it uses a feature that opencv_traincascade has no number for")
        numbers[feature] = number
    return numbers


def _space_of(model: Cascade) -> FeatureSpace:
    return _space(model.feature, model.width, model.height, model.record.haar_mode)


@lru_cache(maxsize=1)
def _space(kind: FeatureKind, width: int, height: int, mode: str) -> FeatureSpace:
    # Counting them takes long for a huge window, and these lower bounds settle it at once.
    at_least = (width * height) ** 2 // (36 if kind == "lbp" else 3)
    if at_least > MAX_FEATURES:
        raise Fault(f"a {width}x{height} window has more features than a stage file can number")
    return FeatureSpace(kind, width, height, mode)
