"""labels.json is as release 3b537e7 stored it, with a picture of each status."""

import shutil
from pathlib import Path

from discs import HEIGHT, WIDTH, write_discs

from cascade.labelling.labels import Labels
from cascade.labelling.record import Record, Region

SIZE, BOX, OTHER = (WIDTH, HEIGHT), (10, 20, 30, 40), (100, 50, 20, 20)


def test_its_label_file_opens_whole_and_is_saved_whole(tmp_path):
    photos = [str(tmp_path / "photos" / name) for name in write_discs(tmp_path / "photos", 5)]
    path = Path(shutil.copy(Path(__file__).with_name("labels.json"), tmp_path))
    stored = [
        Record("done", (Region(BOX, 1), Region(OTHER, ignored=True)), SIZE, confirmed=True),
        Record("done", (), SIZE),
        Record("open", (Region(BOX), Region(OTHER, score=0.5)), SIZE),
        Record("skipped"),
        Record("unchecked", (Region(OTHER, 1, score=31.5),), SIZE),
    ]
    for _ in range(2):
        labels = Labels(path)
        assert labels.classes == ["disc", "bär <&>", "unused"]
        assert labels.records == dict(zip(photos, stored, strict=True))
        labels.update({})
