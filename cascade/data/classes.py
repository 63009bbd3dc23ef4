"""Choosing the classes of labelled data sets."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from numbers import Integral

from cascade.data.listed import LabelledSet, ListedImage
from cascade.errors import CascadeError, check_type
from cascade.progress import Note, Progress
from cascade.units import count

ClassNames = str | int | Iterable[str | int] | None  # names or ids, or "all"
ALL = "all"
MAX_LISTED = 100


def class_key(name: str) -> str:
    """Labels are typed by hand, so `Cat` and `cat` are one class."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _listing(labelled: LabelledSet, spelt: dict[str, str], n_boxes: Counter[str]) -> str:
    ids = {class_key(name): f"id {number}, " for number, name in labelled.names.items()}
    rows = [
        f"{spelt[key] or repr('')} ({ids.get(key, '')}{count(n_boxes[key], 'box')})"
        for key in spelt
    ]
    more = f" and {len(rows) - MAX_LISTED:,} more" if len(rows) > MAX_LISTED else ""
    return ", ".join(rows[:MAX_LISTED]) + more


def _description(labelled: LabelledSet, classes: list[str]) -> Note:
    parts = [str(labelled.source), labelled.format]
    unread = f" (without {' and '.join(labelled.unread)})" if labelled.unread else ""
    parts += [f"split {labelled.split}{unread}"] if labelled.split else []
    parts += [count(len(classes), "class")] if classes[1:] else [f"class {c}" for c in classes]
    return Note(f"Labels: {', '.join(parts)}")


class ClassChoice:
    """The classes that were asked for, applied to one labelled set after another."""

    def __init__(self, wanted: ClassNames) -> None:
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        names = wanted if several else () if wanted is None else [wanted]
        for name in (names := list(names)):  # type: ignore[arg-type]
            check_type("class_name", name, str | Integral, "a name, an id or a list of those")
        self.wanted = list(dict.fromkeys(map(str, names)))
        self._spelling: dict[str, str] = {}  # the first set to have a class decides
        self._unknown: dict[str, CascadeError | None] = {}  # None once a set has the class

    def apply(self, labelled: LabelledSet, progress: Progress | None) -> list[ListedImage]:
        """The images with the boxes of the chosen classes.

        Without `progress`, nothing is said or refused, and no choice means every class.
        """
        own = (image for image in labelled.images if labelled.split in ("", image.split))
        boxes = (a for image in own for a in image.annotations or ())
        n_spelt = Counter(a.label for a in boxes if a.label or not a.ignored)
        names = (*sorted(n_spelt), *labelled.names.values())
        spelt = {class_key(n): unicodedata.normalize("NFC", n.strip()) for n in names}
        n_boxes: Counter[str] = Counter()
        for name in sorted(n_spelt):
            n_boxes[class_key(name)] += n_spelt[name]
        if progress and not self.wanted and len(n_boxes) > 1:
            raise CascadeError(
                f"{labelled.source} has {len(n_boxes)} classes with boxes. Choose with --class, "
                f"which may be repeated or be `all`: {_listing(labelled, spelt, n_boxes)}."
            )
        wanted = self.wanted if any(spelt) else []  # some formats have no classes to choose from
        keys = [] if wanted else list(n_boxes)
        for name in wanted:
            key = class_key(name if class_key(name) in spelt else labelled.names.get(name, name))
            if key in spelt or key == ALL:
                keys += [key] if key in spelt else n_boxes
                self._unknown[name] = None
            elif progress:
                error = CascadeError(
                    f"{labelled.source} has no class {name!r}. Give --class one of these: "
                    f"{_listing(labelled, spelt, n_boxes) or '(it has none)'}."
                )
                self._unknown.setdefault(name, error)
        chosen = {key: self._spelling.setdefault(key, spelt[key]) for key in keys}
        if progress:
            progress(_description(labelled, list(filter(None, chosen.values()))))
        label_of = cache(lambda name: chosen.get(class_key(name)))
        return [_relabelled(image, label_of) for image in labelled.images]

    def unknown(self) -> list[CascadeError]:
        """For each class that was asked for and that no set has, what to say."""
        return [error for error in self._unknown.values() if error]


def _relabelled(image: ListedImage, label_of: Callable[[str], str | None]) -> ListedImage:
    kept = []
    for box in image.annotations or ():
        label = "" if box.ignored and not box.label else label_of(box.label)
        if label is not None:
            kept.append(box if label == box.label else box._replace(label=label))
    return image._replace(annotations=tuple(kept))
