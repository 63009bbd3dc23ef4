"""What each stage of a model rejects, and which objects it loses.

A scan tells only which windows pass all stages, so chosen windows are cut out and classified.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade.backends import open_backend
from cascade.backends.tiles import Tiles
from cascade.boxes import Box, overlaps
from cascade.data.scene import Scene
from cascade.detection.finders import without_margin
from cascade.detection.networks import ProposerRun, distinct_edges
from cascade.detection.scales import Pyramid, pyramid
from cascade.detection.search import Search
from cascade.detection.sizes import Sizes
from cascade.evaluation.result import Measurements
from cascade.evaluation.sweeps import window_range
from cascade.media.images import Grey
from cascade.model.networks import LEAST_SIZE, Proposer
from cascade.progress import Progress, Step

SAMPLE_IMAGES = 12
SAMPLE_WINDOWS = 2000  # per image, and as many again of those that get far
# From the first stage that passes less of the sample, a scan gives few enough hits to follow.
RARE_SHARE = 0.02
NO_WINDOW = -1

_Windows = tuple[NDArray[np.int64], NDArray[np.int32]]  # each one's tile, and its x and y there


class StageEffects(NamedTuple):
    windows: list[int]  # about how many background windows there are, then those past each stage
    # Per miss, the stage that rejected its last window: the number of stages that ran if
    # none did, and NO_WINDOW if the scan puts no window on the object.
    lost_at: list[int]


def _sizes_of(evaluation: Measurements) -> Sizes:
    method = evaluation.method
    return Sizes(evaluation.model, method.min_size, method.max_size, method.enlarge)


class _Tracer:
    def __init__(self, evaluation: Measurements) -> None:
        model, self.method = evaluation.model, evaluation.method
        self.model = replace(model.without_networks(), stages=model.stages[: evaluation.n_stages])
        self._search = Search(self.model, _sizes_of(evaluation))
        self._backend = open_backend("cpu", self.method.threads)
        self._scanner = self._backend.scanner(self.model)
        self._window = (self.model.width, self.model.height)
        self._random = np.random.default_rng(0)

    def open(self, scene: Scene) -> tuple[Grey, Pyramid]:
        """The pixels and the windows that were scanned."""
        model, method, search = self.model, self.method, self._search
        grey = search.view_on_host(scene.colour() if model.channel else scene.grey()).scanned
        is_ours = method.merge == "nms"
        sizes = search.scales(scene.size)[1:] if is_ours else window_range(model, method)
        return grey, pyramid(self._window, grey.shape[1::-1], method.scale_factor, *sizes, 1)

    def _stages_passed(self, grey: Grey, levels: Pyramid, windows: _Windows) -> NDArray[np.int32]:
        tile, position = windows
        if not len(tile):
            return np.empty(0, np.int32)
        single = Tiles.of(0, levels.tiles.level_size[tile], position, 1, 1)
        patches = self._backend.cut([grey], single, self._window)
        return self._scanner.classify(patches).stages_passed.clip(0)

    def _survivors(
        self, scene: Scene, grey: Grey, levels: Pyramid, windows: _Windows
    ) -> NDArray[np.int64]:
        """How many windows whose centre is on nothing labelled pass 0, 1, 2 ... stages."""
        boxes = levels.boxes(*windows)
        centres = (boxes[:, :2] + boxes[:, 2:] // 2) / self.method.enlarge
        free = np.ones(len(boxes), bool)
        for box in (*scene.objects, *scene.ignored):
            free &= ((centres < box[:2]) | (centres >= np.add(box[:2], box[2:]))).any(axis=1)
        passed = self._stages_passed(grey, levels, (windows[0][free], windows[1][free]))
        return np.bincount(passed, minlength=len(self.model.stages) + 1)[::-1].cumsum()[::-1]

    def background_windows(self, scene: Scene) -> NDArray[np.float64]:
        grey, levels = self.open(scene)
        tiles, counts = levels.tiles, np.zeros(len(self.model.stages) + 1)
        if not levels.windows:
            return counts
        tile = self._random.choice(
            len(tiles), SAMPLE_WINDOWS, p=tiles.window_counts() / levels.windows
        )
        position = (
            tiles.origin[tile] + self._random.integers(tiles.grid[tile]) * tiles.step[tile, None]
        )
        sampled = self._survivors(scene, grey, levels, (tile, position.astype(np.int32)))
        counts += sampled * levels.windows / SAMPLE_WINDOWS
        if n_stages := int(np.argmax(sampled < RARE_SHARE * sampled[0])):
            first = replace(self.model, stages=self.model.stages[:n_stages])
            hits = self._backend.scanner(first).start_scan([grey], tiles, False, levels.windows)()
            assert hits is not None
            gap = max(math.ceil(len(hits.tile) / SAMPLE_WINDOWS), 1)
            followed = (hits.tile[::gap].astype(np.int64), hits.position[::gap])
            counts[n_stages:] = gap * self._survivors(scene, grey, levels, followed)[n_stages:]
        return np.minimum.accumulate(counts)

    def _windows_on(self, box: Box, levels: Pyramid) -> _Windows:
        """Those of the scan that would find the object."""
        tiles, iou = levels.tiles, self.method.iou
        x, y, w, h = (round(value * self.method.enlarge) for value in box)
        box = x, y, w, h
        found = [(np.empty(0, np.int64), np.empty((0, 2), np.int32))]
        ratios = levels.sizes.prod(axis=1, dtype=np.int64) / (box[2] * box[3])
        for tile in np.flatnonzero((ratios >= iou) & (ratios <= 2.2 / iou)):  # 2.2 for a margin
            centre = np.add(box[:2], np.subtract(box[2:], levels.sizes[tile]) / 2)
            reach = 0.55 * np.maximum(box[2:], levels.sizes[tile])
            ends = (
                np.array([centre - reach, centre + reach]) / levels.scales[tile]
                - tiles.origin[tile]
            ) / tiles.step[tile]
            (left, top), (right, bottom) = np.ceil(ends).clip(0, tiles.grid[tile]).astype(int)
            grid = np.mgrid[left:right, top:bottom].reshape(2, -1).T
            position = tiles.origin[tile] + grid * tiles.step[tile]
            found.append((np.full(len(grid), tile), position.astype(np.int32)))
        numbers, positions = map(np.concatenate, zip(*found, strict=True))
        boxes = levels.boxes(numbers, positions)
        boxes = without_margin(boxes, self.model) if self.method.merge == "nms" else boxes
        near = overlaps(boxes, [box])[:, 0] >= iou
        return numbers[near], positions[near]

    def losing_stages(self, scene: Scene, boxes: Sequence[Box]) -> list[int]:
        grey, levels = self.open(scene)
        passed = (self._stages_passed(grey, levels, self._windows_on(box, levels)) for box in boxes)
        return [int(each.max(initial=NO_WINDOW)) for each in passed]


def _proposer_effects(evaluation: Measurements, proposer: Proposer) -> StageEffects:
    """No stage ran. A miss with a candidate on it was lost after that, and any other before."""
    method, lost_at = evaluation.method, list[int]()
    run, sizes = ProposerRun(proposer, method.threads), _sizes_of(evaluation)
    for scene, misses in groupby(evaluation.misses, key=lambda miss: miss.scene):
        least, largest = (
            round(size / method.enlarge) for size in sizes.for_proposer(proposer, scene.size)
        )
        edges = distinct_edges(run.candidates(scene.colour(), max(least, LEAST_SIZE), largest))
        boxes = np.hstack([edges[:, :2], edges[:, 2:] - edges[:, :2]])
        best = overlaps([miss.box for miss in misses], boxes).max(axis=1, initial=0)
        lost_at += np.where(best >= method.iou / 2, 0, NO_WINDOW).tolist()
    return StageEffects([], lost_at)


def stage_effects(evaluation: Measurements, progress: Progress) -> StageEffects:
    if evaluation.refiner and evaluation.model.proposer:
        return _proposer_effects(evaluation, evaluation.model.proposer)
    tracer, scenes = _Tracer(evaluation), evaluation.scenes
    sample = scenes[:: math.ceil(len(scenes) / SAMPLE_IMAGES)]
    windows = np.sum([tracer.background_windows(scene) for scene in sample], axis=0)
    lost_at: list[int] = []
    for scene, misses in groupby(evaluation.misses, key=lambda miss: miss.scene):
        progress(Step("Tracing misses", len(lost_at), len(evaluation.misses)))
        lost_at += tracer.losing_stages(scene, [miss.box for miss in misses])
    return StageEffects(np.rint(windows).astype(int).tolist(), lost_at)
