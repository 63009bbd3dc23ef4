"""The parts that opencv_traincascade's cascade.xml, params.xml and stageN.xml are made of."""

import math
import struct
from collections.abc import Callable, Mapping
from xml.etree.ElementTree import Element

from cascade.errors import CascadeError
from cascade.model.features import HAAR_MODES
from cascade.model.formats import storage
from cascade.model.formats.storage import block, child, integers, single_text, singles, tag, words
from cascade.model.structure import (
    CascadeData,
    Feature,
    FeatureKind,
    HaarFeature,
    HaarRect,
    LbpFeature,
    Node,
    Stage,
    TrainingRecord,
    Tree,
)
from cascade.model.trees import breadth_first
from cascade.model.validate import BOOST_TYPES, Fault

_CATEGORIES = {"lbp": 256, "haar": 0}
_NODE_LENGTH = {"lbp": 11, "haar": 4}
_SUBSET_WORDS, _WIDE_WORDS = struct.Struct("<8i"), struct.Struct("<8q")


def read_header(element: Element, name: object) -> CascadeData:
    """A model without stages."""
    feature_type = storage.word(element, "featureType")
    if feature_type == "HOG":
        raise CascadeError(
            f"{name} is a HOG cascade, which OpenCV 3 and later cannot run, and neither can this. "
            "Train it again with Haar or LBP features."
        )
    if feature_type not in ("LBP", "HAAR"):
        raise Fault(f"<featureType> is {feature_type[:40]!r}, not LBP or HAAR")
    if storage.word(element, "stageType") != "BOOST":
        raise Fault("<stageType> is not BOOST")
    kind: FeatureKind = "lbp" if feature_type == "LBP" else "haar"
    categories = storage.integer(child(element, "featureParams"), "maxCatCount", default=0)
    if categories != _CATEGORIES[kind]:
        raise Fault(f"<maxCatCount> is {categories}, and {feature_type} needs {_CATEGORIES[kind]}")
    width, height = storage.integer(element, "width"), storage.integer(element, "height")
    return CascadeData(kind, width, height, (), _read_record(element))


def _read_record(element: Element) -> TrainingRecord:
    """Detection does not need these values, so a missing or odd one becomes the default."""
    default = TrainingRecord()

    def choice(path: str, choices: tuple[str, ...], otherwise: str) -> str:
        text = element.findtext(path, "").strip()
        return text if text in choices else otherwise

    def number(name: str, otherwise: float) -> float:
        try:
            value = float(element.findtext(f"stageParams/{name}", ""))
        except ValueError:
            return otherwise
        if not (math.isfinite(value) and 0 <= value < 1 << 31):
            return otherwise
        # The original stores a rate of 0.995 as the float32 0.99500000476837158.
        return float(single_text(value)) if singles([repr(value)]) == [value] else value

    return TrainingRecord(
        choice("stageParams/boostType", BOOST_TYPES, default.boost),
        number("minHitRate", default.min_hit_rate),
        number("maxFalseAlarm", default.max_false_alarm),
        number("weightTrimRate", default.weight_trim),
        int(number("maxDepth", default.max_depth)),
        int(number("maxWeakCount", default.max_trees)),
        choice("featureParams/mode", HAAR_MODES, default.haar_mode),
    )


def header_lines(model: CascadeData) -> list[str]:
    record = model.record
    stage_params = [
        tag("boostType", record.boost),
        tag("minHitRate", float(record.min_hit_rate)),
        tag("maxFalseAlarm", float(record.max_false_alarm)),
        tag("weightTrimRate", float(record.weight_trim)),
        tag("maxDepth", int(record.max_depth)),
        tag("maxWeakCount", int(record.max_trees)),
    ]
    feature_params = [tag("maxCatCount", _CATEGORIES[model.feature]), tag("featSize", 1)]
    if model.feature == "haar":
        feature_params.append(tag("mode", record.haar_mode))
    return [
        tag("stageType", "BOOST"),
        tag("featureType", model.feature.upper()),
        tag("height", model.height),
        tag("width", model.width),
        block("stageParams", stage_params),
        block("featureParams", feature_params),
    ]


