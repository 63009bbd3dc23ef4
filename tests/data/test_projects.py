"""Projects as people have them: moved, mixed, or not what they seem."""

import json
import zipfile

import cv2
import numpy as np
import pytest
from labelled_data import (
    SCENES,
    WRITERS,
    Prepared,
    assert_refused,
    boxes_of,
    info_text,
    noise,
    save,
    save_images,
    write_csv,
    write_cvat,
    write_dlib,
    write_info,
    write_labelme,
    write_yolo,
)

from cascade.data.formats.vec import read_vec, write_vec


@pytest.fixture
def clean(tmp_path):
    return Prepared(write_info(tmp_path / "clean"))


@pytest.mark.parametrize("kind", WRITERS)
def test_a_folder_with_one_set_of_labels_is_a_labelled_set(kind, tmp_path, clean):
    WRITERS[kind](tmp_path / "set")
    assert Prepared(tmp_path / "set").content == clean.content


@pytest.mark.parametrize("kind", WRITERS)
def test_labelled_backgrounds_are_mined_away_from_their_boxes(kind, tmp_path):
    WRITERS[kind](tmp_path / "set")
    crops = save_images(tmp_path / "pos", "xyz", (24, 24), seed=50)
    avoided = Prepared(crops, tmp_path / "set").data.backgrounds.avoid
    assert sorted(map(len, avoided)) == sorted(map(len, SCENES.values()))


def test_labels_that_cannot_be_read_are_named(tmp_path):
    save_images(tmp_path / "pos", "ab", (24, 24))
    save(tmp_path / "pos/via_region_data.json", '{"a.png1": {"regions": []}}')
    backgrounds = save_images(tmp_path / "neg", "c", seed=9)
    Prepared(tmp_path / "pos", backgrounds).assert_warned("via_region_data.json")


def test_repeated_boxes_count_once(tmp_path):
    info = write_info(tmp_path)
    assert boxes_of(save(info, info_text() * 2)) == SCENES


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("image,x,y,width,height", "a.png,10,20,30,30"),
        ("filename\twidth\theight\txmin\tymin\txmax\tymax", "a.png\t160\t120\t10\t20\t40\t50"),
        ("File Name;CX;CY;W;H", "a.png;25,0;35,0;30;30"),
        ("img|x0|y0|x1|y1", "a.png|10|20|40|50"),
    ],
)
def test_csv_columns_are_known_by_their_header(header, row, tmp_path):
    save_images(tmp_path, "a")
    assert boxes_of(save(tmp_path / "a.csv", f"{header}\n{row}\n")) == {"a": [(10, 20, 30, 30)]}


@pytest.mark.parametrize(
    "shape",
    [
        '<polygon label="cat" points="10,30;25,20;40,50"/>',
        '<ellipse label="cat" cx="25" cy="35" rx="15" ry="15"/>',
        '<box label="cat" xtl="10" ytl="20" xbr="40" ybr="50" rotation="90"/>',
    ],
)
def test_other_shapes_of_cvat_give_the_box_around_them(shape, tmp_path):
    save_images(tmp_path, "a")
    labels = save(
        tmp_path / "a.xml", f'<annotations><image name="a.png">{shape}</image></annotations>'
    )
    assert boxes_of(labels) == {"a": [(10, 20, 30, 30)]}


@pytest.mark.parametrize(("write", "root"), [(write_cvat, "annotations"), (write_dlib, "dataset")])
def test_xml_labels_keep_the_limits(write, root, tmp_path):
    labels = write(tmp_path)
    assert_refused([labels.name, "32"], save(labels, f"<{root}>{'<a>' * 99}{'</a>' * 99}</{root}>"))
    entities = f'<!DOCTYPE x [<!ENTITY a "b">]><{root}>&a;</{root}>'
    assert_refused([labels.name, "entit"], save(labels, entities))


def test_json_and_csv_labels_keep_the_limits(tmp_path):
    deep = '{"shapes": ' + "[" * 100_000 + "]" * 100_000 + "}"
    assert_refused(["a.json"], save(write_labelme(tmp_path / "json") / "images/a.json", deep))
    labels = write_csv(tmp_path / "csv")
    assert_refused(["line 2"], save(labels, "image,x,y,w,h\na.png,1e10,0,5,5\n"))
    assert_refused(["line 2"], save(labels, f"image,x,y,w,h\n{'a' * 200_000},1,0,5,5\n"))


