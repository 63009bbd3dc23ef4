"""A cascade as an immutable value."""

from dataclasses import dataclass, field
from typing import Any, Self

from cascade.files import PathLike
from cascade.model.formats.write import save
from cascade.model.structure import (
    BOOST_CODES,
    CascadeData,
    Channel,
    Feature,
    FeatureKind,
    HaarFeature,
    HaarRect,
    LbpFeature,
    Node,
    Stage,
    TrainingRecord,
    Tree,
)

# Pickled models name their parts by this module.
__all__ = [
    "BOOST_CODES",
    "Cascade",
    "Channel",
    "Feature",
    "FeatureKind",
    "HaarFeature",
    "HaarRect",
    "LbpFeature",
    "Node",
    "Outcome",
    "Stage",
    "TrainingRecord",
    "Tree",
]


class Outcome(dict[str, Any]):
    """The fields of `cascade train --json`. Each can be read as an attribute too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"a verdict has no {name!r}, only {', '.join(self)}")
        return self[name]


@dataclass(frozen=True, repr=False)
class Cascade(CascadeData):
    """A detector: a window, and stages that a window must all pass."""

    verdict: Outcome | None = field(default=None, compare=False)  # only `train` sets it

    @classmethod
    def of(cls, data: CascadeData) -> Self:
        return cls(**vars(data))

    def save(self, path: PathLike) -> None:
        """Write OpenCV XML, replacing the file only once all of it is written."""
        save(self, path)

    def __repr__(self) -> str:
        trees = sum(len(stage.trees) for stage in self.stages)
        window = f"{self.width}x{self.height}"
        more = ", refined" if self.refiner else ""
        return f"<Cascade {self.feature} {window}, {len(self.stages)} stages, {trees} trees{more}>"
