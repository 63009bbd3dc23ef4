"""Tiny jobs that a GPU must do exactly as the CPU does, before it is chosen unasked.

Between them they run each kernel of the backend protocol. detection/trial.py has the rest.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from cascade.backends.cpu.backend import CpuBackend
from cascade.backends.protocol import (
    BOOSTS,
    Backend,
    BoostRules,
    Counts,
    DeviceError,
    Pixels,
    whole,
)
from cascade.backends.tiles import Tiles
from cascade.model.features import FeatureRows, FeatureSpace, feature_of
from cascade.model.value import Cascade, FeatureKind, Node, Stage, Tree

WINDOW = (9, 8)


class Check(NamedTuple):
    name: str  # for people
    run: Callable[[Backend], object]  # gives plain values, which == can compare


def try_out(backend: Backend, checks: Iterable[Check]) -> None:
    """Raises a `DeviceError` at the first difference from the CPU, and for any other error."""
    for name, run in checks:
        expected = run(CpuBackend(1))
        try:
            found = run(backend)
        except DeviceError:
            raise
        except Exception as error:  # wrong numbers can break whatever reads them
            raise DeviceError(f"{backend.name} failed its trial of {name} ({error!r})") from error
        if found != expected:
            raise DeviceError(f"{backend.name} got its trial of {name} wrong")


def noise(*shape: int) -> Pixels:
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def _features(kind: FeatureKind, count: int) -> FeatureRows:
    space = FeatureSpace(kind, *WINDOW, "ALL")
    return space.rows(np.linspace(0, len(space) - 1, count).astype(np.int64))


def tiny_cascade(kind: FeatureKind, threshold: float = 0) -> Cascade:
    """Three stages, long enough for a warp to share. At 0, each passes about half its windows."""
    random, features = (
        np.random.default_rng(0),
        [feature_of(kind, row) for row in _features(kind, 8)],
    )

    def tree(number: int) -> Tree:
        subset = int.from_bytes(random.bytes(32)) if kind == "lbp" else 0
        root = Node(features[number], 0, 1, 0.0, subset)
        leaf = int(random.integers(100, 200)) / 128
        return Tree((root, Node(features[7 - number], -1, -2, 0.0, subset)), (leaf, -leaf, -0.75))

    stages = (Stage(threshold, tuple(map(tree, range(8)))) for _ in range(3))
    return Cascade(kind, *WINDOW, tuple(stages))


def _scan(kind: FeatureKind, backend: Backend) -> object:
    """Many windows take a thread each, and a few take a warp each."""
    images, found = [backend.upload(noise(30, 60))], []
    many = Tiles([(0, 50, 25, 1, 0, 40, 9, 1), (0, 60, 30, 0, 1, 9, 9, 2)])
    for threshold, tiles, skip in (0, many, True), (-99, Tiles((0, 20, 10, 2, 1, 3, 1, 2)), False):
        hits = backend.scanner(tiny_cascade(kind, threshold)).start_scan(images, tiles, skip, 999)()
        found.append([part.tolist() for part in hits or ()])
    return found


def _samples(backend: Backend) -> object:
    source = backend.image_source(lambda _: noise(20, 30), 1000)
    tiles = Tiles([(number, 17, 13, 3, 2, 1, 1, 1) for number in range(4)])
    cut = backend.cut([source(0, orientation) for orientation in (0, 1, 6, 15)], tiles, WINDOW)
    warps = [(0, 30, 20, 99_999 * i, 70_000, -9999, 12_345, 8888, 80_000) for i in range(4)]
    warped = backend.warp(backend.upload(noise(600)), np.array(warps, np.int64), WINDOW)
    backend.mix(warped, (cut, np.array([2, 0, 3, 3], np.int64)), noise(4))
    patches = backend.gather([whole(cut), whole(warped)])
    return backend.download(patches).tolist(), backend.digests(patches).tolist()


def _boosting(kind: FeatureKind, backend: Backend) -> object:
    counts, space = Counts(70, 65, 9), FeatureSpace(kind, *WINDOW, "ALL")
    patches, features = backend.upload(noise(sum(counts), *WINDOW[::-1])), _features(kind, 6)
    scores, rows = noise(sum(counts)) / 64 - 2, np.arange(1, 6, dtype=np.int32)
    found: list[object] = [
        part.tolist() for part in backend.scanner(tiny_cascade(kind)).classify(patches)
    ]
    for number, boost in enumerate(BOOSTS):
        rules = BoostRules(boost, number % 2 == 1, 0.8, 0.9, number // 2 / 10, 1 + number % 2)
        booster = backend.booster(patches, counts, scores, space, rules)
        blocks = [(booster.fill(features, 0), rows)]
        found += [booster.add_tree(blocks.__iter__, 2), booster.scores().tolist()]
    return found


SCANNING = {
    "lbp": Check("scanning with LBP", partial(_scan, "lbp")),
    "haar": Check("scanning with Haar", partial(_scan, "haar")),
}
TRAINING = (
    *SCANNING.values(),
    Check("making samples", _samples),
    Check("boosting with LBP", partial(_boosting, "lbp")),
    Check("boosting with Haar", partial(_boosting, "haar")),
)
