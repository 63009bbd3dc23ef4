"""What labelling tools really write: other shapes, stale names, frames, and labels nearby."""

import json
import math
import shutil

import cv2
import numpy as np
import pytest
from labelled_data import (
    SCENES,
    Prepared,
    assert_refused,
    boxes_of,
    label_studio_shape,
    noise,
    save,
    save_images,
    voc_object,
    voc_text,
    with_exif_rotation,
    write_csv,
    write_info,
    write_mot,
    write_voc,
    write_yolo,
    yolo_row,
)

from cascade.data.sources import read_pictures

BOX = (40, 30, 20, 60)  # what every shape below gives; most are 60x20 and turned by 90 degrees
NEG = [noise(99)]


def coco(**fields):
    annotation = {"image_id": 1, "category_id": 1, "bbox": BOX, **fields}
    empty = {"image_id": 1, "category_id": 1, "bbox": []}
    return {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [annotation, empty]}


def voc(shape):
    return voc_text("a", [f"<object><name>cat</name>{shape}</object>"])


def via(**shape):
    return {"a.png9": {"filename": "a.png", "regions": {"0": {"shape_attributes": shape}}}}


def task(*results):
    skipped = {"result": [], "was_cancelled": True}
    image = {"image": "/data/local-files/?d=old%20place/a.png"}
    return [{"data": image, "annotations": [{"result": results}, skipped]}]


