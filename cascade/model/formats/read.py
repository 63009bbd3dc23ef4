"""Reading a model file."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from cascade.errors import CascadeError
from cascade.model.formats.current import read_feature, read_header, read_stage
from cascade.model.formats.extras import with_extras
from cascade.model.formats.old import read_old
from cascade.model.formats.storage import child, read_element
from cascade.model.trees import all_nodes, all_trees, depth, only_stumps
from cascade.model.validate import Fault, refusal, trust, validate
from cascade.model.value import Cascade, Feature, HaarFeature, Stage, Tree


def read_xml(source: Path | bytes) -> Cascade:
    """The model in a file, or in the bytes of one, in either of OpenCV's XML formats."""
    name = Path("the XML given") if isinstance(source, bytes) else source
    try:
        element = read_element(source)
        _refuse_leftover(element, name)
        is_old = element.find("size") is not None and element.find("featureType") is None
        plain = read_old(element) if is_old else _read_current(element, name)
        model = Cascade.of(with_extras(plain, element, name))
    except Fault as fault:
        raise refusal(name, fault) from None
    validate(model, str(name))
    model = _with_true_record(model)
    trust(model)
    return model


def _refuse_leftover(element: Element, path: Path) -> None:
    if re.fullmatch(r"params|stage\d+", element.tag) and element.find("stages") is None:
        raise CascadeError(
            f"{path} is not a complete cascade: it is one of opencv_traincascade's working files. "
            "Use the cascade.xml beside it, or make one with "
            f"`cascade export {path.parent} -o cascade.xml`."
        )


def _read_current(element: Element, path: Path) -> Cascade:
    model = Cascade.of(read_header(element, path))
    features: list[Feature] = []
    for item in child(element, "features"):
        try:
            features.append(read_feature(item, model.feature))
        except Fault as fault:
            raise Fault(f"in feature {len(features)}, {fault}") from None

    def feature_at(index: int) -> Feature:
        if not 0 <= index < len(features):
            raise Fault(f"feature {index} is not among the file's {len(features)} features")
        return features[index]

    stages: list[Stage] = []
    known: dict[tuple[str | None, str | None], Tree] = {}
    for item in child(element, "stages"):
        try:
            stages.append(read_stage(item, model.feature, feature_at, known))
        except Fault as fault:
            raise Fault(f"in stage {len(stages)}, {fault}") from None
    model = replace(model, stages=tuple(stages))
    if only_stumps(model):
        model = replace(model, stages=tuple(map(_with_plain_stumps, stages)))
    return model


def _with_plain_stumps(stage: Stage) -> Stage:
    """In a file of nothing but stumps, OpenCV ignores the children: the first leaf is the left."""

    def plain(tree: Tree) -> Tree:
        node = tree.nodes[0]
        if node.left == 0 and node.right == -1:
            return tree
        return Tree((node._replace(left=0, right=-1),), tree.leaves)

    return Stage(stage.threshold, tuple(map(plain, stage.trees)))


def _with_true_record(model: Cascade) -> Cascade:
    """Many files have no training record, and the defaults must not contradict the stages."""
    deepest = max((depth(tree) for tree in all_trees(model) if len(tree.nodes) > 1), default=1)
    features = (node.feature for node in all_nodes(model)) if model.feature == "haar" else ()
    tilted = any(isinstance(feature, HaarFeature) and feature.tilted for feature in features)
    record = model.record._replace(
        max_depth=max(model.record.max_depth, deepest),
        max_trees=max(model.record.max_trees, *(len(stage.trees) for stage in model.stages)),
        haar_mode="ALL" if tilted else model.record.haar_mode,
    )
    return replace(model, record=record)
