"""The label file, and what can be opened into it."""

import json
import shutil

import cv2
import numpy as np
import pytest
from discs import HEIGHT, WIDTH, disc_scene, write_discs

from cascade import CascadeError, Detections
from cascade.data.sources import read_pictures
from cascade.labelling import coco
from cascade.labelling.labels import Conflict, Labels
from cascade.labelling.record import Record, Region
from cascade.labelling.session import Session
from cascade.labelling.sources import gather
from cascade.labelling.unchecked import UncheckedLabels
from cascade.legacy.annotation import open_session
from cascade.media.video import VideoWriter

SIZE = (WIDTH, HEIGHT)
BOX, OTHER = (10, 20, 30, 40), (100, 50, 20, 20)
FOUND = Detections(np.array([BOX], np.int32), np.array([31.5]), ["cat"])


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [str(tmp_path / "photos" / name) for name in write_discs(tmp_path / "photos", 4)]


def opened(folder, *sources):
    labels = Labels(folder / "labels.json")
    return Session(gather(sources, labels, lambda _: None), labels)


def finish(session, index, *boxes):
    regions = [Region(box)._asdict() for box in boxes]
    picture = session.picture(index) | {"status": "done", "regions": regions, "size": SIZE}
    session.put({"pictures": [picture], "classes": session.labels.classes})


def test_all_is_kept_but_only_finished_pictures_are_read_as_labels(tmp_path, photos):
    labels = opened(tmp_path, "photos").labels
    labels.change_class(None, "bär <&>")
    records = {
        photos[0]: Record("done", (Region(BOX, 1), Region(OTHER, ignored=True)), SIZE, True),
        photos[1]: Record("done", (), SIZE),
        photos[2]: Record("open", (Region(BOX), Region(OTHER, score=0.5)), SIZE),
        photos[3]: Record("skipped"),
    }
    labels.update(records)
    again = Labels(labels.path)
    assert (again.classes, again.records) == (["object", "bär <&>"], records)
    assert again[photos[2]].revision == records[photos[2]].revision
    read = [(p.boxes, p.ignored, p.labels) for p in read_pictures(labels.path)]
    assert read == [((BOX,), (OTHER,), ("bär <&>",)), ((), (), ())]


def test_a_project_can_be_moved(tmp_path, photos):
    finish(opened(tmp_path, "photos"), 0, BOX)
    (tmp_path / "moved").mkdir()
    for name in ("photos", "labels.json"):
        shutil.move(name, "moved")
    assert opened(tmp_path / "moved", "moved/photos").overview()["statuses"] == "dnnn"


def test_a_renamed_folder_is_found_and_named(tmp_path, photos):
    finish(opened(tmp_path, "photos"), 0, BOX)
    (tmp_path / "photos").rename("other")
    events = []
    assert len(gather(["labels.json"], Labels(tmp_path / "labels.json"), events.append).names) == 4
    assert "Found 1 labelled picture in another place" in events[-1].text


def test_a_change_to_what_has_changed_since_is_refused(tmp_path, photos):
    labels, second_server = opened(tmp_path, "photos").labels, opened(tmp_path, "photos").labels
    mine, theirs = (Record("open", (Region(box),), SIZE) for box in (BOX, OTHER))
    new = dict.fromkeys(photos, Record().revision)
    for _ in range(2):  # as when the first answer was lost
        labels.put({photos[0]: mine}, new, [])
    with pytest.raises(Conflict):
        labels.put({photos[0]: theirs}, new, [])
    with pytest.raises(CascadeError, match="changed by another program"):
        second_server.put({photos[1]: theirs}, new, [])
    assert Labels(labels.path).records == {photos[0]: mine}


def test_a_change_that_cannot_be_written_does_not_count(tmp_path, photos):
    session = opened(tmp_path / "out", "photos")
    shutil.rmtree(tmp_path / "out")
    (tmp_path / "out").touch()
    with pytest.raises(CascadeError, match="cannot write"):
        finish(session, 0, BOX)
    assert session.picture(0)["status"] == "new"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"images": [], "annotations": []}', "changes no file but its own"),
        ('{"info": {"generator": "cascade label"}, "catego', "is cut off"),
        ("[1, 2", "changes no file but its own"),
        ('{"info": {"generator": "cascade label"}, "categories": []}', "'images' is missing"),
    ],
)
@pytest.mark.parametrize("writer", [Labels, UncheckedLabels])
def test_a_foreign_or_damaged_file_is_never_written_over(tmp_path, content, message, writer):
    (tmp_path / "labels.json").write_text(content)
    with pytest.raises(CascadeError, match=f"{message}|would be lost"):
        writer(tmp_path / "labels.json")


@pytest.mark.parametrize("source", ["photos", "photos/info.txt"])
def test_labels_of_another_format_are_copied_and_left_alone(tmp_path, photos, source):
    info, text = tmp_path / "photos/info.txt", "0.png 1 10 20 30 40\n1.png 0\n"
    info.write_text(text)
    session = opened(tmp_path, source)
    assert session.labels[photos[0]] == Record("done", (Region(BOX),), SIZE)
    assert session.overview()["statuses"] == ("ddnn" if source == "photos" else "dd")
    finish(session, 0, OTHER)
    assert opened(tmp_path, source).labels[photos[0]].regions == (Region(OTHER),)
    assert info.read_text() == text


