"""What a run will take: the shares of its memory, and its time. Neither changes the model."""

import math
from typing import NamedTuple

from cascade.backends.memory import feature_bytes, sample_bytes
from cascade.data.inputs import DEFAULT_MEMORY
from cascade.data.value import TrainingData
from cascade.data.window import choose_window
from cascade.errors import OptionError
from cascade.model.features import FeatureSpace
from cascade.training.boosting.cache import LEAST_BLOCK_FEATURES
from cascade.training.options import Options, resolve
from cascade.training.stopping import target_acceptance
from cascade.units import format_memory, format_size

MOST_BATCH_PIXELS = 24 << 20
# These match one thread of the Xeon in docs/gpu.md within a third, from the long workload to the
# `accurate` preset. The H100 beside it was busy for a hundredth of that time.
SECONDS_PER_CODE, SECONDS_PER_WINDOW, GPU_SHARE = 1e-9, 20e-9, 0.01
TREES_TO_MEET_RATES = 7  # per stage, in opencv_traincascade's recipe
WINDOWS_PER_PIXEL = 2.5


class Budget(NamedTuple):
    backgrounds: int  # decoded and kept
    batch: int  # being scanned; a larger image makes a batch alone
    stage: int  # a stage's samples and value cache
    least: int  # what training needs whatever it is given
    expected: int


def stage_counts(data: TrainingData, options: Options) -> tuple[int, int]:
    """The positives and negatives that a stage asks for."""
    if options.positives == "copies":
        return options.copies, options.num_neg
    return min(options.num_pos or len(data.crops), len(data.crops)), options.num_neg


def share_out(
    data: TrainingData, options: Options, space: FeatureSpace, memory: int | None
) -> Budget:
    memory = DEFAULT_MEMORY if memory is None else memory
    pixels = data.backgrounds.sizes.prod(axis=1)
    crops = 2 * sum(crop.pixels.size for crop in data.crops)
    positives, negatives = stage_counts(data, options)
    held_out = positives // 2 if options.hold_out else 0
    samples = (positives + negatives + held_out) * sample_bytes(space)
    per_feature = feature_bytes(space, positives + negatives)
    least_stage = samples + LEAST_BLOCK_FEATURES * per_feature

    if least_stage > max(memory, DEFAULT_MEMORY):
        raise OptionError(
            f"a window of {format_size(data.window)} needs {format_memory(least_stage)} for the "
            "samples of a stage. The window is the smallest object that can be found: use a "
            f"smaller window such as {format_size(choose_window([data.window]))}, fewer samples "
            "or more --memory."
        )

    whole_stage = samples + min(options.features_per_stage or len(space), len(space)) * per_feature
    batch = min(memory // 16, MOST_BATCH_PIXELS)
    scanning = 2 * max(batch, int(pixels.max()))  # as decoded, and turned
    rest = max(memory - crops - scanning, 0)
    backgrounds = min(int(pixels.sum()), max(rest - whole_stage, (rest - least_stage) // 2, 0))
    stage = max(rest - backgrounds, least_stage)
    expected = crops + scanning + backgrounds + min(stage, whole_stage)
    return Budget(backgrounds, batch, stage, crops + 2 * int(pixels.max()) + least_stage, expected)


def expected_memory(data: TrainingData, memory: int | None) -> int:
    """The bytes that training with the default options would use, beside the interpreter's."""
    options = resolve()
    return share_out(data, options, FeatureSpace(options.feature, *data.window), memory).expected


def seconds_saved_by_gpu(options: Options, threads: int, data: TrainingData | None = None) -> float:
    """Roughly. Before the data is read, it assumes as many objects as negatives, at 24x24."""
    if data:
        positives, negatives = stage_counts(data, options)
        most_windows = WINDOWS_PER_PIXEL * data.backgrounds.n_pixels
    else:
        positives, negatives = options.copies or options.num_neg, options.num_neg
        most_windows = 0
    window = data.window if data else (24, 24)
    n_features = len(FeatureSpace(options.feature, *window, options.haar_mode))
    features = min(n or n_features for n in (options.features_per_tree, options.features_per_stage))
    acceptance = max(target_acceptance(options), 1e-9)
    stages = min(options.stages, math.log(acceptance) / math.log(options.max_false_alarm))
    trees = options.tree_budget if options.stopping == "budget" else TREES_TO_MEET_RATES
    codes = stages * trees * min(features, n_features) * (positives + negatives)
    windows = min(negatives / options.max_false_alarm**stages, 3 * options.passes * most_windows)
    return (codes * SECONDS_PER_CODE + windows * SECONDS_PER_WINDOW) * (1 / threads - GPU_SHARE)