def test_paths_of_another_machine_are_found_by_their_tail_and_said_once(tmp_path, clean):
    write_info(tmp_path / "moved")
    text = info_text().replace("images/", "D:\\work\\old\\images\\")
    moved = Prepared(save(tmp_path / "moved/boxes.txt", text))
    assert moved.content == clean.content
    assert (moved.notes + "".join(moved.warnings)).count("D:") == 1


def test_two_files_with_the_same_tail_are_both_named(tmp_path):
    for folder in "monday", "tuesday":
        save_images(tmp_path / folder, "a")
    info = save(tmp_path / "boxes.txt", "/old/a.png 1 10 20 30 30\n")
    assert_refused(["monday", "tuesday"], info)


def test_a_yaml_file_of_any_name_with_a_stale_path(tmp_path, clean):
    write_yolo(tmp_path / "set").unlink()
    save(tmp_path / "set/pets.yml", "path: /content/pets\nTrain: train/images\nnames: [cat]\n")
    assert Prepared(tmp_path / "set").content == clean.content


def test_eval_warns_when_it_falls_back_to_the_training_split(tmp_path, run):
    assert "train" in run("eval", "--truth", write_yolo(tmp_path)).stderr.partition("Warning")[2]


@pytest.mark.parametrize(("good", "bad"), [("p", "n"), ("Positives", "bg"), ("car", "non-car")])
def test_a_project_of_objects_and_backgrounds(good, bad, tmp_path):
    pos = save_images(tmp_path / "project" / good, "ab", (24, 24))
    neg = save_images(tmp_path / "project" / bad, "cde", seed=9)
    assert Prepared(tmp_path / "project").content == Prepared(pos, neg).content


@pytest.mark.parametrize("size", [(52, 13), (13, 52), (38, 46), (26, 26)])
def test_the_shape_of_vec_samples_shows_in_their_pixels(size, tmp_path):
    samples = np.array([cv2.resize(noise(seed, (6, 6)), size) for seed in range(20)])
    write_vec(tmp_path / "a.vec", samples)
    np.testing.assert_array_equal(read_vec(tmp_path / "a.vec"), samples)
    if size[0] != size[1]:
        wrong = Prepared(tmp_path / "a.vec", [noise(0)], size=size[::-1])
        wrong.assert_warned(f"look like samples of {size[0]}x{size[1]}")


def test_large_vec_samples_are_shrunk_to_the_window(tmp_path):
    samples = np.array([cv2.resize(noise(seed, (6, 6)), (150, 150)) for seed in range(5)])
    write_vec(tmp_path / "a.vec", samples)
    assert Prepared(tmp_path / "a.vec", [noise(0)]).data.window == (24, 24)


def test_other_things_are_called_by_their_name(tmp_path, run):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("a.txt", "a")
    assert_refused(["set.zip is a zip archive"], tmp_path / "set.zip")
    save(tmp_path / "a.jpg", "version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in run("detect", "a.jpg", status=1).stderr
    save(tmp_path / "stages/0/AdaBoostCARTHaarClassifier.txt", "1\n")
    assert "opencv_haartraining" in run("info", "stages", status=1).stderr


def test_detect_takes_a_list_and_names_unprintable_files(tmp_path, run):
    names = ["照片.png", "x" * 246 + ".png"]
    save(tmp_path / names[0], noise(0))
    save(tmp_path / names[1], noise(0).astype(np.uint16) * 4)
    save(tmp_path / "list.txt", "\n".join(names).encode("utf-16"))
    done = run("detect", "list.txt", "--json", "--draw", "out", env={"PYTHONIOENCODING": "cp1252"})
    assert [json.loads(line)["image"] for line in done.stdout.splitlines()] == names
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_an_option_that_takes_one_value_is_refused_twice(run):
    assert "--stages" in run("train", "--pos", "a", "--stages", 1, "--stages", 2, status=2).stderr
