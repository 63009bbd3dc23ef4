import numpy as np
import pytest

from cascade.backends.protocol import SPILL_SLOT, BoostRules, Counts
from cascade.model.features import FeatureSpace

N_POSITIVE, N_SAMPLES = 400, 901
COUNTS = Counts(N_POSITIVE, N_SAMPLES - N_POSITIVE, 0)


def stage(backend, kind, rules, contrast, n_rows, slot):
    patches = np.random.default_rng(0).integers(0, 100, (N_SAMPLES, 9, 9), np.uint8)
    patches[:N_POSITIVE, 3:6, 2:5] += contrast
    space = FeatureSpace(kind, 9, 9)
    rows = space.rows(np.linspace(0, len(space) - 1, n_rows).astype(np.int64))
    booster = backend.booster(patches, COUNTS, np.zeros(N_SAMPLES), space, rules)
    return booster, booster.fill(rows, slot), np.arange(n_rows, dtype=np.int32)


@pytest.mark.parametrize(("kind", "n_bins"), [("lbp", 256), ("haar", 32)])
@pytest.mark.parametrize("n_rows", [8, 21, 131])
def test_kept_sums_stay_within_their_stated_drift(backend, n_rows, kind, n_bins):
    rules = BoostRules("gentle", False, 0.98, 1, 0, 1)
    booster, block, rows = stage(backend, kind, rules, 20, n_rows, 0)
    codes, sums = booster.memory_of(0, n_rows)
    n_changed = []
    for _ in range(12):
        booster.add_tree(lambda: [(block, rows)], 0)
        drifts, n_changes = block.screening()
        weights = booster.native.weights()
        for side, own in enumerate([np.s_[:N_POSITIVE], np.s_[N_POSITIVE:N_SAMPLES]]):
            exact = [
                np.bincount(row[own] // (256 // n_bins), weights[own], n_bins) for row in codes
            ]
            error = np.abs(sums[:, n_bins * side :][:, :n_bins] - exact).sum(axis=1).max()
            assert error <= drifts[side] < 2**30 / 1000
        n_changed.append(n_changes)
    assert n_changed[0] == N_SAMPLES and np.median(n_changed) < N_SAMPLES / 2


@pytest.mark.parametrize("trim", [1, 0.9])
@pytest.mark.parametrize("contrast", [0, 20, 120])
@pytest.mark.parametrize(
    ("kind", "boost", "smoothing"),
    [
        ("lbp", "gentle", 0),
        ("lbp", "real", 0.1),
        ("lbp", "discrete", 0),
        ("haar", "gentle", 0),
        ("haar", "discrete", 0),
    ],
)
def test_screening_never_changes_a_round(backend, kind, boost, smoothing, contrast, trim):
    def rounds(slot):
        rules = BoostRules(boost, False, trim, 1, smoothing, 1)
        booster, block, rows = stage(backend, kind, rules, contrast, 140, slot)
        halves = [(block, rows[:70]), (block, rows)]  # the second has a gain to beat
        return [booster.add_tree(halves.__iter__, 0) for _ in range(25)]

    assert rounds(0) == rounds(SPILL_SLOT)
