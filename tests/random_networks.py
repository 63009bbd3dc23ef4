"""Networks with random weights that neither die nor saturate, and their arithmetic in NumPy."""

import dataclasses

import numpy as np

import cascade
from cascade.model.load import BUNDLED
from cascade.model.networks import BOX_OUTPUTS, SCALE_BITS, Layer, Proposer, Refiner

SHAPES = ((4, 2, 16), (3, 2, 24), (2, 1, 8))  # kernel, stride and outputs of the hidden layers
DENSE_SHAPES = ((4, 2, 16), (3, 2, 24), (3, 2, 16), (3, 1, 8))


def random_layer(random, kernel, stride, inputs, outputs, mean, spread):
    weights = random.integers(-128, 128, (outputs, kernel * kernel * inputs), np.int8)
    deviation = 74 * 30 * weights.shape[1] ** 0.5
    biases = deviation * (mean + random.normal(0, 0.3, outputs)) - 35 * weights.sum(axis=1)
    scales = spread * 2**SCALE_BITS / deviation * random.uniform(0.5, 1.5, outputs)
    whole = (tuple(numbers.astype(int).tolist()) for numbers in (biases, scales))
    return Layer(kernel, stride, weights.tobytes(), *whole)


def random_refiner(seed=0, shapes=SHAPES, side=20, channels=3, classes=(), stages=3, **settings):
    random = np.random.default_rng(seed)
    layers, inputs, left = [], channels, side
    for kernel, stride, outputs in shapes:
        layers.append(random_layer(random, kernel, stride, inputs, outputs, 0.5, 45))
        inputs, left = outputs, (left - kernel) // stride + 1
    outputs = BOX_OUTPUTS + len(classes)
    spread = np.array([2000] + [100] * 4 + [2000] * len(classes))
    layers.append(random_layer(random, left, 1, inputs, outputs, 0, spread))
    return Refiner(tuple(layers), channels, side, stages, tuple(classes), **settings)


def refined_face_model(**how):
    return dataclasses.replace(cascade.load(BUNDLED), refiner=random_refiner(**how))


def random_proposer(seed=0, shapes=DENSE_SHAPES, channels=3, least=30, largest=100, least_odds=0):
    random = np.random.default_rng(seed)
    layers, inputs = [], channels
    for kernel, stride, outputs in shapes:
        layers.append(random_layer(random, kernel, stride, inputs, outputs, 0.5, 45))
        inputs = outputs
    layers.append(random_layer(random, 1, 1, inputs, BOX_OUTPUTS, 0, np.array([2000] + [100] * 4)))
    return Proposer(tuple(layers), channels, least, largest, least_odds)


def proposed_face_model(classes=(), channels=3, **how):
    model = refined_face_model(
        stages=0, classes=classes, channels=channels, looks=1, taps=4, support=256
    )
    return dataclasses.replace(
        model, proposer=random_proposer(channels=channels, **how), scene_side=100
    )


def sampled(pixels, columns, rows, taps):
    """The means of taps x taps pixels, whose places are in 65536ths."""
    padded = np.pad(np.atleast_3d(pixels), ((500, 500), (500, 500), (0, 0)), constant_values=128)
    picked = padded[(rows >> 16) + 500][:, (columns >> 16) + 500].astype(int)
    shape = (len(rows) // taps, taps, len(columns) // taps, taps, -1)
    return picked.reshape(shape).sum(axis=(1, 3)) // taps**2


def convolved(layer, values):
    """A layer's outputs without padding, times 2^22."""
    kernel = (layer.kernel, layer.kernel)
    weights = np.frombuffer(layer.weights, np.int8).reshape(len(layer.biases), *kernel, -1)
    windows = np.lib.stride_tricks.sliding_window_view(values.astype(int), kernel, (0, 1))
    sums = np.einsum("yxcij,oijc->yxo", windows[:: layer.stride, :: layer.stride], weights)
    return (sums + layer.biases) * layer.scales
