"""What a stage takes of the memory. The figures are the CPU's, which the budget limits."""

from cascade import _cpu
from cascade.model.features import ROW_LENGTH, FeatureSpace


def sample_bytes(space: FeatureSpace) -> int:
    """A sample's integrals, the few copies of its pixels, and its weights."""
    largest_cell = (space.width // 3) * (space.height // 3)
    narrow = space.kind == "lbp" and largest_cell <= _cpu.NARROW_CELL_AREA
    points = (space.width + 1) * (space.height + 1) * (1 + space.tilted)
    return points * (2 if narrow else 4) + 4 * space.width * space.height + 100


def feature_bytes(space: FeatureSpace, n_samples: int) -> int:
    """A cached feature's codes and their padding, its description, range and kept histograms."""
    return n_samples + 128 + 2 * ROW_LENGTH + 8 + 4 * _cpu.kept_sum_words(space.kind == "haar")