def read_feature(element: Element, kind: FeatureKind) -> Feature:
    if kind == "lbp":
        return LbpFeature(*integers(words(child(element, "rect"), 4)))
    rects = []
    for rect in child(element, "rects"):
        texts = words(rect, 5)
        x, y, width, height = integers(texts[:4])
        rects.append(HaarRect(x, y, width, height, singles(texts[4:])[0]))
    return HaarFeature(tuple(rects), storage.integer(element, "tilted", default=0) != 0)


def feature_text(feature: Feature) -> str:
    if isinstance(feature, LbpFeature):
        return tag("rect", " ".join(str(int(number)) for number in feature))
    # OpenMV reads a weight by taking off the last character, so nothing may follow its dot.
    rects = "".join(
        tag("_", f"{x:d} {y:d} {width:d} {height:d} {single_text(weight)}")
        for x, y, width, height, weight in feature.rects
    )
    return tag("rects", rects) + tag("tilted", int(feature.tilted))


def read_stage(
    element: Element,
    kind: FeatureKind,
    feature_at: Callable[[int], Feature],
    known: dict[tuple[str | None, str | None], Tree],
) -> Stage:
    """`known` holds the file's trees by their text, since a last stage may repeat all others."""
    trees = []
    for number, tree in enumerate(child(element, "weakClassifiers")):
        texts = tree.findtext("internalNodes"), tree.findtext("leafValues")
        if texts not in known:
            try:
                leaves = singles(words(child(tree, "leafValues")))
                known[texts] = Tree(_read_nodes(tree, kind, feature_at), tuple(leaves))
            except Fault as fault:
                raise Fault(f"tree {number}, {fault}") from None
        trees.append(known[texts])
    return Stage(storage.single(element, "stageThreshold", default=0.0), tuple(trees))


def _read_nodes(
    tree: Element, kind: FeatureKind, feature_at: Callable[[int], Feature]
) -> tuple[Node, ...]:
    texts, length = words(child(tree, "internalNodes")), _NODE_LENGTH[kind]
    if len(texts) % length:
        raise Fault(f"<internalNodes> holds {len(texts):,} numbers, not {length} for each node")
    nodes = []
    for start in range(0, len(texts), length):
        left, right, index = integers(texts[start : start + 3])
        test = texts[start + 3 : start + length]
        if kind == "lbp":
            nodes.append(Node(feature_at(index), left, right, 0.0, _read_subset(test)))
        else:
            nodes.append(Node(feature_at(index), left, right, singles(test)[0]))
    return tuple(nodes)


def _read_subset(texts: list[str]) -> int:
    """Eight words of 32 bits, which may be written with a sign or without."""
    numbers = integers(texts)
    if min(numbers) < -(1 << 31) or max(numbers) >= 1 << 32:
        text = texts[numbers.index(min(numbers) if min(numbers) < -(1 << 31) else max(numbers))]
        raise Fault(f"{text[:40]} does not fit the 32 bits of a subset's word")
    low_halves = memoryview(_WIDE_WORDS.pack(*numbers)).cast("I")[::2]
    return int.from_bytes(low_halves.tobytes(), "little")


def stage_lines(stage: Stage, numbers: Mapping[Feature, int]) -> list[str]:
    trees = [_tree_text(tree, numbers) for tree in stage.trees]
    return [
        tag("maxWeakCount", len(trees)),
        tag("stageThreshold", single_text(stage.threshold)),
        block("weakClassifiers", trees),
    ]


def _tree_text(tree: Tree, numbers: Mapping[Feature, int]) -> str:
    if len(tree.nodes) == 1:  # most readers take a stump's first leaf as its left one
        tree = breadth_first(tree)
    nodes = " ".join(
        f"{node.left:d} {node.right:d} {numbers[node.feature]} {_test_text(node)}"
        for node in tree.nodes
    )
    leaves = " ".join(map(single_text, tree.leaves))
    return tag("_", tag("internalNodes", nodes) + tag("leafValues", leaves))


def _test_text(node: Node) -> str:
    if isinstance(node.feature, HaarFeature):
        return single_text(node.threshold)
    return " ".join(map(str, _SUBSET_WORDS.unpack(node.subset.to_bytes(32, "little"))))
