"""What a cascade is made of: features, trees and stages."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from cascade.model.networks import Proposer, Refiner
from cascade.units import Size

FeatureKind = Literal["lbp", "haar"]
# The kinds of boosting: our names, and those in OpenCV's files and flags.
BOOST_CODES = {"gentle": "GAB", "discrete": "DAB", "real": "RAB", "logit": "LB"}


class LbpFeature(NamedTuple):
    """The top-left cell of a 3x3 grid."""

    x: int
    y: int
    width: int
    height: int


class HaarRect(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    weight: float


class HaarFeature(NamedTuple):
    rects: tuple[HaarRect, ...]  # at most three
    tilted: bool = False


Feature = LbpFeature | HaarFeature


class Node(NamedTuple):
    """A test. A child above 0 is a later node of the tree; any other is `leaves[-child]`."""

    feature: Feature
    left: int = 0
    right: int = -1
    threshold: float = 0.0  # Haar: values below it go left
    subset: int = 0  # LBP: a code goes left when its bit among these 256 is set


class Tree(NamedTuple):
    nodes: tuple[Node, ...]
    leaves: tuple[float, ...]


class Stage(NamedTuple):
    threshold: float  # as in the file; a window passes from 1e-5 below it
    trees: tuple[Tree, ...]


class TrainingRecord(NamedTuple):
    """The XML's `stageParams` and Haar `mode`, which detection does not read."""

    boost: str = "GAB"
    min_hit_rate: float = 0.995
    max_false_alarm: float = 0.5
    weight_trim: float = 0.95
    max_depth: int = 1
    max_trees: int = 100
    haar_mode: str = "BASIC"


CHANNEL_UNIT = 16


class Channel(NamedTuple):
    """A mix of colours in the place of grey: (blue B + green G + red R + offset) // CHANNEL_UNIT.

    The result is clipped to 0..255. Whole numbers make it the same on every machine.
    """

    blue: int
    green: int
    red: int
    offset: int

    @property
    def matrix(self) -> list[list[float]]:
        """What gives the same pixels in `cv2.transform`, which rounds to the nearest."""
        offset = self.offset - (CHANNEL_UNIT - 1) / 2
        return [[weight / CHANNEL_UNIT for weight in (*self[:3], offset)]]


@dataclass(frozen=True, repr=False)
class CascadeData:
    """The fields of a `Cascade`, for the code that `Cascade.save` itself depends on.

    Every float in a stage is exact in float32, so a saved model loads as an equal one.
    """

    feature: FeatureKind
    width: int
    height: int
    stages: tuple[Stage, ...]
    record: TrainingRecord = TrainingRecord()  # noqa: RUF009 (it is immutable)
    margin: tuple[int, int] = (0, 0)  # pixels of context on each side of the object: x, y
    threshold: float | None = None  # the score from which `Detector` reports a box by default
    sizes: tuple[Size, Size] | None = None  # the least and largest object to scan for by default
    min_neighbors: int | None = None  # what suits cv2's detectMultiScale
    channel: Channel | None = None
    image_hashes: tuple[int, ...] = ()  # of some training images, so that `evaluate` can tell them
    refiner: Refiner | None = None
    class_name: str | None = None  # of a model that was trained on one named class
    proposer: Proposer | None = None  # None if the stumps propose, or there is no refiner
    scene_side: int | None = None  # the longer side of the pictures that the sizes were taken from

    @property
    def networks_see_colour(self) -> bool:
        return any(network and network.sees_colour for network in (self.proposer, self.refiner))

    @property
    def needs_colour(self) -> bool:
        """With a proposer the stumps do not run, so their colour mix does not count."""
        return self.networks_see_colour or (self.channel is not None and not self.proposer)

    def without_networks(self) -> Self:
        return replace(self, proposer=None, refiner=None)

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes that the model finds, as far as it knows them."""
        own = (self.class_name,) if self.class_name else ()
        return (self.refiner.classes if self.refiner else ()) or own

    def window_for(self, object_size: Size) -> Size:
        """The size of the window, margin and all, that frames an object."""
        return (
            round(object_size[0] * self.width / (self.width - 2 * self.margin[0])),
            round(object_size[1] * self.height / (self.height - 2 * self.margin[1])),
        )
