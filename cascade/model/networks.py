"""The proposer and the refiner as immutable values: small integer networks, and how they are run.

ext/core/networks says what each number does, and relies on the limits that are checked here.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from cascade.errors import CascadeError

SHARE_ONE = 256  # 1, as a context, an overlap or the weight of support
OUTPUT_ONE = 1024  # 1, as an output of a network
CERTAIN = 65536  # 1, as a confidence
SUBPIXELS = 16  # the unit of a candidate's edges
SCALE_BITS = 22
BOX_OUTPUTS = 5  # the log odds, and a shift for each edge; one for each class follows
LEVEL_LEAST = 20  # a level of the proposer answers for objects from this size to twice this size
LEAST_SIZE = 8  # a picture is enlarged for no smaller objects

# The whole numbers of each network, with their least and their greatest value.
PROPOSER_SETTINGS = {
    "channels": (1, 3),
    "least": (LEAST_SIZE, 1 << 20),
    "largest": (LEAST_SIZE, 1 << 20),
    "least_odds": (-16 * OUTPUT_ONE, 16 * OUTPUT_ONE),
}
REFINER_SETTINGS = {
    "stages": (0, 1000),
    "side": (4, 128),
    "channels": (1, 3),
    "context": (SHARE_ONE // 2, 4 * SHARE_ONE),
    "taps": (1, 4),
    "looks": (1, 4),
    "reach": (0, 4096),
    "overlap": (0, SHARE_ONE),
    "support": (0, 4 * SHARE_ONE),
}
MAX_LAYERS, MAX_OUTPUTS, MAX_INPUTS = 16, 1024, 4096
MAX_BIAS, MAX_SCALE = 1 << 26, 1 << 26  # with MAX_INPUTS, sums stay within 2^27
MAX_MULTIPLICATIONS = 50_000_000  # in one look; forty times those of a trained refiner
MAX_CELL, MAX_KERNEL, MAX_PIXEL_WORK = 32, 8, 50_000  # of a proposer
MAX_CLASSES, MAX_NAME_LENGTH = MAX_OUTPUTS - BOX_OUTPUTS, 200


class Layer(NamedTuple):
    """A convolution. An output is (its sum + bias) * scale / 2^SCALE_BITS."""

    kernel: int
    stride: int
    weights: bytes  # int8: [output, y, x, input]
    biases: tuple[int, ...]
    scales: tuple[int, ...]


@dataclass(frozen=True, repr=False)
class Network:
    layers: tuple[Layer, ...]
    channels: int  # 1 for grey; 3 for blue, green and red

    @property
    def sees_colour(self) -> bool:
        return self.channels == 3

    @property
    def n_weights(self) -> int:
        return sum(len(layer.weights) for layer in self.layers)

    def __repr__(self) -> str:
        sight = "colour" if self.sees_colour else "grey"
        return f"<{type(self).__name__} in {sight}, {self.n_weights:,} weights>"


@dataclass(frozen=True, repr=False)
class Proposer(Network):
    """Runs over the whole picture at each octave of sizes, and gives the refiner its candidates."""

    least: int  # the sizes of its objects, as `size_of` measures them
    largest: int
    least_odds: int  # of a candidate: log2 of its odds, in units of 1 / OUTPUT_ONE

    @property
    def pixel_work(self) -> float:
        """The multiplications for each pixel of a level."""
        work, cell = 0.0, 1
        for layer in self.layers:
            cell *= layer.stride
            work += len(layer.weights) / cell**2
        return work


@dataclass(frozen=True, repr=False)
class Refiner(Network):
    """Looks at each candidate, for a confidence, a class and corrected edges."""

    side: int  # of the square patch that a box is stretched to
    stages: int = 0  # how many of the stumps' stages propose; 0 if a proposer does
    classes: tuple[str, ...] = ()  # none for one kind of object
    threshold: float = 0.5  # the confidence from which `Detector` reports a box by default
    context: int = SHARE_ONE  # the patch's extent over the box's
    taps: int = 2  # a patch's pixel is the mean of at most taps x taps of the picture's
    looks: int = 2  # each after the first is at the box as the one before moved it
    reach: int = 0  # pixels by which the stumps' windows may pass the picture's edge
    overlap: int = 90  # of two boxes whose IoU is above this, the weaker goes
    support: int = 0  # how much the candidates behind a box count toward its score

    @property
    def settings(self) -> dict[str, int]:
        """The numbers of a cascade_refiner, by their names there."""
        names = REFINER_SETTINGS.keys() - {"stages", "reach"}
        return {name: getattr(self, name) for name in names} | {"n_classes": len(self.classes)}

    @property
    def look_work(self) -> int:
        """The multiplications for one look."""
        work, side = 0, self.side
        for layer in self.layers:
            side = (side - layer.kernel) // layer.stride + 1
            work += side * side * len(layer.weights)
        return work


def size_of(width: int, height: int) -> int:
    """One number for the size of a box, which goes mostly by its longer side."""
    return (width + height + 2 * max(width, height)) // 4


def _within(value: object, least: int, most: int) -> bool:
    return type(value) is int and least <= value <= most


def faults(proposer: Proposer | None, refiner: Refiner | None, n_stages: int) -> Iterator[str]:
    """What is wrong with a cascade's networks. Only the first fault may be asked for."""
    if proposer is not None:
        yield from (f"its proposer {fault}" for fault in _faults_of_proposer(proposer))
    if refiner is not None:
        stages = (0, 0) if proposer else (1, n_stages)
        yield from (f"its refiner {fault}" for fault in _faults_of_refiner(refiner, stages))
    elif proposer is not None:
        yield "it has a proposer but no refiner"


