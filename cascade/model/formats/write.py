"""Writing a model in opencv_traincascade's layout."""

import gzip
import io
from math import gcd

from cascade.files import MODEL, PathLike, as_path, write_atomically
from cascade.model.formats.current import feature_text, header_lines, stage_lines
from cascade.model.formats.extras import extras_lines
from cascade.model.formats.storage import block, document, is_gzip, tag
from cascade.model.structure import CascadeData, Feature, LbpFeature
from cascade.model.trees import all_nodes
from cascade.model.validate import validate

# Units across and down of the trainer's Haar kinds, in its order. Tilted ones follow upright ones.
_HAAR_SHAPES = ((2, 1), (1, 2), (3, 1), (1, 3), (4, 1), (1, 4), (2, 2), (3, 3))


def save(model: CascadeData, path: PathLike) -> None:
    write_xml(path, to_xml(model))


def write_xml(path: PathLike, xml: bytes) -> None:
    """Replace a cascade, and no other file, in one step. A name that ends in `.gz` gets gzip."""
    if is_gzip(as_path("path", path)):
        packed = io.BytesIO()
        with gzip.GzipFile(fileobj=packed, mode="wb", mtime=0) as file:
            file.write(xml)
        xml = packed.getvalue()
    write_atomically(path, xml, MODEL)


def to_xml(model: CascadeData) -> bytes:
    validate(model)
    features = sorted({node.feature for node in all_nodes(model)}, key=_enumeration_order)
    numbers = {feature: number for number, feature in enumerate(features)}
    lines = [
        *header_lines(model),
        tag("stageNum", len(model.stages)),
        block("stages", [block("_", stage_lines(stage, numbers)) for stage in model.stages]),
        block("features", [tag("_", feature_text(feature)) for feature in features]),
        *extras_lines(model),
    ]
    return document(block("cascade", lines))


def _enumeration_order(feature: Feature) -> tuple[object, ...]:
    """Sorts by x, y, unit width, unit height and kind. Features of other origin sort somewhere."""
    if isinstance(feature, LbpFeature):
        return feature
    whole, inner = feature.rects[0], feature.rects[-1]
    dx, dy = inner.x - whole.x, inner.y - whole.y
    # How far the inner rectangle lies along each side; a tilted one's sides are diagonals.
    across, down = ((dy + dx) // 2, (dy - dx) // 2) if feature.tilted else (dx, dy)
    unit_width = gcd(whole.width, inner.width, across) or 1
    unit_height = gcd(whole.height, inner.height, down) or 1
    shape = (whole.width // unit_width, whole.height // unit_height)
    kind = _HAAR_SHAPES.index(shape) if shape in _HAAR_SHAPES else len(_HAAR_SHAPES)
    return whole.x, whole.y, unit_width, unit_height, feature.tilted, kind, feature.rects