HALVES = [[40, 30], [60, 30], [60, 55]], [[40, 65], [60, 90], [40, 90]]
POINTS = [";".join(f"{x},{y}" for x, y in half) for half in HALVES]
TURN = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
SHAPES = {
    "turned coco": coco(bbox=[20, 50, 60, 20], attributes={"occluded": False, "rotation": 90}),
    "mask in coco": coco(iscrowd=1, attributes={"occluded": False}),
    "turned voc": voc_text("a", [voc_object((20, 50, 60, 20), extra=TURN)]),
    "robndbox": voc(
        f"<robndbox><cx>50</cx><cy>60</cy><w>60</w><h>20</h><angle>{math.pi / 2}</angle></robndbox>"
    ),
    "voc polygon": voc(
        "<polygon><x1>40</x1><y1>30</y1><x2>60</x2><y2>50</y2><x3>45</x3><y3>90</y3></polygon>"
    ),
    "labelme group": {"shapes": [{"label": "a", "group_id": 0, "points": p} for p in HALVES]},
    "cvat group": '<annotations><image name="a.png">'
    + "".join(f'<polygon label="a" group_id="2" points="{points}"/>' for points in POINTS)
    + "</image></annotations>",
    "via ellipse": via(name="ellipse", cx=50, cy=60, rx=30, ry=10, theta=math.pi / 2),
    "via polygon": via(name="polygon", all_points_x=[40, 60, 50], all_points_y=[30, 40, 90]),
    "turned task": task(label_studio_shape((60, 30, 60, 20), rotation=90)),
    "task polygon": task(label_studio_shape((0,) * 4, points=[[25, 25], [37.5, 30], [30, 75]])),
    "json-min": [
        {"image": "a.png", "label": [label_studio_shape(BOX) | label_studio_shape(BOX)["value"]]}
    ],
    "create ml": [
        {
            "imagefilename": "a.png",
            "annotation": [
                {"label": "a", "coordinates": {"x": 50, "y": 60, "width": 20, "height": 60}}
            ],
        }
    ],
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_gives_the_box_around_it(name, tmp_path):
    save_images(tmp_path, "a")
    is_xml = isinstance(content := SHAPES[name], str)
    save(tmp_path / ("a.xml" if is_xml else "a.json"), content if is_xml else json.dumps(content))
    assert boxes_of(tmp_path) == {"a": [BOX]}


def test_a_label_file_goes_by_its_own_name_before_a_stale_one(tmp_path):
    write_voc(tmp_path)
    for name, stale in zip(SCENES, ["b", "c", "empty", "a"], strict=True):
        save(tmp_path / f"Annotations/{name}.xml", voc_text(stale, map(voc_object, SCENES[name])))
    assert boxes_of(tmp_path) == SCENES
    (tmp_path / "JPEGImages/a.png").unlink()
    assert boxes_of(tmp_path)["b"] == SCENES["b"]


@pytest.mark.parametrize("visible", ["", " 2"])
def test_key_points_that_no_yaml_file_declares(visible, tmp_path):
    source = write_yolo(tmp_path)
    for name, boxes in SCENES.items():
        points = [f" {(x + 9) / 160} {(y + 9) / 120}{visible}" * 4 for x, y, _, _ in boxes]
        rows = (yolo_row(box).strip() + own for box, own in zip(boxes, points, strict=True))
        save(tmp_path / f"train/labels/{name}.txt", "\n".join(rows))
    assert boxes_of(source) == SCENES
    Prepared(source).assert_warned("a.txt, line 1", "kpt_shape")


def test_small_turned_boxes_are_no_key_points(tmp_path):
    source = write_yolo(tmp_path, {"a": []})
    save(tmp_path / "train/labels/a.txt", "0 0.5 0.5 0.6 0.5 0.6 0.6 0.5 0.6")
    assert boxes_of(source) == {"a": [(80, 60, 16, 12)]}


def test_a_class_column_of_another_name(tmp_path):
    labels = write_csv(tmp_path)
    rows = labels.read_text().partition("\n")[2] + "dog;50;50;a.png;0;0\n"
    save(labels, f"part_type;ymax;xmax;filename;xmin;ymin\n{rows}")
    assert boxes_of(labels, class_name="cat") == SCENES
    save(labels, f"pet;ymax;xmax;filename;xmin;ymin\n{rows}")
    Prepared(labels).assert_warned("'pet'", "name it `class`")


@pytest.mark.parametrize("below", ["", "VOC2020", "VOC2020/Annotations", "VOC2020/JPEGImages"])
def test_vocs_splits_with_sub_folders(below, tmp_path):
    root = tmp_path / "VOC2020"
    for seed, (batch, box) in enumerate([("batch1", BOX), ("batch2", (0, 0, 30, 30))]):
        save_images(root / "JPEGImages" / batch, "a", seed=seed)
        save(root / f"Annotations/{batch}/a.xml", voc_text("a", [voc_object(box)]))
    save(root / "ImageSets/Main/Train.txt", "batch1/a\n")
    save(root / "ImageSets/Main/Test.txt", "batch2\\a\n")
    (scene,) = Prepared(tmp_path / below).inputs.positives
    assert "batch1" in scene.name and scene.boxes == (BOX,)
    assert boxes_of(tmp_path / below) == {"a": [(0, 0, 30, 30)]}


def test_labels_in_one_folder_take_the_splits_of_their_images(tmp_path):
    for name, split in ("a", "train"), ("b", "test"):
        save_images(tmp_path / "images" / split, name)
        save(tmp_path / f"labels/{name}.txt", yolo_row(BOX))
    assert boxes_of(tmp_path, split="train") == {"a": [BOX]}


def test_edge_impulses_export_has_splits(tmp_path):
    box = {"label": "cat", "x": 40, "y": 30, "width": 20, "height": 60}
    files = [
        {"path": f"{split}/{split}.png", "category": split, "boundingBoxes": [box]}
        for split in ("training", "testing")
    ]
    save(tmp_path / "info.labels", json.dumps({"version": 1, "files": files}))
    for split in "training", "testing":
        save_images(tmp_path / split, [split])
    assert boxes_of(tmp_path) == {"testing": [BOX]}


def test_a_set_that_validates_on_its_training_images_still_trains(tmp_path):
    source = save(write_yolo(tmp_path), "train: train/images\nval: train/images\nnames: [cat]")
    assert "4 boxes in 4 images" in Prepared(source, validates=True).notes


@pytest.mark.parametrize("kind", ["voc", "dlib"])
def test_labels_drawn_before_the_exif_turn(kind, tmp_path):
    save(tmp_path / "a.jpg", with_exif_rotation(cv2.imencode(".jpg", noise(0))[1].tobytes()))
    dlib = "<dataset><image file='a.jpg'><box left='40' top='20' width='20' height='60'/></image>"
    text = voc_text("a", [voc_object((40, 20, 20, 60))]) if kind == "voc" else f"{dlib}</dataset>"
    assert boxes_of(save(tmp_path / "a.xml", text)) == {"a": [(40, 40, 60, 20)]}


def save_clip(path):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, (160, 120))
    for number in range(12):
        video.write(np.full((120, 160, 3), (20 * number, 0, 0), np.uint8))
    video.release()


