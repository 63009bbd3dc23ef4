"""Spares the stumps' work when networks follow, and the stumps serve only cv2 or as proposers.

Every decision follows from the options and the stages so far, so a resumed run decides alike.
"""

from dataclasses import replace
from typing import Any

from cascade.model.value import Cascade
from cascade.training.mining.miner import MiningState
from cascade.training.options import Options
from cascade.training.stopping import Stop, target_acceptance

# Each stage scans about three times as many windows for its negatives as the one before, so the
# last two take a third of a run. A higher minNeighbors does most of what they would do.
EARLIER_STOP = 5
MOST_TREES = 10  # in all stages together, in units of `tree_budget`
# A stage that can tell the objects apart never needs this many times `tree_budget`.
STRAINED = 1.6
# After such a stage the cascade will be poor however much is spent on it. These small, lossy stages
# only bring it to where cv2 can run it in reasonable time.
CHEAP_LIMITS = {
    "copies": 2500,
    "num_neg": 1200,
    "features_per_stage": 1000,
    "features_per_tree": 400,
    "min_hit_rate": 0.7,
    "max_trees": 40,
    "tree_budget": 20,
}
CHEAP_ACCEPTANCE = 5e-4

NOT_WORTH_IT = Stop(
    "work",
    "further stages would cost more than they give, since networks follow. "
    "For the best cascade that cv2 can run, train without them.",
)


def _is_strained(model: Cascade, options: Options) -> bool:
    return any(len(stage.trees) > STRAINED * options.tree_budget for stage in model.stages)


def next_stage(model: Cascade, left: MiningState, options: Options) -> Options | Stop:
    """The options for the stage after those of `model`, unless it would not repay its work."""
    if not model.stages or options.stopping != "budget":
        return options
    if _is_strained(model, options):
        limits: dict[str, Any] = {
            key: min(getattr(options, key), most) for key, most in CHEAP_LIMITS.items()
        }
        return NOT_WORTH_IT if left.acceptance <= CHEAP_ACCEPTANCE else replace(options, **limits)
    is_spent = sum(len(stage.trees) for stage in model.stages) >= MOST_TREES * options.tree_budget
    is_enough = left.acceptance <= EARLIER_STOP * target_acceptance(options)
    return NOT_WORTH_IT if is_spent or is_enough else options
