"""A data set's splits: how they are spelt, and which to read."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, TypeVar

from cascade.data.listed import LabelledSet
from cascade.data.notices import Notices
from cascade.errors import CascadeError

Item = TypeVar("Item")

SPLIT = r"(train|val|test)(?:ing|id|idation|_?set)?\d*"
IN_FOLDER = re.compile(rf"(?:^|[/_ -]){SPLIT}(?:_data|_images)?/")
IN_NAME = re.compile(rf"(?:^|[._ -]){SPLIT}(?:$|[._ -])")


class Splits(NamedTuple):
    wanted: tuple[str, ...]  # the first of these that the set has is read; if none, every split
    with_validation: bool = False  # "val" is read beside "train"

    def among(self, present: Collection[str]) -> str:
        return next((split for split in self.wanted if split in present), "")


def split_named(word: str) -> str:
    """The split that a word such as `Validation` names, or "" if none."""
    match = re.fullmatch(SPLIT, word.strip().lower())
    return match[1] if match else ""


def split_of_folder(path: str) -> str:
    """The split that a file belongs to by the folders in its path."""
    match = IN_FOLDER.search(path.replace("\\", "/").lower())
    return match[1] if match else ""


def split_of_name(stem: str) -> str:
    """The split that a label file is named after, as in `instances_train2017`."""
    match = IN_NAME.search(stem.lower())
    return match[1] if match else ""


def read_splits(
    items: Sequence[Item],
    split_of: Sequence[str],
    splits: Splits,
    read: Callable[[list[Item]], LabelledSet],
    notices: Notices,
) -> LabelledSet:
    """Reads the items of the wanted splits, each once, and tags the images with their split.

    Where some items belong to a split, those that belong to none are for training.
    """
    split_of = [split or "train" for split in split_of] if any(split_of) else split_of
    present = sorted(
        set(split_of), key=lambda split: (not split_named(split), split != "train", split)
    )
    chosen = splits.among(present) if splits.wanted else present[0]
    if not chosen:
        return read(list(items))

    def read_one(split: str) -> LabelledSet:
        labelled = read([item for item, own in zip(items, split_of, strict=True) if own == split])
        return labelled._replace(images=[i._replace(split=split) for i in labelled.images])

    labelled, unread = read_one(chosen), set(present) - {chosen}
    for split in [split for split in present if split != chosen]:
        if not splits.wanted or (split == "val" and splits.with_validation):
            try:
                labelled.images.extend(read_one(split).images)
                unread.remove(split)
            except CascadeError as error:
                notices.alert(f"the split {split} is not used: {error}")
    return labelled._replace(split=chosen if splits.wanted else "", unread=tuple(sorted(unread)))
