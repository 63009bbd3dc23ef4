"""The shape of each network, and how its examples are drawn and judged.

The values are those that did best on validation scenes: docs/accuracy.md has the comparisons.
"""

from typing import NamedTuple

from cascade.training.networks.weights import Shape


class Recipe(NamedTuple):
    """The trainer reads these in this order: see ext/cpu/networks/examples.hpp."""

    # The shares of the examples that show each of these. The rest lie anywhere.
    objects: float
    candidates: float
    mistakes: float  # that the network made on recent examples
    # Deviations of an example's box, as shares of its sides, and of its turn, in radians.
    shift: float
    zoom: float
    stretch: float
    turn: float
    # Deviations of the log of each colour's gain, and of all; of a blend toward grey; and of the
    # log of the saturation.
    tint: float
    light: float
    haze: float
    saturation: float
    paste: float  # the share of examples that are cut out and shown on another scene
    context: float  # the refiner's patch over its box
    # A box that overlaps an object by `least_closeness` learns to move onto it. Its confidence
    # learns to rise from 0 to 1 as their overlap goes from `low` to `high`. In that overlap, the
    # one after the move has the share `after`, and the one before has the rest.
    least_closeness: float
    after: float
    low: float
    high: float
    focus: float  # from 0 to 1: how much more a large error counts than a small one
    edge_weight: float
    class_weight: float


class Design(NamedTuple):
    name: str
    is_dense: bool
    shapes: tuple[Shape, ...]
    side: int  # of an example
    batch: int
    first_odds: float
    muon_rate: float
    adam_rate: float
    recipe: Recipe


_COLOURS = {"tint": 0.04, "light": 0.18, "haze": 0.1, "saturation": 0.15}

PROPOSER = Design(
    "proposer",
    is_dense=True,
    shapes=((4, 2, 16), (3, 2, 32), (3, 2, 32), (3, 1, 32), (3, 1, 32), (3, 1, 32)),
    side=64,
    batch=32,
    first_odds=-4,
    muon_rate=0.02,
    adam_rate=0.01,
    recipe=Recipe(
        objects=0.55,
        candidates=0,
        mistakes=0.2,
        shift=0.1,
        zoom=0.3,
        stretch=0.08,
        turn=0.1,
        **_COLOURS,
        paste=0,
        context=1,
        least_closeness=0.33,
        after=0.75,
        low=0.2,
        high=0.8,
        focus=0.2,
        edge_weight=1,
        class_weight=0,
    ),
)

REFINER = Design(
    "refiner",
    is_dense=False,
    shapes=((4, 2, 16), (3, 2, 32), (3, 1, 32), (3, 1, 32), (4, 1, 32)),
    side=36,
    batch=128,
    first_odds=0,
    muon_rate=0.03,
    adam_rate=0.01,
    recipe=Recipe(
        objects=0.45,
        candidates=0.3,
        mistakes=0.15,
        shift=0.2,
        zoom=0.28,
        stretch=0.24,
        turn=0.12,
        **_COLOURS,
        paste=0,
        context=1.4,
        least_closeness=0.2,
        after=0.6,
        low=0.3,
        high=0.7,
        focus=0,
        edge_weight=2,
        class_weight=1,
    ),
)
