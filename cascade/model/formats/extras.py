"""What this package records beyond OpenCV's format, in one element that other readers ignore."""

from collections.abc import Iterable
from dataclasses import replace
from xml.etree.ElementTree import Element

from cascade.errors import CascadeError
from cascade.model.formats import storage
from cascade.model.formats.networks import (
    name_text,
    network_text,
    read_name,
    read_proposer,
    read_refiner,
)
from cascade.model.formats.storage import block, tag
from cascade.model.structure import CascadeData, Channel

# Some readers search the whole file for a tag, so none of these names is one of OpenCV's.
_ELEMENT = "traincascade"
# A file has the lowest version whose releases run it rightly: 2 with a colour mix, 3 with networks.
_LATEST_VERSION = 3


def with_extras(model: CascadeData, cascade_element: Element, name: object) -> CascadeData:
    element = cascade_element.find(_ELEMENT)
    if element is None:
        return model
    version = storage.integer(element, "formatVersion")
    if not 1 <= version <= _LATEST_VERSION:
        raise CascadeError(
            f"{name} has format version {version}, and this release reads up to {_LATEST_VERSION}. "
            "Upgrade to a later release of cascade."
        )
    if (margin := element.find("margin")) is not None:
        x, y = storage.integers(storage.words(margin, 2))
        model = replace(model, margin=(x, y))
    if (threshold := element.find("scoreThreshold")) is not None:
        model = replace(model, threshold=storage.real(storage.words(threshold, 1)[0]))
    if (sizes := element.find("objectSizes")) is not None:
        w, h, wide, high = storage.integers(storage.words(sizes, 4))
        model = replace(model, sizes=((w, h), (wide, high)))
    if element.find("bestNeighbors") is not None:
        model = replace(model, min_neighbors=storage.integer(element, "bestNeighbors"))
    if (channel := element.find("colourMix")) is not None:
        model = replace(model, channel=Channel(*storage.integers(storage.words(channel, 4))))
    if (hashes := element.find("imageHashes")) is not None:
        model = replace(model, image_hashes=tuple(storage.integers(storage.words(hashes))))
    if (class_name := element.find("className")) is not None:
        model = replace(model, class_name=read_name(class_name))
    if element.find("sceneSide") is not None:
        model = replace(model, scene_side=storage.integer(element, "sceneSide"))
    if (proposer := element.find("proposer")) is not None:
        model = replace(model, proposer=read_proposer(proposer))
    if (refiner := element.find("refiner")) is not None:
        model = replace(model, refiner=read_refiner(refiner))
    return model


def _numbers(values: Iterable[int]) -> str:
    return " ".join(f"{value:d}" for value in values)


def extras_lines(model: CascadeData) -> list[str]:
    lines = []
    if any(model.margin):
        lines.append(tag("margin", _numbers(model.margin)))
    if model.threshold is not None:
        lines.append(tag("scoreThreshold", float(model.threshold)))
    if model.sizes is not None:
        lines.append(tag("objectSizes", _numbers([*model.sizes[0], *model.sizes[1]])))
    if model.scene_side is not None:
        lines.append(tag("sceneSide", int(model.scene_side)))
    if model.min_neighbors is not None:
        lines.append(tag("bestNeighbors", int(model.min_neighbors)))
    if model.channel is not None:
        lines.append(tag("colourMix", _numbers(model.channel)))
    if model.image_hashes:
        lines.append(tag("imageHashes", _numbers(model.image_hashes)))
    if model.class_name is not None:
        lines.append(name_text("className", model.class_name))
    lines += [network_text(network) for network in (model.proposer, model.refiner) if network]
    version = 3 if model.refiner else 2 if model.channel else 1
    return [block(_ELEMENT, [tag("formatVersion", version), *lines])] if lines else []
