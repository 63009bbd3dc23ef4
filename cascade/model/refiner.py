"""The refiner as an immutable value: a small integer network, and how it is run.

ext/core/refiner.h says what each number does, and relies on the limits that are checked here.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cascade.errors import CascadeError

SHARE_ONE = 256  # 1, as a context, an overlap or the weight of support
OUTPUT_ONE = 1024  # 1, as an output of the network
CERTAIN = 65536  # 1, as a confidence
SCALE_BITS = 22
MOST_ACTIVE = 127
BOX_OUTPUTS = 5  # the log odds, and a shift for each edge; one for each class follows

# The whole numbers of a refiner, each with its least and its greatest value.
SETTINGS = {
    "stages": (1, 1000),
    "side": (4, 128),
    "channels": (1, 3),
    "context": (SHARE_ONE // 2, 4 * SHARE_ONE),
    "taps": (1, 4),
    "looks": (1, 4),
    "reach": (0, 4096),
    "most_hits": (1, 1 << 16),
    "most_candidates": (1, 4096),
    "overlap": (0, SHARE_ONE),
    "support": (0, 4 * SHARE_ONE),
}
MAX_LAYERS, MAX_OUTPUTS, MAX_INPUTS = 16, 1024, 4096
MAX_BIAS, MAX_SCALE = 1 << 26, 1 << 26  # with MAX_INPUTS, sums stay within 2^27
MAX_MULTIPLICATIONS = 50_000_000  # in one look; forty times those of a trained one
MAX_CLASSES, MAX_NAME_LENGTH = MAX_OUTPUTS - BOX_OUTPUTS, 200


class Layer(NamedTuple):
    """A convolution without padding. An output is (its sum + bias) * scale / 2^SCALE_BITS."""

    kernel: int
    stride: int
    weights: bytes  # int8: [output, y, x, input]
    biases: tuple[int, ...]
    scales: tuple[int, ...]


@dataclass(frozen=True, repr=False)
class Refiner:
    """Looks again at a cascade's candidates, for a confidence, a class and corrected edges."""

    stages: int  # how many of the cascade's stages propose candidates
    layers: tuple[Layer, ...]
    side: int  # of the square patch that a box is stretched to
    channels: int  # 1 for grey; 3 for blue, green and red
    classes: tuple[str, ...] = ()  # none for one kind of object
    threshold: float = 0.5  # the confidence from which `Detector` reports a box by default
    context: int = SHARE_ONE  # the patch's extent over the box's
    taps: int = 2  # a patch's pixel is the mean of taps x taps of the picture's
    looks: int = 2  # each after the first is at the box as the one before moved it
    reach: int = 0  # pixels by which windows may pass the picture's edge
    most_hits: int = 2048  # the best of these are thinned to candidates
    most_candidates: int = 128
    overlap: int = 90  # of two boxes whose IoU is above this, the weaker goes
    support: int = 0  # how much the hits behind a box count toward its score

    @property
    def sees_colour(self) -> bool:
        return self.channels == 3

    @property
    def n_weights(self) -> int:
        return sum(len(layer.weights) for layer in self.layers)

    def __repr__(self) -> str:
        sight = "colour" if self.sees_colour else "grey"
        return f"<Refiner {self.side}x{self.side} {sight}, {self.n_weights:,} weights>"


def _within(value: object, least: int, most: int) -> bool:
    return type(value) is int and least <= value <= most


def faults(refiner: Refiner, n_stages: int) -> Iterator[str]:
    """What is wrong with the refiner of a cascade. Only the first fault may be asked for."""
    if not isinstance(refiner, Refiner):
        yield f"is a {type(refiner).__name__}, not a Refiner"
    for name, (least, most) in (SETTINGS | {"stages": (1, n_stages)}).items():
        if not _within(value := getattr(refiner, name), least, most):
            yield f"has {name} = {value!r}, not a whole number from {least} to {most}"
    if refiner.channels == 2:
        yield "has 2 channels, not 1 or 3"
    if not (isinstance(refiner.threshold, float | int) and 0 <= refiner.threshold <= 1):
        yield f"has the threshold {refiner.threshold!r}, not a confidence from 0 to 1"
    if fault := _fault_of_classes(refiner.classes):
        yield f"has {fault}"
    if not (isinstance(refiner.layers, tuple) and 2 <= len(refiner.layers) <= MAX_LAYERS):
        yield f"does not have a tuple of 2 to {MAX_LAYERS} layers"
    side, channels, work = refiner.side, refiner.channels, 0
    for number, layer in enumerate(refiner.layers):
        if fault := _fault_of_layer(layer, side, channels):
            yield f"has {fault} in layer {number}"
        side, channels = (side - layer.kernel) // layer.stride + 1, len(layer.biases)
        work += side * side * len(layer.weights)
        if number == len(refiner.layers) - 2 and side != getattr(refiner.layers[-1], "kernel", 0):
            yield "has a last layer that does not cover its input"
    if channels != (needed := BOX_OUTPUTS + len(refiner.classes)):
        yield f"has {channels} outputs where a box and its classes need {needed}"
    if work > MAX_MULTIPLICATIONS:
        yield f"takes {work:,} multiplications, and the limit is {MAX_MULTIPLICATIONS:,}"


def check_classes(classes: tuple[str, ...]) -> None:
    """Refuses, before any training, names that a model could not hold."""
    if fault := _fault_of_classes(classes):
        raise CascadeError(f"a model cannot have {fault}. Choose or rename the classes.")


def _fault_of_classes(classes: tuple[str, ...]) -> str | None:
    if not (isinstance(classes, tuple) and all(isinstance(name, str) for name in classes)):
        return "classes that are not a tuple of names"
    if len(classes) > MAX_CLASSES:
        return f"{len(classes):,} classes, where the limit is {MAX_CLASSES:,}"
    if len(set(classes)) < len(classes):
        return "two classes of one name"
    if not all(0 < len(name) <= MAX_NAME_LENGTH for name in classes):
        return f"a class whose name is empty or longer than {MAX_NAME_LENGTH} characters"
    return None


def _fault_of_layer(layer: Layer, side: int, channels: int) -> str | None:
    if not (isinstance(layer, Layer) and isinstance(layer.weights, bytes)):
        return "no Layer with bytes for weights"
    if not (_within(layer.kernel, 1, side) and _within(layer.stride, 1, side)):
        return f"a kernel of {layer.kernel!r} and a stride of {layer.stride!r} on a side of {side}"
    if not (isinstance(layer.biases, tuple) and isinstance(layer.scales, tuple)):
        return "biases or scales that are not a tuple"
    inputs, outputs = layer.kernel**2 * channels, len(layer.biases)
    if inputs > MAX_INPUTS or not 1 <= outputs <= MAX_OUTPUTS:
        return f"{inputs:,} inputs to each of {outputs:,} outputs"
    if len(layer.weights) != inputs * outputs or len(layer.scales) != outputs:
        return f"{len(layer.weights):,} weights and {len(layer.scales)} scales for {outputs} biases"
    if not all(_within(bias, -MAX_BIAS, MAX_BIAS) for bias in layer.biases):
        return "a bias out of range"
    if not all(_within(scale, 1, MAX_SCALE) for scale in layer.scales):
        return "a scale out of range"
    return None
