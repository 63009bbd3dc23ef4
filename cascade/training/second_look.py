"""Gives finished stumps their networks."""

from dataclasses import replace

from cascade.model.value import Cascade
from cascade.progress import Progress
from cascade.training.job import Machine
from cascade.training.options import Options
from cascade.training.split import Split


def add_networks(
    stumps: Cascade,
    split: Split,
    classes: tuple[str, ...],
    options: Options,
    mirror: bool,
    machine: Machine,
    progress: Progress,
) -> Cascade:
    """The model with networks learned from `split.scenes` and `split.backgrounds`.

    `classes` is empty unless several are to be told apart, and `mirror` says whether the stumps
    learned mirror images. The threshold is left to validation. If there is nothing to learn from,
    the stumps come back as they are.
    """
    from cascade.training.refiner.train import train_refiner  # imports torch

    refiner = train_refiner(
        stumps,
        split.scenes,
        [] if split.held.kind == "objects" else split.held.scenes,
        split.backgrounds,
        classes,
        options.seed,
        machine.device,
        machine.threads,
        progress,
    )
    return replace(stumps, refiner=refiner)
