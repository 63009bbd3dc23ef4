"""Whether the stumps can propose candidates, with how many stages, and at what cost."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.boxes import overlaps
from cascade.data.scene import Scene
from cascade.detection.channel import scanned_pixels
from cascade.detection.networks import HitCollector, distinct_edges, proposing
from cascade.detection.scales import pyramid
from cascade.detection.scan import Record, Scales, Scan
from cascade.media.images import Grey
from cascade.model.value import Cascade
from cascade.units import Size

# Work is counted in a network's multiplications. With AVX2, the stumps take as long for a window as
# a network takes for so many, and so do the sampling of a proposer's pixel and a refiner's look.
WINDOW_WORK, PIXEL_WORK, LOOK_WORK = 300, 1600, 1_600_000
ENOUGH_COVER = 0.97
# A candidate is of no use to an object at the first IoU, and as good as any at the second.
USEFUL_OVERLAPS = (0.25, 0.45)
REACH = 0.3  # of a typical object's shorter side: how far windows may pass the picture's edge
TRIAL_PIXELS = 6_000_000


class StumpProposer:
    """The candidates of the first stages."""

    def __init__(self, model: Cascade, stages: int, reach: int, threads: int) -> None:
        self.model, self.stages, self.reach = model, stages, reach
        self._scan = Scan(proposing(model, stages), "cpu", threads)

    def edges(self, grey: Grey, scale: float = 1) -> NDArray[np.float64]:
        """For a picture that has been shrunk by `scale`."""
        collector = HitCollector(grey, self.model, round(self.reach * scale))
        record = Record(collector.pixels, _scales(self.model, scale), take=collector.take)
        next(self._scan.fill([record], 1))
        return distinct_edges(collector.candidates())


class Trial(NamedTuple):
    proposer: StumpProposer
    cover: float  # the share of the objects that have a useful candidate
    work: float  # for a scene


def _scales(model: Cascade, scale: float = 1) -> Scales:
    sizes = model.sizes or ((0, 0), (0, 0))
    return Scales(1.1, *(model.window_for((round(w * scale), round(h * scale))) for w, h in sizes))


def scan_work(model: Cascade, size: Size) -> int:
    return WINDOW_WORK * pyramid((model.width, model.height), size, *_scales(model), 1).windows


def choose_stages(model: Cascade, scenes: Sequence[Scene], most_work: float, threads: int) -> Trial:
    """Takes stages off the end until the rest cover the objects, or cost more than `most_work`."""
    n_scenes = max(TRIAL_PIXELS // scenes[0].n_pixels, 4)
    scenes = scenes[:: len(scenes) // n_scenes + 1]
    greys = [scanned_pixels(scene.decoded(model.channel is not None), model) for scene in scenes]
    scanning = np.mean([scan_work(model, scene.size) for scene in scenes])

    def tried(stages: int, reach: int) -> Trial:
        proposer = StumpProposer(model, stages, reach, threads)
        found = [np.hstack([e[:, :2], e[:, 2:] - e[:, :2]]) for e in map(proposer.edges, greys)]
        pairs = zip(scenes, found, strict=True)
        best = [overlaps(scene.objects, boxes).max(axis=1, initial=0) for scene, boxes in pairs]
        cover = np.interp(np.concatenate(best), USEFUL_OVERLAPS, (0, 1)).round(4).mean()
        return Trial(proposer, cover, scanning + LOOK_WORK * sum(map(len, found)) / len(found))

    sides = [min(box[2:]) for scene in scenes for box in scene.objects]
    reach = min(round(REACH * float(np.median(sides))), 4096)
    # The last stages lose objects that are unlike those at hand, so they never propose.
    trial = tried((2 * len(model.stages) + 2) // 3, reach)
    while trial.cover < ENOUGH_COVER and trial.work < most_work and trial.proposer.stages > 1:
        trial = tried(trial.proposer.stages * 3 // 4, reach)
    inside = tried(trial.proposer.stages, 0) if trial.work < most_work else trial
    return inside if inside.cover >= trial.cover else trial
