"""MOTChallenge's gt.txt, which CVAT writes too: a row for each box in each frame of a video."""

from pathlib import Path

from cascade.data.formats.paths import parent_of, video_in
from cascade.data.formats.text import read_lines
from cascade.data.formats.tree import Node
from cascade.data.listed import Annotation, LabelFile, Record
from cascade.data.notices import Notices
from cascade.media.images import find_images

FORM = "A MOT row is `frame,id,x,y,width,height`, and may go on with `used,class,visibility`."
COLUMNS = ("frame", "id", "x", "y", "width", "height", "used", "class", "visibility", "z")


def read_mot(path: Path, _: Notices) -> LabelFile:
    folder = parent_of(path.parent) if path.absolute().parent.name == "gt" else path.parent
    is_cvat = (names_file := path.with_name("labels.txt")).is_file()  # it counts pixels from 0
    lines = read_lines(names_file) if is_cvat else []
    names = {str(number): name for number, (_, name) in enumerate(lines, 1)}
    images = find_images(folder / "img1") if (folder / "img1").is_dir() else []
    named = {n: image.name for n, image in enumerate(images, 1) if not image.stem.isdigit()}
    video, records = None if images else video_in(folder), []
    for number, line in read_lines(path):
        if not (line := line.rstrip(", ")):
            continue
        cells = dict(zip(COLUMNS, map(str.strip, line.split(",")), strict=False))
        row = Node(cells, f"{path}, line {number}", FORM)
        (x, y, w, h), frame = row.numbers(*COLUMNS[2:6]), round(row.numbers("frame")[0])
        ignored = "used" in cells and not row.number("used")
        # A row of ten values ends in a place in the world, and has no class.
        class_id = 0 if ignored or "z" in cells else row.number("class")
        label = "" if class_id < 1 else str(class_id).removesuffix(".0")
        box = (x, y, w, h) if is_cvat else (x - 1, y - 1, w, h)
        boxes = (Annotation(box, row.where, names.get(label, label), ignored),)
        record = Record(row.where, named.get(frame, f"{frame:06}"), boxes)
        records.append(record._replace(path=video, frame=frame - 1) if video else record)
    return LabelFile(records, names)