def track(frame, size=(160, 120)):
    stated = f"<original_size><width>{size[0]}</width><height>{size[1]}</height></original_size>"
    box = f'<box frame="{frame}" outside="0" xtl="40" ytl="30" xbr="60" ybr="90"/>'
    return f'<annotations><meta>{stated}</meta><track label="cat">{box}</track></annotations>'


@pytest.mark.parametrize(("name", "text"), [("a.xml", track(5)), ("gt.txt", "6,1,41,31,20,60,1")])
def test_tracks_take_their_frames_from_the_video(name, text, tmp_path):
    save_clip(tmp_path / "clip.avi")
    for source in save(tmp_path / name, text), tmp_path:
        (scene,) = read_pictures(source)
        assert scene.boxes == (BOX,)
        assert scene.colour().mean(axis=(0, 1)) == pytest.approx([100, 0, 0], abs=5)
    mined = Prepared([noise(0, (24, 24))] * 2, tmp_path).data.backgrounds
    assert [boxes.tolist() for boxes in mined.avoid] == [[list(BOX)]]


def test_tracks_of_another_video(tmp_path):
    assert_refused(["frame_000005", "video"], save(tmp_path / "a.xml", track(5)))
    save_clip(tmp_path / "clip.avi")
    assert_refused(["clip.avi does not have"], save(tmp_path / "a.xml", track(50)))
    assert_refused(["no image that can be used"], save(tmp_path / "a.xml", track(5, (80, 60))))


@pytest.mark.parametrize(
    "rows",
    [
        "1,1,40,30,20,60,1,2,1\n1,2,0,0,9,9,0,1,1\n",
        "1,1,40,30,20,60,1,2,1,\n,,,,,,,,,\n1,2,0,0,9,9,0,1,1,\n",
        "1.0,1.0,40.0,30.0,20.0,60.0,1.0,2.0,1.0\n1.0,2.0,0.0,0.0,9.0,9.0,0.0,1.0,1.0\n",
    ],
)
def test_mot_rows_to_ignore_and_cvats_names(rows, tmp_path):
    save(write_mot(tmp_path), rows)
    save(tmp_path / "gt/labels.txt", "cat\ndog\n")
    (scene,) = read_pictures(tmp_path, progress=print)
    assert (scene.boxes, scene.labels, scene.ignored) == ((BOX,), ("dog",), ((0, 0, 9, 9),))


def test_a_mot_class_keeps_all_digits_of_its_id(tmp_path):
    save(write_mot(tmp_path), "1,1,40,30,20,60,1,1234567,1\n")
    assert read_pictures(tmp_path, progress=print)[0].labels == ("1234567",)


def test_a_class_has_one_spelling_however_its_accent_is_stored(tmp_path):
    save_images(tmp_path, ["a"])
    save(tmp_path / "a.csv", "image,label,x,y,width,height\na.png,e\u0301,40,30,20,60\n")
    assert read_pictures(tmp_path / "a.csv")[0].labels == ("\u00e9",)


@pytest.mark.parametrize(("folder", "prefix"), [("Annotations", ""), ("labels", "3fa9c0d1-")])
def test_yolo_rows_under_other_names(folder, prefix, tmp_path):
    save_images(tmp_path / "Images", SCENES)
    for name, boxes in SCENES.items():
        save(tmp_path / folder / f"{prefix}{name}.txt", "".join(map(yolo_row, boxes)))
    for below in "", "Images", folder:
        assert boxes_of(tmp_path / below) == SCENES


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("photos/ann.txt", "a.png cat 1 2 30 40"),
        ("photos/a.txt", "cat 1 2 30 40"),
        ("photos/export.json", "{}"),
        ("result.json", '{"picture": "a.png"}'),
        ("pos.txt", "photos/a.png 1 1 2 30 40"),
        ("annots/a.xml", voc_text("old", [])),
    ],
)
def test_pictures_are_no_crops_in_silence_near_their_labels(name, text, tmp_path):
    photos = save_images(tmp_path / "photos", "ab", (24, 24))
    save(tmp_path / "others.txt", "scenes/a.png 1 1 2 30 40")
    save(tmp_path / "list.txt", "photos/a.png\n")
    assert Prepared(photos, NEG).warnings == []
    labels = save(tmp_path / name, text)
    Prepared(photos, NEG).assert_warned(str(labels), "counts as a whole")


