"""The scenes that negatives are mined from, and the cache of their pixels."""

import threading
from collections.abc import Sequence

import numpy as np

from cascade.data.notices import Notices
from cascade.data.scene import Scene, trim_cache
from cascade.errors import CascadeError
from cascade.media.images import Grey
from cascade.units import Size, format_size


class Backgrounds:
    """Keeps the images that fit and decodes the others anew.

    Nothing is ever pushed out for a newer image: mining goes round and round, and would always
    find that the image it needs had just been dropped.
    """

    def __init__(self, scenes: Sequence[Scene], n_bytes: int) -> None:
        self.scenes = scenes
        self.sizes = np.array([scene.size for scene in scenes], np.int64).reshape(-1, 2)
        self.avoid = [np.array(scene.regions, np.int64).reshape(-1, 4) for scene in scenes]
        self.n_pixels = sum(scene.n_pixels for scene in scenes)
        self._lock = threading.Lock()
        self.limit_cache(n_bytes)

    def read(self, index: int) -> Grey:
        """Threads may call this at once."""
        scene = self.scenes[index]
        pixels = scene.grey()
        with self._lock:
            if scene.cached is None and self.cached_bytes + pixels.size <= self._limit:
                scene.cached = pixels
                self.cached_bytes += pixels.size
        return pixels

    def limit_cache(self, n_bytes: int) -> None:
        with self._lock:
            self._limit, self.cached_bytes = n_bytes, trim_cache(self.scenes, n_bytes)


def _holds(scene: Scene, window: Size) -> bool:
    return scene.size[0] >= window[0] and scene.size[1] >= window[1]


def to_mine(given: Sequence[Scene], positives: Sequence[Scene], window: Size) -> list[Scene]:
    """The given backgrounds, then the labelled scenes, if they are as large as the window."""
    labelled = (scene for scene in positives if not scene.is_crop)
    return [scene for scene in (*given, *labelled) if _holds(scene, window)]


def usable_backgrounds(
    given: list[Scene], positives: list[Scene], window: Size, notices: Notices
) -> list[Scene]:
    """Those of `given` that are large enough and are not positives. The others are reported."""
    twins = {scene.digest: scene for scene in reversed(positives)}
    others = [scene for scene in given if scene.digest not in twins]
    for scene in given:
        # A labelled scene without objects is mined anyway, so its copy needs no warning.
        if (twin := twins.get(scene.digest)) and twin.objects:
            notices.skip(
                "backgrounds that are also positives",
                f"the background {scene.name} is the same image as the positive {twin.name}.",
            )
    is_any_left = bool(to_mine(others, positives, window))
    if others and not is_any_left:
        largest = max(others, key=lambda scene: scene.n_pixels)
        raise CascadeError(
            f"every background is smaller than the {format_size(window)} window; the largest, "
            f"{largest.name}, is {format_size(largest.size)}. "
            "Backgrounds should be whole scenes without the object, not crops."
        )
    for scene in others:
        if not _holds(scene, window):
            notices.skip(
                "backgrounds smaller than the window",
                f"the background {scene.name} is {format_size(scene.size)}, "
                f"smaller than the {format_size(window)} window.",
            )
    notices.fold()
    if given and not is_any_left:
        raise CascadeError(
            f"every background is also a positive, such as {given[0].name}. "
            "Give --neg images that do not show the object."
        )
    return [scene for scene in others if _holds(scene, window)]
