"""When training ends, and what is said about it."""

from typing import Literal, NamedTuple

from cascade.training.mining.miner import MiningState
from cascade.training.options import Options
from cascade.units import count

LEAST_NEGATIVES = 100  # a stage fitted to fewer learns them by heart

Reason = Literal[
    "stages", "acceptance", "work", "backgrounds", "positives", "inseparable", "chance"
]


class Stop(NamedTuple):
    reason: Reason
    text: str

    @property
    def premature(self) -> bool:
        """Whether the data ended the run, rather than a goal."""
        return self.reason not in ("stages", "acceptance", "work")


# A stage helps if its hit rate lies this far above its false-alarm rate.
LEAST_STAGE_GAIN = 0.05
ATTEMPTS = 3  # each is judged on other objects, of which a few odd ones can fail a sound stage

ALL_STAGES = Stop("stages", "that is the number asked for.")
NO_POSITIVES = Stop(
    "positives",
    "no positive is left to learn from. Raise --min-hit-rate; "
    "for objects of low contrast, use --feature lbp.",
)
CHANCE = Stop(
    "chance",
    f"{ATTEMPTS} stages in a row did no better than chance on held-out objects, and were dropped.",
)
INSEPARABLE = Stop(
    "inseparable",
    "no feature tells the objects from the background windows that are left. "
    "Look for objects among the backgrounds and for empty crops among the objects, "
    "or use a larger --size.",
)


def target_acceptance(options: Options) -> float:
    """Without a stated one it is opencv_traincascade's."""
    if options.stop_acceptance:
        return options.stop_acceptance
    target = 1 / options.max_depth
    for _ in range(options.stages):  # `**` rounds differently from one library to the next
        target *= options.max_false_alarm
    return target


def reached(acceptance: float, target: float) -> Stop | None:
    if acceptance > target:
        return None
    return Stop(
        "acceptance",
        f"the acceptance ratio, {acceptance:.2e}, has reached its target of {target:.2e}.",
    )


def run_dry(mining: MiningState, wanted: int, stage: int, passes: int) -> Stop | None:
    if len(mining.pool) >= (min(LEAST_NEGATIVES, wanted) if stage else 1):
        return None
    return Stop(
        "backgrounds",
        f"{count(passes, 'pass')} over the backgrounds gave only "
        f"{count(len(mining.pool), 'distinct window')} left to learn from "
        f"(acceptance ratio {mining.acceptance:.2e}). For a stricter model, add varied scenes.",
    )
