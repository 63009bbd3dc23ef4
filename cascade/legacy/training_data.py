"""The .vec file and the list of backgrounds, found as opencv_traincascade finds them."""

from pathlib import Path

from cascade.data.backgrounds import Backgrounds, usable_backgrounds
from cascade.data.formats.lists import listed_images
from cascade.data.formats.vec import read_vec
from cascade.data.inputs import cache_room
from cascade.data.listed import ListedImage
from cascade.data.notices import Notices
from cascade.data.sources import SourceReader, nothing_readable
from cascade.data.survey import survey
from cascade.data.value import Crop, TrainingData
from cascade.progress import Progress, Warn
from cascade.units import Size


def read_training_data(
    vec: str, bg: str, window: Size, memory: int, threads: int, progress: Progress
) -> TrainingData:
    """The positives keep the file's order, since each stage takes the first that pass."""
    crops = [
        Crop(f"{vec}, sample {index + 1}", sample, (0, 0, *window), False, index)
        for index, sample in enumerate(read_vec(vec, window, progress))
    ]
    notices, room = Notices(progress), cache_room(memory)
    entries = _listed(Path(bg), notices)
    images = survey(entries, "Reading backgrounds", room, threads, notices)
    if not images:
        raise nothing_readable(bg, len(entries))
    backgrounds = Backgrounds(usable_backgrounds(images, [], window, notices), room)
    return TrainingData(crops, backgrounds, window)


def _listed(path: Path, notices: Notices) -> list[ListedImage]:
    if path.is_dir():
        return SourceReader("neg", notices).entries([str(path)])
    entries = listed_images(path, notices, Path(), path.parent)
    for entry in entries:
        beside = path.parent / entry.name
        if beside.is_file() and not beside.samefile(entry.name):
            notices.progress(
                Warn(
                    f"both {entry.name} and {beside} exist. Like opencv_traincascade, this reads "
                    f"the paths in {path} from the working folder; `cascade train` would not."
                )
            )
            break
    return entries
