"""The refiner's element. cv2 parses all of a file, so text in it must be in quotes, and short."""

import base64
import re
import zlib
from urllib.parse import quote, unquote
from xml.etree.ElementTree import Element

from cascade.model.formats import storage
from cascade.model.formats.storage import block, child, tag
from cascade.model.refiner import SETTINGS, Layer, Refiner
from cascade.model.validate import Fault

# Some readers search the whole file for OpenCV's tags, of which `stages` is one.
_TAGS = {name: re.sub("_(.)", lambda match: match[1].upper(), name) for name in SETTINGS} | {
    "stages": "proposing"
}
_BYTES_A_LINE = 1500  # cv2 refuses a string of 4,096 characters


def refiner_text(refiner: Refiner) -> str:
    lines = [tag(_TAGS[name], getattr(refiner, name)) for name in SETTINGS]
    lines.append(tag("confidence", float(refiner.threshold)))
    if refiner.classes:
        lines.append(block("classes", [name_text("_", name) for name in refiner.classes]))
    lines.append(block("layers", [_layer_text(layer) for layer in refiner.layers]))
    return block("refiner", lines)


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


def read_refiner(element: Element) -> Refiner:
    try:
        return Refiner(
            layers=tuple(map(_read_layer, child(element, "layers"))),
            classes=tuple(map(read_name, element.findall("classes/_"))),
            threshold=storage.real(storage.words(child(element, "confidence"), 1)[0]),
            **{name: storage.integer(element, _TAGS[name]) for name in SETTINGS},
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
