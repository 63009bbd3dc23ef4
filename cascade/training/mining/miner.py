"""Keeps a pool of background windows that the stages so far let through.

Mining goes in rounds. A round takes the next images of an endless seeded order, and scans as large
a share of their windows as the acceptance ratio calls for. Every round draws new scales and
offsets, and once a pass over all windows is used up, the images are mirrored and turned.
"""

import math
from typing import NamedTuple

import numpy as np

from cascade.backends.protocol import TRANSPOSED, Backend, Patches, Scanner, Selection
from cascade.data.backgrounds import Backgrounds
from cascade.progress import Progress, Step
from cascade.training.mining.harvest import Harvester, View
from cascade.training.mining.tiles import ORIENTATIONS, choose_tiles, levels_of, oriented_boxes
from cascade.training.seeds import Use, stream
from cascade.units import Size

ROUND_PIXELS = 64_000_000  # so that a stage's time does not grow with a larger folder
AMPLE_PIXELS = 20_000_000  # fewer backgrounds get more passes, as if there were this many
LEAST_ROUND_IMAGES = 32
LEAST_PROVING_IMAGES = 100
# An image may give this many times its share of a round, so that no texture fills the pool.
QUOTA_OVER_SHARE = 8
LEAST_FRESH_SHARE = 0.2  # the acceptance ratio is measured on windows that no stage has seen
# Each round costs a pass over its images, so it aims above what is missing. The first margin covers
# the chance variation of a few hundred hits; a round that falls short shows the ratio to be off.
# Neither is tuned: they trade scanning for rounds, but a change gives other models.
FIRST_OVERSHOOT, OVERSHOOT_GROWTH = 1.1, 1.5


class MiningState(NamedTuple):
    """All that one stage's mining hands to the next."""

    pool: Patches  # on the device within a stage, and a host array between stages
    acceptance: float = 1.0  # the share of windows expected to pass
    rounds: int = 0
    images_used: int = 0
    passes_used: float = 0.0

    @staticmethod
    def fresh(window: Size, acceptance: float = 1.0) -> "MiningState":
        return MiningState(np.empty((0, window[1], window[0]), np.uint8), max(acceptance, 1e-9))


