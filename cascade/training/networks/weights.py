"""A network's numbers in floats, which the trainer changes in place, and their rounding."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.model.networks import BOX_OUTPUTS, MAX_BIAS, MAX_SCALE, OUTPUT_ONE, SCALE_BITS, Layer

Shape = tuple[int, int, int]  # a hidden layer's kernel, stride and outputs
Floats = NDArray[np.float32]

# These four are those of ext/cpu/networks.
BLOCK = 16  # a layer's outputs come in blocks of this many
ACTIVATION_UNIT = 20
LEAST_WEIGHT_RANGE = np.float32(0.1)
SHIFT_UNIT = 0.25
LOG_2 = 0.6931471805599453


class LayerWeights(NamedTuple):
    kernel: int
    stride: int
    filters: Floats  # [y x input, output]
    norms: Floats  # [(gain, bias, mean, deviation), output]; the last layer uses only the bias


Weights = list[LayerWeights]


def untrained(
    shapes: Sequence[Shape], channels: int, first_odds: float, random: np.random.Generator
) -> Weights:
    """Hidden layers of these shapes, and a last one that says `first_odds` for nearly any box."""
    weights = []
    for kernel, stride, outputs in (*shapes, (1, 1, BLOCK)):
        n_inputs = kernel * kernel * channels
        filters = (random.random((n_inputs, outputs)) - 0.5) * math.sqrt(12 / n_inputs)
        norms = np.zeros((4, outputs), np.float32)
        norms[0] = 1
        weights.append(LayerWeights(kernel, stride, filters.astype(np.float32), norms))
        channels = outputs
    weights[-1].filters[:] *= 0.1
    weights[-1].filters[:, BOX_OUTPUTS:] = 0
    weights[-1].norms[1, 0] = first_odds
    return weights


def with_classes(weights: Weights, n_classes: int) -> Weights:
    """A copy with room for this many classes. Those that it knew keep their numbers."""
    *hidden, last = weights
    missing = max(-(BOX_OUTPUTS + n_classes) // BLOCK * -BLOCK - last.filters.shape[1], 0)
    return [
        LayerWeights(*layer[:2], *(np.pad(array, ((0, 0), (0, more))) for array in layer[2:]))
        for layer, more in (*((each, 0) for each in hidden), (last, missing))
    ]


def rounded(weights: Weights, n_classes: int, say: float = 1) -> tuple[Layer, ...]:
    """The layers to store. They have the 8-bit weights that the last step of training ran with.

    `say` scales the odds and the shifts that the network gives a box.
    """
    layers = []
    for number, (kernel, stride, filters, norms) in enumerate(weights, 1):
        gains, biases, means, deviations = norms.astype(np.float64)
        if number < len(weights):
            factors = ACTIVATION_UNIT * gains / deviations
            offsets = ACTIVATION_UNIT * biases - factors * means + 0.5  # the half rounds
        else:
            # The stored odds are in base 2.
            units = np.array([say / LOG_2, *[say * SHIFT_UNIT] * 4, *[1 / LOG_2] * n_classes])
            units *= OUTPUT_ONE
            filters, factors = filters[:, : len(units)], units / ACTIVATION_UNIT
            offsets = units * biases[: len(units)]
        ranges = np.maximum(np.abs(filters).max(axis=0), LEAST_WEIGHT_RANGE)
        whole = np.rint(filters * (127 / ranges)) * np.sign(factors)
        scales = np.rint(np.abs(factors) * ranges / 127 * 2**SCALE_BITS).clip(1, MAX_SCALE)
        offsets = np.rint(offsets * 2**SCALE_BITS / scales).clip(-MAX_BIAS, MAX_BIAS)
        numbers = (tuple(map(int, each)) for each in (offsets, scales))
        layers.append(Layer(kernel, stride, whole.T.astype(np.int8).tobytes(), *numbers))
    return tuple(layers)