def test_a_save_encodes_only_the_picture_that_changed(tmp_path, photos, monkeypatch):
    opened(tmp_path, "photos").labels.update(
        dict.fromkeys(photos, Record("done", (Region(BOX),), SIZE))
    )
    session, encoded, encode = opened(tmp_path, "photos"), [], coco._annotation
    monkeypatch.setattr(
        coco, "_annotation", lambda region: encoded.append(region) or encode(region)
    )
    finish(session, 1, OTHER, BOX)
    assert encoded == [Region(OTHER), Region(BOX)]
    boxes = json.loads(session.labels.path.read_text())["annotations"]
    assert len({box["id"] for box in boxes}) == 5


def test_a_merged_class_does_not_come_back_with_its_source(tmp_path, photos):
    saved = UncheckedLabels("found.json")
    saved.add_image(photos[0], SIZE, FOUND)
    saved.write()
    opened(tmp_path, "found.json").labels.change_class("cat", "dog")
    for source in ("found.json", "labels.json"):
        assert opened(tmp_path, source).labels.classes == ["dog"]


def test_the_file_may_lie_among_the_pictures(tmp_path, photos):
    finish(opened(tmp_path / "photos", "photos"), 1, BOX)
    assert opened(tmp_path / "photos", "photos").overview()["statuses"] == "ndnn"


def test_a_folder_without_pictures_is_refused(tmp_path):
    with pytest.raises(CascadeError, match="holds no picture"):
        opened(tmp_path, str(tmp_path))


def test_a_videos_frames_lie_apart_and_become_files_when_labelled(tmp_path):
    writer = VideoWriter(tmp_path / "a.mp4", 30, SIZE)
    for number in range(80):
        writer.add(np.full((HEIGHT, WIDTH, 3), 3 * number, np.uint8))
    writer.finish()
    session, offered = opened(tmp_path, str(tmp_path / "a.mp4")), []
    while (index := session.next(offered)) is not None:
        offered.append(index)
    assert offered == [0, 4, 2, 6, 1, 5, 3, 7]
    finish(session, 4, BOX)
    (picture,) = read_pictures(tmp_path / "labels.json")
    assert picture.grey().mean() == pytest.approx(3 * 40, abs=2.5)
    assert len(list((tmp_path / "labels_frames").iterdir())) == 1
    assert opened(tmp_path, str(tmp_path / "a.mp4")).overview()["statuses"] == "nnnndnnn"


def test_detections_are_no_labels_until_they_are_reviewed(tmp_path, photos):
    finish(opened(tmp_path, "photos"), 0, OTHER)
    saved = UncheckedLabels("found.json")
    for photo in photos[:2]:
        saved.add_image(photo, SIZE, FOUND)
    assert saved.write() == 2
    assert json.loads(saved.path.read_text())["annotations"][0]["bbox"] == list(BOX)
    with pytest.raises(CascadeError, match="cascade label"):
        read_pictures("found.json")

    session = opened(tmp_path, "found.json")
    assert session.labels.classes == ["object", "cat"]
    assert session.labels[photos[1]] == Record("unchecked", (Region(BOX, 1, score=31.5),), SIZE)
    assert [picture.boxes for picture in read_pictures("labels.json")] == [(OTHER,)]
    with pytest.raises(CascadeError, match="would be lost"):
        UncheckedLabels("labels.json")


def test_detections_in_a_video_keep_only_frames_that_differ(tmp_path):
    saved = UncheckedLabels(tmp_path / "found.json")
    for number in range(60):
        saved.add_frame("a.mp4", number, disc_scene(number // 30)[0], FOUND)
    assert saved.write() == 2
    files = sorted((tmp_path / "found_frames").iterdir())
    assert [file.name[:8] for file in files] == ["a-000000", "a-000030"]
    assert cv2.imread(str(files[0])).shape == (HEIGHT, WIDTH, 3)


def test_opencv_annotation_goes_on_from_its_info_file_as_the_user_left_it(tmp_path, photos):
    info = tmp_path / "info.txt"
    info.write_text("photos/2.png 2 10 20 30 40 0 0 0 0\n")
    finish(open_session("photos", "info.txt"), 0, OTHER)
    assert info.read_text() == "photos/0.png 1 100 50 20 20\nphotos/2.png 1 10 20 30 40\n"
    info.write_text("photos/0.png 1 1 2 3 4\n")
    finish(open_session("photos", "info.txt"), 1)
    assert info.read_text() == "photos/0.png 1 1 2 3 4\nphotos/1.png 0\n"
    info.write_text("gone.png 0\n")
    with pytest.raises(CascadeError, match=r"line 1: gone\.png is missing"):
        open_session("photos", "info.txt")
