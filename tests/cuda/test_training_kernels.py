"""Training on the device against the CPU: step by step, and then as whole runs."""

import numpy as np
import pytest
from random_models import generated_picture
from tiny_training import objects, trained

import cascade
from cascade.backends.cpu.backend import CpuBackend
from cascade.backends.cuda.backend import CudaBackend
from cascade.backends.cuda.booster import CudaBooster
from cascade.backends.protocol import BOOSTS, SPILL_SLOT, BoostRules, Counts
from cascade.model.features import FeatureSpace
from cascade.model.formats.write import to_xml
from cascade.training.options import PRESETS

pytestmark = pytest.mark.filterwarnings("ignore::cascade.CascadeWarning")


def stage_samples(counts):
    patches = objects(sum(counts))
    negatives = slice(counts.positives, counts.positives + counts.negatives)
    patches[negatives] = patches[negatives, ::-1, ::-1] // 2 + 50
    patches[negatives, 3:5] -= 20
    patches[0] = 77  # flat
    return patches


def one_round(backend, counts, scores, space, boost, balance, trim, smoothing):
    """All that a backend answers while stumps and deeper trees are grown from two blocks."""
    features = space.rows(np.unique(np.linspace(0, len(space) - 1, 30).astype(np.int64)))
    features = np.vstack([features, features])  # so that the best split ties with a later row
    rows, answers = np.arange(1, len(features), dtype=np.int32), []
    for depth, rank in (1, 0), (3, counts.held_out // 2):
        rules = BoostRules(boost, balance, trim, 0.8, smoothing, depth)
        booster = backend.booster(
            backend.upload(stage_samples(counts)), counts, scores, space, rules
        )
        blocks = [(booster.fill(features, 0), rows[3:9]), (booster.fill(features, 1), rows)]
        answers += [booster.add_tree(blocks.__iter__, rank) for _ in range(2)]
        answers.append(booster.scores().tolist())
    return answers


def assert_same_round(*arguments):
    expected = one_round(CpuBackend(), *arguments)
    assert one_round(CudaBackend("cuda"), *arguments) == expected
    return expected


@pytest.mark.parametrize("boost", BOOSTS)
@pytest.mark.parametrize(("kind", "smoothing"), [("lbp", 0), ("lbp", 0.1), ("haar", 0)])
def test_each_step_of_a_round_gives_the_numbers_of_the_cpu(gpu, kind, smoothing, boost):
    counts, space = Counts(301, 330, 41), FeatureSpace(kind, 9, 8, "ALL")
    scores = np.random.default_rng(0).normal(0, 2, sum(counts)).round(1)
    assert assert_same_round(counts, scores, space, boost, bool(smoothing), 0.95, smoothing)[0]


@pytest.mark.parametrize("trim", [1e-9, 0.5, 0.999, 1])
@pytest.mark.parametrize("spread", [0, 1, 50])
def test_trimming_among_equal_and_extreme_weights(gpu, spread, trim):
    counts = Counts(33, 31, 1)
    scores = np.random.default_rng(0).integers(-1, 2, sum(counts)) * float(spread)
    assert_same_round(counts, scores, FeatureSpace("lbp", 9, 8), "gentle", False, trim, 0)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["lbp", "haar"])
def test_a_round_at_scale(real_gpu, kind):
    counts = Counts(100_001, 150_002, 5003)
    scores = np.random.default_rng(0).normal(0, 1, sum(counts))
    assert_same_round(counts, scores, FeatureSpace(kind, 9, 8, "ALL"), "logit", True, 0.99, 0.05)


def assert_same_model(**options):
    expected = trained("cpu", **options)
    assert len(expected.stages) == 2
    assert to_xml(trained("cuda", **options)) == to_xml(expected)
    return expected


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_gives_the_xml_of_the_cpu(gpu, preset):
    assert_same_model(config=preset, copies=None if preset == "opencv" else 200)


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("boost", BOOSTS)
@pytest.mark.parametrize("feature", ["lbp", "haar"])
def test_each_kind_of_model_gives_the_xml_of_the_cpu(gpu, feature, boost, depth):
    options = {"feature": feature, "haar_mode": "ALL", "boost": boost, "max_depth": depth}
    model = assert_same_model(config="opencv", max_trees=2, features_per_stage=24, **options)
    assert (len(model.stages[0].trees[0].nodes) > 1) == (depth > 1)


def test_a_cache_larger_than_the_free_memory_is_worked_in_blocks(gpu, monkeypatch):
    def fill(booster, features, slot):
        slots.append(slot)
        return real_fill(booster, features, slot)

    slots, real_fill = [], CudaBooster.fill
    monkeypatch.setattr(CudaBooster, "fill", fill)
    monkeypatch.setattr(CudaBackend, "free_memory", lambda _: 20_000)
    assert_same_model(config="opencv", feature="haar", features_per_stage=150, max_trees=2)
    assert slots.count(SPILL_SLOT) > 4


@pytest.mark.gpu
@pytest.mark.parametrize("feature", ["lbp", "haar"])
def test_a_run_at_scale(real_gpu, feature):
    rng = np.random.default_rng(3)
    backgrounds = [generated_picture(rng, 640, 480, "noise") for _ in range(4)]
    positives = objects(1000, (24, 24))
    options = {"feature": feature, "size": (24, 24), "stages": 3, "max_trees": 10}
    models = [cascade.train(positives, backgrounds, device=d, **options) for d in ("cpu", "cuda")]
    assert to_xml(models[0]) == to_xml(models[1])
