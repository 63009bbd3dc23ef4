"""The one form that every input picture takes, whatever its format and its use."""

import hashlib
import struct
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from cascade.boxes import Box
from cascade.data.listed import Rectangle
from cascade.media.images import Colour, Decoded, Grey, to_colour
from cascade.units import Size

FILLS_PICTURE = 0.9  # a box with this share of the area marks a crop, not an object in a scene


@dataclass(eq=False, slots=True)
class Scene:
    """A picture and its labels. Pixels are decoded on demand, and only `cached` ever changes."""

    name: str
    size: Size
    digest: bytes  # of the input's grey pixels; empty for a picture that we composed
    read_grey: Callable[[], Grey]
    read_colour: Callable[[], Colour] | None = None  # None if there are only grey pixels
    boxes: tuple[Box, ...] | None = None  # None: not labelled, so all of it is object or background
    ignored: tuple[Box, ...] = ()  # neither object nor background
    labels: tuple[str, ...] = ()  # the class of each box; "" in a format that has none
    split: str = ""  # "train", "val" or "test", if its data set says so
    from_vec: bool = False
    thumbnail: Grey | None = None  # of a labelled picture, to tell near copies by
    cached: Grey | None = None

    def grey(self) -> Grey:
        cached = self.cached
        return self.read_grey() if cached is None else cached

    def colour(self) -> Colour:
        return self.read_colour() if self.read_colour else to_colour(self.grey())

    def decoded(self, with_colour: bool) -> Decoded:
        return Decoded(self.grey(), self.colour() if with_colour and self.read_colour else None)

    def seen_through(self, mix: Callable[[Colour], Grey]) -> "Scene":
        """The same scene, with a mix of its colours in the place of grey."""
        return replace(
            self, read_grey=lambda: mix(self.colour()), read_colour=self.colour, cached=None
        )

    @property
    def n_pixels(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def objects(self) -> tuple[Box, ...]:
        """The boxes of a positive. One without labels is a single object."""
        return ((0, 0, *self.size),) if self.boxes is None else self.boxes

    @property
    def regions(self) -> tuple[Box, ...]:
        """Every labelled box that is not background."""
        return (self.boxes or ()) + self.ignored

    def is_filled_by(self, box: Rectangle) -> bool:
        return box[2] * box[3] >= FILLS_PICTURE * self.n_pixels

    @property
    def is_crop(self) -> bool:
        """Whether a positive shows nothing but the object."""
        return self.boxes is None or any(map(self.is_filled_by, self.regions))


class Object(NamedTuple):
    scene: Scene
    box: Rectangle
    group: int  # the objects of one picture and of its exact copies are held out together

    @property
    def label(self) -> str:
        labels = zip(self.scene.objects, self.scene.labels, strict=False)
        return next((label for box, label in labels if box == self.box), "")


def has_scenes(positives: Iterable[Scene]) -> bool:
    """Whether most of the objects lie in labelled scenes, and not in crops."""
    return sum(len(scene.objects) * (-1 if scene.is_crop else 1) for scene in positives) >= 0


def usual_side(positives: Iterable[Scene]) -> int:
    """The median of the labelled scenes' longer sides."""
    sides = sorted(max(scene.size) for scene in positives if not scene.is_crop)
    return sides[len(sides) // 2]


def objects_of(scenes: Iterable[Scene]) -> list[Object]:
    groups: dict[bytes, int] = {}
    return [
        Object(scene, box, groups.setdefault(scene.digest, len(groups)))
        for scene in scenes
        for box in scene.objects
    ]


def pixel_digest(pixels: Grey) -> bytes:
    """Tells images apart. Two CRCs give 64 bits at a fifth of the cost of a real hash."""
    flat = pixels.reshape(-1).data
    half = len(flat) // 2
    return struct.pack("<4I", *pixels.shape, zlib.crc32(flat[:half]), zlib.crc32(flat[half:]))


def fingerprint(scenes: Iterable[Scene]) -> str:
    """A digest of the pictures and their boxes, which depends on neither paths nor classes."""
    content = [(scene.digest.hex(), scene.boxes, scene.ignored) for scene in scenes]
    return hashlib.sha256(repr(content).encode()).hexdigest()


def trim_cache(scenes: Iterable[Scene], n_bytes: int) -> int:
    """Keep the decoded pixels of the first scenes that fit. Returns the bytes that are kept."""
    kept = 0
    for scene in scenes:
        if scene.cached is not None and kept + scene.n_pixels <= n_bytes:
            kept += scene.n_pixels
        else:
            scene.cached = None
    return kept
