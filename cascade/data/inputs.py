"""Reads and checks everything that training is given, before any time is spent on it."""

from typing import Any, NamedTuple

import numpy as np

from cascade.data.backgrounds import to_mine, usable_backgrounds
from cascade.data.classes import ClassNames
from cascade.data.formats.splits import Splits
from cascade.data.notices import Notices
from cascade.data.positives import cut_crops, warn_of_boxes
from cascade.data.scene import Object, Scene, objects_of
from cascade.data.sources import (
    Source,
    SourceReader,
    nothing_readable,
    read_pictures,
    source_name,
    split_source,
)
from cascade.data.survey import opening_ahead, survey
from cascade.data.synthesis import N_COPIES, Cutout, cut_out, synthesise
from cascade.data.value import Crop
from cascade.data.window import DEFAULT_AREA, check_window, choose_window
from cascade.errors import CascadeError
from cascade.media.images import alpha_of, is_image_name, read_alpha
from cascade.progress import Progress, warn_only
from cascade.threads import thread_count
from cascade.units import Size, count, format_size

# Tutorials make .vec samples of 80x80 and more. Such a window is slow and misses small objects.
LARGE_VEC = 4  # times the usual window's area
DEFAULT_MEMORY = 3 << 29
CACHE_SHARE = 0.5  # of the memory, for decoded images, until the trainer sets its own limit
LEAST_HELD_OBJECTS = 8  # fewer objects in validation scenes cannot choose a threshold
NO_BACKGROUNDS = (
    "there are no backgrounds, and the positives are crops with nothing around them. "
    "Give --neg: a folder of whole scenes without the object."
)


class Inputs(NamedTuple):
    """The pictures that can be used. All others have been reported."""

    positives: list[Scene]
    backgrounds: list[Scene]  # those given as such; none has the pixels of a positive
    validation: list[Scene]  # given as such; none has the pixels of a positive
    cutout: Cutout | None  # the picture to make copies of, if it is the only positive
    window: Size
    skipped: dict[str, int]

    @property
    def classes(self) -> tuple[str, ...]:
        return _classes_of(self.positives)

    @property
    def object_sizes(self) -> list[Size]:
        return _object_sizes(self.positives, self.cutout)

    @property
    def mined(self) -> list[Scene]:
        return to_mine(self.backgrounds, self.positives, self.window)

    def objects(self, seed: int, progress: Progress) -> list[Object]:
        if self.cutout is None:
            return objects_of(self.positives)
        if not self.mined:
            raise CascadeError(NO_BACKGROUNDS)
        return synthesise(self.cutout, self.mined, self.window, seed, progress)

    def all_crops(self, seed: int, threads: int | None, progress: Progress) -> list[Crop]:
        """Every object, with none held out."""
        objects = self.objects(seed, progress)
        return cut_crops(objects, self.window, thread_count(threads), progress)

    def summary(self) -> dict[str, str]:
        """What was read, in a few labelled lines."""
        rows = {
            "Positives": self._positives(),
            "Backgrounds": self._backgrounds(),
            "Skipped": ", ".join(f"{kind} ({n:,})" for kind, n in self.skipped.items()),
            "Window": f"{format_size(self.window)}, the smallest object that can be found",
        }
        return {label: text for label, text in rows.items() if text}

    def _positives(self) -> str:
        scenes, first = self.positives, self.positives[0]
        if self.cutout:
            return f"{N_COPIES:,} copies of {first.name}, turned and pasted on backgrounds"
        if all(scene.boxes is None for scene in scenes):
            return count(len(scenes), "sample" if first.from_vec else "image")
        n_ignored = sum(len(scene.ignored) for scene in scenes)
        ignored = f", and {count(n_ignored, 'ignored region')}" if n_ignored else ""
        return f"{count(len(self.object_sizes), 'box')} in {count(len(scenes), 'image')}{ignored}"

    def _backgrounds(self) -> str:
        mined = self.mined
        n_labelled = sum(scene.boxes is not None for scene in mined)
        labelled = f" ({n_labelled:,} labelled, mined away from their boxes)" if n_labelled else ""
        megapixels = sum(scene.n_pixels for scene in mined) / 1e6
        digits = 1 if megapixels > 1 else 3
        text = f"{count(len(mined), 'image')}{labelled}, {megapixels:,.{digits}f} megapixels"
        return text if mined else "none; training needs --neg"


def cache_room(memory: int | None) -> int:
    return int((DEFAULT_MEMORY if memory is None else memory) * CACHE_SHARE)


def _classes_of(scenes: list[Scene]) -> tuple[str, ...]:
    return tuple(sorted({label for scene in scenes for label in scene.labels if label}))