class _DistinctPatches:
    """Collects patches, but each only once, since a window twice teaches nothing."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._seen: set[int] = set()
        self._batches: list[tuple[Patches, list[int]]] = []

    def __len__(self) -> int:
        return len(self._seen)

    def offer(self, patches: Patches) -> None:
        """Makes these the patches that `take_until` takes from."""
        self._digests: list[int] = self._backend.digests(patches).tolist() if len(patches) else []
        self._next = 0
        self._batches.append((patches, []))

    def take_until(self, end: int, most: int) -> None:
        seen, taken = self._seen, self._batches[-1][1]
        for index, digest in enumerate(self._digests[self._next : end], self._next):
            if digest not in seen and len(seen) < most:
                seen.add(digest)
                taken.append(index)
        self._next = end

    def gather(self) -> Patches:
        selections: list[Selection] = [
            (patches, np.array(taken, np.int64)) for patches, taken in self._batches
        ]
        return self._backend.gather(selections)


class Miner:
    def __init__(
        self,
        backgrounds: Backgrounds,
        window: Size,
        harvester: Harvester,
        seed: int,
    ) -> None:
        self._backgrounds, self._window = backgrounds, window
        self._harvester, self._seed = harvester, seed
        self._pixels = backgrounds.sizes.prod(axis=1)

    def passes_for(self, asked: int) -> int:
        """Few backgrounds are quickly scanned, so they are tried in up to every orientation."""
        worth = asked * AMPLE_PIXELS // self._backgrounds.n_pixels
        return max(asked, min(worth, len(ORIENTATIONS)))

    def top_up(
        self,
        state: MiningState,
        scanner: Scanner,
        wanted: int,
        max_rounds: int,
        enough: float,
        progress: Progress,
    ) -> MiningState:
        """Fill the pool, unless the rounds run out or the acceptance proves low `enough`."""
        pool = _DistinctPatches(self._harvester.backend)
        pool.offer(state.pool)
        pool.take_until(int(wanted * (1 - LEAST_FRESH_SHARE)), wanted)
        passed = scanned = rounds = 0
        proven = False
        while len(pool) < wanted and rounds < max_rounds and not proven:
            random = stream(self._seed, Use.TILES, state.rounds)
            missing = wanted - len(pool)
            acceptance = (passed + 1) / (scanned + 1 / state.acceptance)
            views = self._next_views(state, missing)
            levels = levels_of(np.array([view.size for view in views]), self._window, random)
            overshoot = FIRST_OVERSHOOT * OVERSHOOT_GROWTH ** min(rounds, 8)
            share = min(1.0, overshoot * missing / (acceptance * levels.windows))
            tiles = choose_tiles(levels, share, 1 / acceptance, random)
            salt = int(random.integers(1 << 62))
            used = 0
            for patches, *per_view in self._harvester.harvest(scanner, views, tiles, salt):
                pool.offer(patches)
                for end, more_passed, more_scanned in zip(*per_view, strict=True):
                    pool.take_until(end, wanted)
                    passed, scanned, used = passed + more_passed, scanned + more_scanned, used + 1
                    # Images differ so much that a few of them prove nothing.
                    varied = rounds > 0 or used >= min(len(views), LEAST_PROVING_IMAGES)
                    proven = varied and passed + 3 * math.sqrt(passed + 1) <= enough * scanned
                    if len(pool) == wanted or proven:
                        break
                progress(Step("Mining", len(pool), wanted))
                if len(pool) == wanted or proven:
                    break
            rounds += 1
            state = state._replace(
                rounds=state.rounds + 1,
                images_used=state.images_used + used,
                passes_used=state.passes_used + share * used / len(self._pixels),
            )
        return state._replace(pool=pool.gather(), acceptance=max(passed, 1) / max(scanned, 1))

    def sift(self, state: MiningState, scanner: Scanner, n_stages: int) -> MiningState:
        """Drop what the newest stage rejects."""
        kept = np.flatnonzero(scanner.classify(state.pool).stages_passed == n_stages)
        share = max(len(kept), 1) / max(len(state.pool), 1)
        survivors = self._harvester.backend.gather([(state.pool, kept)])
        return state._replace(pool=survivors, acceptance=state.acceptance * share)

    def _next_views(self, state: MiningState, missing: int) -> list[View]:
        order = stream(self._seed, Use.IMAGE_ORDER).permutation(len(self._pixels))
        order = np.roll(order, -(state.images_used % len(order)))
        pixels = self._pixels[order]
        n_images = max(
            LEAST_ROUND_IMAGES, int(np.searchsorted(np.cumsum(pixels), ROUND_PIXELS)) + 1
        )
        order, pixels = order[:n_images], pixels[:n_images]
        shares = np.maximum(pixels / pixels.sum(), 1 / len(order))
        orientation = ORIENTATIONS[int(state.passes_used) % len(ORIENTATIONS)]
        # With few images that quota would allow one to fill the pool, so it is capped at the
        # image's share plus half of the rest.
        most = np.minimum(np.minimum(1, QUOTA_OVER_SHARE * shares), 0.5 + shares / 2)
        quotas = np.ceil(missing * most).astype(np.int64)
        return [
            self._view(index, orientation, quota)
            for index, quota in zip(order.tolist(), quotas.tolist(), strict=True)
        ]

    def _view(self, index: int, orientation: int, quota: int) -> View:
        width, height = self._backgrounds.sizes[index].tolist()
        if height < self._window[0] or width < self._window[1]:
            orientation &= ~TRANSPOSED
        avoid = self._backgrounds.avoid[index]
        if len(avoid):
            avoid = oriented_boxes(avoid, (width, height), orientation)
        size = (height, width) if orientation & TRANSPOSED else (width, height)
        return View(index, orientation, size, avoid, quota)