def _faults_of_proposer(proposer: Proposer) -> Iterator[str]:
    if not isinstance(proposer, Proposer):
        yield f"is a {type(proposer).__name__}, not a Proposer"
    yield from _faults_of_network(proposer, PROPOSER_SETTINGS, BOX_OUTPUTS)
    cell = 1
    for layer in proposer.layers:
        cell *= layer.stride
        if cell > MAX_CELL or layer.kernel > MAX_KERNEL:
            yield f"has cells of over {MAX_CELL} pixels, or a kernel of over {MAX_KERNEL}"
    if proposer.layers[-1].kernel != 1:
        yield "has a last layer that looks at more than one cell"
    if proposer.pixel_work > MAX_PIXEL_WORK:
        yield f"takes over {MAX_PIXEL_WORK:,} multiplications a pixel"


def _faults_of_refiner(refiner: Refiner, stages: tuple[int, int]) -> Iterator[str]:
    if not isinstance(refiner, Refiner):
        yield f"is a {type(refiner).__name__}, not a Refiner"
    if not (isinstance(refiner.threshold, float | int) and 0 <= refiner.threshold <= 1):
        yield f"has the threshold {refiner.threshold!r}, not a confidence from 0 to 1"
    if fault := _fault_of_classes(refiner.classes):
        yield f"has {fault}"
    settings = REFINER_SETTINGS | {"stages": stages}
    yield from _faults_of_network(refiner, settings, BOX_OUTPUTS + len(refiner.classes))
    side = refiner.side
    for number, (kernel, stride, *_) in enumerate(refiner.layers):
        if max(kernel, stride) > side:
            yield f"has a kernel or a stride of over its input's side, {side}, in layer {number}"
        if number == len(refiner.layers) - 1 and kernel != side:
            yield "has a last layer that does not cover its input"
        side = (side - kernel) // stride + 1
    if refiner.look_work > MAX_MULTIPLICATIONS:
        yield f"takes over {MAX_MULTIPLICATIONS:,} multiplications a look"


def _faults_of_network(
    network: Network, settings: Mapping[str, tuple[int, int]], n_outputs: int
) -> Iterator[str]:
    for name, (least, most) in settings.items():
        if not _within(value := getattr(network, name), least, most):
            yield f"has {name} = {value!r}, not a whole number from {least} to {most}"
    if (channels := network.channels) == 2:
        yield "has 2 channels, not 1 or 3"
    if not (isinstance(network.layers, tuple) and 2 <= len(network.layers) <= MAX_LAYERS):
        yield f"does not have a tuple of 2 to {MAX_LAYERS} layers"
    for number, layer in enumerate(network.layers):
        if fault := _fault_of_layer(layer, channels):
            yield f"has {fault} in layer {number}"
        channels = len(layer.biases)
    if channels != n_outputs:
        yield f"has {channels} outputs where a box and its classes need {n_outputs}"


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


def _fault_of_layer(layer: Layer, channels: int) -> str | None:
    if not (isinstance(layer, Layer) and isinstance(layer.weights, bytes)):
        return "no Layer with bytes for weights"
    if not (_within(layer.kernel, 1, 128) and _within(layer.stride, 1, 128)):
        return f"a kernel of {layer.kernel!r} and a stride of {layer.stride!r}"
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