def _object_sizes(positives: list[Scene], cutout: Cutout | None) -> list[Size]:
    return [cutout.size] if cutout else [box[2:] for scene in positives for box in scene.objects]


def _single_picture(parts: list[Any], first: Scene) -> Cutout | None:
    part = parts[0]
    is_image = is_image_name(part) if isinstance(part, str) else isinstance(part, np.ndarray)
    # The names differ for a folder that is named like an image.
    if (
        len(parts) > 1
        or not is_image
        or first.name != (part if isinstance(part, str) else "pos[0]")
    ):
        return None
    alpha = read_alpha(part) if isinstance(part, str) else alpha_of(part)
    return cut_out(first.name, first.grey(), alpha)


def _vec_window(positives: list[Scene], area: int) -> Size | None:
    """The size of the samples from .vec files, if there are any and it suits a window."""
    examples = {scene.size: scene.name for scene in reversed(positives) if scene.from_vec}
    if len(examples) > 1:
        sizes = " and ".join(f"{name} is {format_size(size)}" for size, name in examples.items())
        raise CascadeError(f"the .vec files differ: {sizes}. Give files of one size.")
    return next((size for size in examples if size[0] * size[1] <= LARGE_VEC * area), None)


def _unseen(validation: list[Scene], positives: list[Scene], notices: Notices) -> list[Scene]:
    twins = {scene.digest: scene for scene in reversed(positives)}
    for scene in validation:
        if twin := twins.get(scene.digest):
            notices.skip(
                "validation images that are also positives",
                f"the validation image {scene.name} is the same image as the positive {twin.name}.",
            )
    return [scene for scene in validation if scene.digest not in twins]


def read_inputs(
    pos: Source,
    neg: Source | None = None,
    val: Source | None = None,
    *,
    size: Size | None = None,
    class_name: ClassNames = None,
    area: int = DEFAULT_AREA,
    validates: bool = False,
    memory: int | None = None,
    threads: int | None = None,
    progress: Progress = warn_only,
) -> Inputs:
    """Decodes each picture once. With `validates` and no `val`, a set's own split is read too."""
    if size is not None:
        check_window(size)
    notices, threads, room = Notices(progress), thread_count(threads), cache_room(memory)

    # Both are listed before an image is opened, so that a mistyped path is refused at once.
    pos_parts = split_source(pos, "pos")
    pos_name = source_name(pos_parts, "pos")
    splits = Splits(("train",), with_validation=validates and val is None)
    reader = SourceReader("pos", notices, class_name, size, splits)
    pos_entries = reader.entries(pos_parts)
    no_neg = neg is None or (isinstance(neg, list | tuple) and not neg)
    neg_parts = [] if no_neg else split_source(neg, "neg")
    listed = [] if no_neg else SourceReader("neg", notices, class_name, size).entries(neg_parts)
    neg_entries = reader.with_own_backgrounds(listed)

    room_ahead = room // 4 if threads > 1 else 0
    with opening_ahead(neg_entries, room_ahead) as ahead:
        scenes = survey(pos_entries, "Reading positives", room - room_ahead, threads, notices)
        positives = [scene for scene in scenes if scene.split != "val"]
        if not positives:
            raise nothing_readable(pos_name, len(pos_entries))
        cutout = _single_picture(pos_parts, positives[0])
        if not (sizes := _object_sizes(positives, cutout)):
            raise CascadeError(
                f"{pos_name} gives no usable box in its {count(len(positives), 'image')}. "
                "Label the objects, or mend what was skipped."
            )
        window = size or _vec_window(positives, area) or choose_window(sizes, area)
        check_window(window)
        if not cutout:
            warn_of_boxes(objects_of(positives), window, progress)
    room -= sum(scene.n_pixels for scene in scenes if scene.cached is not None)
    given = survey(neg_entries, "Reading backgrounds", room, threads, notices, ahead)
    if neg_parts and not given:
        raise nothing_readable(source_name(neg_parts, "neg"), len(neg_entries))

    validation = [scene for scene in scenes if scene.split == "val"]
    if val is not None:
        classes = _classes_of(positives) or None
        validation = read_pictures(
            val, class_name=classes, size=window, progress=progress, threads=threads
        )
    validation = _unseen(validation, positives, notices)
    if val is None and sum(len(scene.objects) for scene in validation) < LEAST_HELD_OBJECTS:
        notices.skipped.update("validation images with too few objects" for _ in validation)
        validation = []
    backgrounds = usable_backgrounds(given, positives, window, notices)
    return Inputs(positives, backgrounds, validation, cutout, window, dict(notices.skipped))
