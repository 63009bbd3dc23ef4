"""The networks' elements. cv2 parses all of a file, so text must be in quotes, and short."""

import base64
import re
import zlib
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, unquote
from xml.etree.ElementTree import Element

from cascade.model.formats import storage
from cascade.model.formats.storage import block, child, tag
from cascade.model.networks import PROPOSER_SETTINGS, REFINER_SETTINGS, Layer, Proposer, Refiner
from cascade.model.validate import Fault

_BYTES_A_LINE = 1500  # cv2 refuses a string of 4,096 characters


def _tag_of(setting: str) -> str:
    """Some readers search the whole file for OpenCV's tags, of which `stages` is one."""
    camel_case = re.sub("_(.)", lambda match: match[1].upper(), setting)
    return "proposing" if setting == "stages" else camel_case


def network_text(network: Proposer | Refiner) -> str:
    is_refiner = isinstance(network, Refiner)
    settings = REFINER_SETTINGS if is_refiner else PROPOSER_SETTINGS
    lines = [tag(_tag_of(name), getattr(network, name)) for name in settings]
    if isinstance(network, Refiner):
        lines.append(tag("confidence", float(network.threshold)))
        if network.classes:
            lines.append(block("classes", [name_text("_", name) for name in network.classes]))
    lines.append(block("layers", [_layer_text(layer) for layer in network.layers]))
    return block("refiner" if is_refiner else "proposer", lines)


def name_text(element: str, name: str) -> str:
    return tag(element, '"' + quote(name, safe=" ", errors="surrogatepass") + '"')


def _layer_text(layer: Layer) -> str:
    starts = range(0, len(layer.weights), _BYTES_A_LINE)
    pieces = [base64.b64encode(layer.weights[at : at + _BYTES_A_LINE]).decode() for at in starts]
    lines = [
        tag("kernel", layer.kernel),
        tag("stride", layer.stride),
        tag("biases", " ".join(map(str, layer.biases))),
        tag("scales", " ".join(map(str, layer.scales))),
        block("weights", [f'"{piece}"' for piece in pieces]),
        tag("checksum", _checksum(layer)),
    ]
    return block("_", lines)


def _checksum(layer: Layer) -> int:
    """Any weights make a valid network, so only this shows damage. cv2's integers have 31 bits."""
    numbers = " ".join(map(str, (*layer.biases, *layer.scales)))
    return zlib.crc32(layer.weights + numbers.encode()) >> 1


def _fields(element: Element, settings: Iterable[str]) -> dict[str, Any]:
    numbers = {name: storage.integer(element, _tag_of(name)) for name in settings}
    return {"layers": tuple(map(_read_layer, child(element, "layers"))), **numbers}


def read_proposer(element: Element) -> Proposer:
    try:
        return Proposer(**_fields(element, PROPOSER_SETTINGS))
    except Fault as fault:
        raise Fault(f"in its proposer, {fault}") from None


def read_refiner(element: Element) -> Refiner:
    """Version 2 also limited the hits and the candidates. Those limits no longer apply."""
    try:
        return Refiner(
            classes=tuple(map(read_name, element.findall("classes/_"))),
            threshold=storage.real(storage.words(child(element, "confidence"), 1)[0]),
            **_fields(element, REFINER_SETTINGS),
        )
    except Fault as fault:
        raise Fault(f"in its refiner, {fault}") from None


def read_name(element: Element) -> str:
    try:
        return unquote((element.text or "").strip().strip('"'), errors="surrogatepass")
    except UnicodeDecodeError:
        raise Fault("a class's name is not percent-encoded UTF-8") from None


def _read_layer(element: Element) -> Layer:
    pieces = storage.words(child(element, "weights"))
    try:
        weights = b"".join(base64.b64decode(piece.strip('"'), validate=True) for piece in pieces)
    except ValueError:
        raise Fault("<weights> is not base64") from None
    biases, scales = (
        tuple(storage.integers(storage.words(child(element, name))))
        for name in ("biases", "scales")
    )
    kernel, stride = (storage.integer(element, name) for name in ("kernel", "stride"))
    layer = Layer(kernel, stride, weights, biases, scales)
    if storage.integer(element, "checksum") != _checksum(layer):
        raise Fault("a layer's numbers do not match their checksum")
    return layer