def test_labels_that_match_no_picture(tmp_path):
    save_images(tmp_path / "images", "ab", (24, 24))
    save(tmp_path / "labels/x.txt", yolo_row(BOX))
    assert_refused(["x.txt", "no image 'x'"], tmp_path, NEG)
    Prepared(tmp_path / "images", NEG).assert_warned("x.txt")


def test_json_of_no_known_format_is_not_called_coco(tmp_path):
    assert_refused(["format that is known", "VIA"], save(tmp_path / "a.json", '{"shape": []}'))


@pytest.mark.parametrize("output", ["out/all.json", "out/data.yaml"])
def test_written_labels_keep_splits_and_classes(output, tmp_path, run):
    for seed, (split, name) in enumerate([("train", "no"), ("valid", "猫: 1"), ("test", "no")]):
        save_images(tmp_path / "set" / split, "a", seed=seed)
        save(tmp_path / f"set/{split}/a.xml", voc_text("a", [voc_object(BOX, name)]))
    assert "3 boxes in 3 images" in run("samples", "--pos", "set", "-o", output).stdout

    def read(source):
        scenes = read_pictures(source, class_name="all", split="all", progress=print)
        return {scene.split: (scene.digest, scene.boxes, scene.labels) for scene in scenes}

    assert read(tmp_path / output) == read(tmp_path / "set")
    assert set(read(tmp_path / output)) == {"train", "val", "test"}


def test_written_labels_keep_frames_and_ignored_regions(tmp_path, run):
    save_clip(tmp_path / "clip.avi")
    save(tmp_path / "gt.txt", "6,1,41,31,20,60,1\n6,2,1,1,9,9,0")
    run("samples", "--pos", "gt.txt", "-o", "out/a.json")
    (scene,) = read_pictures(shutil.move(tmp_path / "out", tmp_path / "moved") / "a.json")
    assert (scene.boxes, scene.ignored) == ((BOX,), ((0, 0, 9, 9),))
    assert "ignored regions" in run("samples", "--pos", "gt.txt", "-o", "y/data.yaml").stderr


def test_written_labels_replace_nothing_of_the_users(tmp_path, run):
    write_info(tmp_path)
    save(tmp_path / "mine.json", '{"images": []}')
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for output, said in ("mine.json", "would be lost"), ("data.yaml", "images exists"):
        assert said in run("samples", "--pos", "boxes.txt", "-o", output, status=1).stderr
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}


@pytest.mark.parametrize("place", ["annotations", "splits", ""])
def test_a_subsets_images_are_found_through_a_link(place, tmp_path):
    for seed, subset in enumerate(["day", "night"]):
        save_images(tmp_path / "disk" / subset, "a", seed=seed)
    labels = save(tmp_path / "set" / place / "instances_night.json", json.dumps(coco()))
    (tmp_path / "set/images").symlink_to(tmp_path / "disk")
    if not (tmp_path / "set/images").exists():
        pytest.skip("Wine makes no links, and reports success")
    (tmp_path / "disk/loop").symlink_to(tmp_path / "set")
    assert np.array_equal(read_pictures(labels, progress=print)[0].grey(), noise(1))


def test_keywords_and_classes_as_people_type_them(tmp_path):
    save_images(tmp_path, "a")
    full_width = "".join(chr(ord(letter) + 0xFEE0) for letter in "cat")
    circle = {"shape_type": " Circle", "points": [[50, 50], [60, 50]]}
    shapes = [{"label": label, **circle} for label in (" cat ", "Cat", full_width)]
    assert boxes_of(save(tmp_path / "a.json", json.dumps({"shapes": shapes}))) == {
        "a": [(40, 40, 20, 20)]
    }
    assert_refused(["`name` is not rect"], save(tmp_path / "a.json", json.dumps(via(name="box"))))
