"""Random streams. Each use has its own, so that none depends on what was drawn before it."""

from enum import IntEnum

import numpy as np


class Use(IntEnum):
    HOLD_OUT = 0
    COPIES = 1
    FEATURES = 2
    IMAGE_ORDER = 3
    TILES = 4
    MIRROR = 5
    VALIDATION = 6
    SCENES = 7
    TRIAL_SCENES = 8
    CHANNEL = 9
    PASTING = 10
    PROPOSER = 11
    CANDIDATES = 12
    REFINER = 13


def stream(seed: int, use: Use, number: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, int(use), number])
