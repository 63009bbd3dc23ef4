"""A training run that is small enough for the host launcher."""

import numpy as np
from random_models import generated_picture

import cascade


def objects(count, size=(9, 8)):
    """Noise with a faint bright bar, so that no single tree separates it from noise."""
    patches = np.random.default_rng(1).integers(0, 200, (count, *size[::-1]), np.uint8)
    patches[:, 3:5, 2:7] += 35
    return patches


def trained(device, **options):
    rng = np.random.default_rng(2)
    backgrounds = [generated_picture(rng, 48, 40, kind) for kind in ("noise", "smooth", "noise")]
    small = {"size": (9, 8), "stages": 2, "num_neg": 120, "max_trees": 3, "features_per_stage": 60}
    lax = {"min_hit_rate": 0.7, "max_false_alarm": 0.05}  # so that few trees reject something
    return cascade.train(objects(150), backgrounds, device=device, **small | lax | options)
