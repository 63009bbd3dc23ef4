"""YOLO sets whose images are named by a description or a list, and then lead to their labels."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from cascade.data.formats import paths
from cascade.data.formats import yolo_description as description
from cascade.data.formats.lists import listed_images
from cascade.data.formats.splits import Splits, read_splits, split_named
from cascade.data.formats.text import shortened
from cascade.data.formats.yolo import read_rows
from cascade.data.listed import LabelledSet, image_file
from cascade.data.notices import Notices
from cascade.errors import CascadeError
from cascade.media.images import find_files, is_image_name
from cascade.units import count


def warn_unlabelled(images: list[str], notices: Notices) -> None:
    if images:
        notices.skipped["images without labels"] += len(images)
        notices.alert(
            f"no labels for {count(len(images), 'image')}, such as {images[0]}. Skipped, "
            "also as backgrounds. Labels with no boxes say that the object is absent."
        )


def label_folders(folder: Path, listings: paths.Listings) -> list[Path]:
    """Those that mirror a folder of images, as labels/train does images/train."""
    for spelling in (folder, folder.absolute()):
        for above in (spelling, *spelling.parents):
            if above.name.lower() in paths.IMAGE_FOLDERS:
                names = set(filter(paths.LABEL_FOLDER.search, listings[above.parent].values()))
                twins = [above.parent / name for name in sorted(names, key=lambda n: (len(n), n))]
                found = listings.follow(spelling.relative_to(above).as_posix(), twins)
                return list(filter(Path.is_dir, found))
    return []


def find_label_files(images: Iterable[str]) -> dict[str, Path]:
    """The images that have labels: in `labels` where they are in `images`, or else beside them."""
    listings = paths.Listings()
    places = cache(lambda folder: [*label_folders(folder, listings), folder])
    found = {i: listings.find(places(Path(i).parent), [f"{Path(i).stem}.txt"]) for i in images}
    return {
        i: file for i, file in found.items() if file and file.name not in description.NAME_FILES
    }


def read_yolo(
    source: Path,
    files: dict[str, Path],
    notices: Notices,
    described: description.Description | None = None,
) -> LabelledSet:
    read = read_rows(list(files.values()), notices, described)
    images = [image_file(i, r.records[0].annotations) for i, r in zip(files, read, strict=True)]
    return LabelledSet(source, "YOLO", images, read[0].names)


def read_description(path: Path, splits: Splits, notices: Notices) -> LabelledSet:
    """The wanted splits of the set. The `download` key is never looked at."""
    content, starts = description.load(path), [path.parent]
    keys = list(filter(split_named, content))
    present = list(map(split_named, keys))
    if not (splits.among(present) if splits.wanted else keys):
        missing = " or ".join(f"`{split}`" for split in splits.wanted or ["train"])
        raise CascadeError(
            f"{path} has no {missing} key. "
            "Add one that gives a folder of images, or a .txt file that lists them."
        )
    if description.is_darknet(path):  # Darknet runs in the folder above `data`
        starts += [paths.parent_of(path.parent), Path()]
    elif isinstance(root := content.get("path"), str):  # often one on another machine
        starts[:0] = filter(None, [paths.find_named(root, starts, str(path), notices)])

    def find(key: str, written: object) -> Path:
        if not isinstance(written, str):
            raise CascadeError(f"{path}: `{key}` is not a path. {description.FORM}")
        if found := paths.find_named(written, starts, str(path), notices):
            return found
        raise CascadeError(
            f"{path}: `{key}` names {shortened(written)}, which was not found. Tried "
            f"{starts[0] / written}. Give the path from the folder that holds {path.name}."
        )

    def read(some: list[str]) -> LabelledSet:
        images: list[str] = []
        for key in some:
            for written in content[key] if isinstance(content[key], list) else [content[key]]:
                if (place := find(key, written)).is_dir():
                    images += filter(is_image_name, find_files(place))
                else:
                    listed = listed_images(place, notices, place.parent, *starts, Path())
                    images += (image.name for image in listed)
        if not (files := find_label_files(images)):
            raise CascadeError(
                f"{path}: none of its {len(images):,} images has a label file. Put NAME.txt "
                "beside each image, or in a folder `labels` beside the folder `images`."
            )
        warn_unlabelled([image for image in images if image not in files], notices)
        return read_yolo(path, files, notices, described)

    if description.is_darknet(path) and "names" in content:
        described = description.from_names_file(find("names", content["names"]))
    else:
        described = description.from_yaml(path, content)
    return read_splits(keys, present, splits, read, notices)
