"""YOLO, Pascal VOC and COCO."""

import json
import shutil

import pytest
from labelled_data import (
    SCENES,
    WRITERS,
    Prepared,
    assert_refused,
    boxes_of,
    coco_content,
    noise,
    save,
    save_images,
    voc_object,
    voc_text,
    write_coco,
    write_info,
    write_voc,
    write_yolo,
    yolo_row,
)

from cascade.data.sources import read_pictures

DOG = (60, 10, 40, 30)


@pytest.fixture
def clean(tmp_path):
    return Prepared(write_info(tmp_path / "info"))


@pytest.fixture
def root(tmp_path):
    return tmp_path / "set"


def with_coco_annotation(root, **fields):
    content = coco_content()
    content["annotations"].append({"image_id": 69, "category_id": 3, "bbox": DOG, **fields})
    return save(write_coco(root), json.dumps(content))


def with_dog(kind, root):
    """The data set, with a dog in the image that has no cat."""
    source = WRITERS[kind](root)
    if kind == "yolo":
        save(root / "train/labels/empty.txt", yolo_row(DOG, 1))
    elif kind == "voc":
        save(root / "Annotations/empty.xml", voc_text("empty", [voc_object(DOG, "dog")]))
    else:
        with_coco_annotation(root, category_id=17)
    return source


@pytest.mark.parametrize("kind", ["yolo", "voc", "coco"])
def test_the_same_boxes_give_the_same_data_in_every_format(kind, root, clean):
    Prepared(WRITERS[kind](root)).assert_same(clean)
    Prepared(root).assert_same(clean)


@pytest.mark.parametrize("kind", ["yolo", "voc", "coco"])
def test_labels_saved_on_windows(kind, root, clean):
    WRITERS[kind](root)
    for file in [path for path in root.rglob("*.*") if path.suffix != ".png"]:
        text = "\ufeff\r\n" + file.read_text().replace("\n", " \r\n\r\n")
        file.unlink()
        save(file.with_suffix(file.suffix.upper()), text.replace("train/images", "train\\images"))
    Prepared(root).assert_same(clean)


@pytest.mark.parametrize(
    ("kind", "below"),
    [("yolo", "train"), ("yolo", "train/images"), ("voc", "Annotations"), ("voc", "JPEGImages")],
)
def test_a_folder_within_the_data_set(kind, below, root, clean, monkeypatch):
    with_dog(kind, root)
    Prepared(root / below, class_name="cat").assert_same(clean)
    monkeypatch.chdir(root / below)
    Prepared(".", class_name="cat").assert_same(clean)


@pytest.mark.parametrize(
    ("kind", "listed"), [("yolo", "id 1, 1 box"), ("voc", "1 box"), ("coco", "id 17, 1 box")]
)
def test_several_classes(kind, listed, root, clean):
    source = with_dog(kind, root)
    assert_refused(["--class", "4 boxes", f"dog ({listed})"], source)
    assert_refused(["no class 'cow'", f"dog ({listed})"], source, class_name="cow")
    Prepared(source, class_name="Cat").assert_same(clean)
    by_id = {"yolo": "1", "voc": "dog", "coco": 17}[kind]
    assert boxes_of(source, class_name=by_id) == {"a": [], "b": [], "c": [], "empty": [DOG]}


def test_a_class_for_unlabelled_input_is_warned_of(tmp_path):
    Prepared(write_info(tmp_path), class_name="cat").assert_warned("no box of class 'cat'")


@pytest.mark.parametrize(
    "row",
    [
        "0 0 0.1 0.1 0 0.225 0.2 0.05 0.333333",
        "0 0 0 0.225 0.1 0.1 0.333333",
        yolo_row(SCENES["b"][0]).strip() + " 0.93",
        yolo_row(SCENES["b"][0], "0.0"),
    ],
    ids=["rotated", "polygon", "confidence", "float_class"],
)
def test_other_rows_give_the_enclosing_box(row, root, clean):
    source = write_yolo(root)
    save(root / "train/labels/b.txt", row)
    Prepared(source).assert_same(clean)


def test_keypoints_and_segmentation_are_passed_over(root, clean):
    source = save(write_yolo(root), "train: train/images\nkpt_shape: [2, 2]\n")
    save(root / "train/labels/b.txt", yolo_row(SCENES["b"][0]).strip() + " 0.1 0.1 0.2 0.2")
    Prepared(source).assert_same(clean)
    source = with_coco_annotation(root, segmentation=[[1, 1, 9, 9, 1, 9]])
    assert boxes_of(source)["empty"] == [DOG]


@pytest.mark.parametrize(("kind", "folder"), [("yolo", "train/images"), ("voc", "JPEGImages")])
def test_an_image_without_labels_is_no_background(kind, folder, root, clean):
    source = WRITERS[kind](root)
    save(root / folder / "new.png", noise(77))
    result = Prepared(source)
    result.assert_warned("no labels for 1 image", "new.png")
    assert result.content == clean.content


def test_classes_txt_gives_names(root, clean):
    save_images(root, SCENES)
    for name, boxes in SCENES.items():
        save(root / f"{name}.txt", "".join(yolo_row(box, 1) for box in boxes) + yolo_row(DOG, 0))
    save(root / "classes.txt", "dog\r\nwild cat\r\n")
    Prepared(root, class_name="wild cat").assert_same(clean)


@pytest.mark.parametrize("kind", ["voc", "coco"])
def test_difficult_and_crowd_are_neither_object_nor_background(kind, root, clean):
    if kind == "voc":
        source = write_voc(root)
        hard = voc_object(DOG, extra="<difficult>1</difficult>")
        save(root / "Annotations/empty.xml", voc_text("empty", [hard]))
    else:
        source = with_coco_annotation(root, iscrowd=1)
    result = Prepared(source)
    assert result.samples.tobytes() == clean.samples.tobytes()
    assert result.data.backgrounds.avoid[-1].tolist() == [list(DOG)]
    assert "1 ignored region" in result.notes
    assert [(each.boxes, each.ignored) for each in read_pictures(source)][-1] == ((), (DOG,))


@pytest.mark.parametrize(
    "text",
    [
        "train: ../train/images\nnames: {0: cat, 1: dog}",
        "train: [train/images]\nnames:\n  - cat\n  - no",
        "train: list.txt\nnames: [cat]",
        "path: train\ntrain: images\nnames: [cat]",
        "path: /content/elsewhere\ntrain: train/images\nnames: [cat]",
        "train: train/images\nval: valid/images\ntest:\nnames: [cat]\ndownload: touch ran",
    ],
)
def test_forms_of_data_yaml(text, root, clean):
    source = save(write_yolo(root), text)
    save(root / "list.txt", "".join(f"./train/images/{name}.png\n" for name in SCENES))
    save(root / "valid/images/v.png", noise(9))
    save(root / "valid/labels/v.txt", yolo_row(DOG))
    Prepared(source, class_name="cat").assert_same(clean)


def test_a_split_that_is_not_there(root):
    source = write_yolo(root)
    assert_refused(["`train`", str(root / "gone")], save(source, "train: gone"))
    assert_refused(["no `train` key"], save(source, "val: train/images"))
    shutil.rmtree(root / "train/labels")
    assert_refused(["none of its 4 images has a label"], save(source, "train: train/images"))


@pytest.mark.parametrize("kind", ["yolo", "voc", "coco"])
def test_training_takes_train_and_evaluation_takes_val(kind, root, clean):
    WRITERS[kind](root / "train")
    WRITERS[kind](root / "valid", {"v": [DOG]})
    Prepared(root).assert_same(clean)
    assert boxes_of(root) == {"v": [DOG]}


@pytest.mark.parametrize("kind", ["yolo", "voc", "coco"])
def test_evaluation_takes_the_split_that_is_named(kind, root):
    for split in "train", "valid", "test":
        WRITERS[kind](root / split, {split: [DOG]})
    for split, name in ("train", "train"), ("val", "valid"), ("test", "test"):
        assert boxes_of(root, split=split) == {name: [DOG]}
    shutil.rmtree(root / "test")
    with pytest.raises(ValueError, match="has no test split"):
        boxes_of(root, split="test")


def test_the_splits_of_data_yaml_and_voc(root):
    source = save(write_yolo(root), "train: train/images\nval: held/train/images")
    write_yolo(root / "held", {"v": [DOG]})
    assert boxes_of(source) == {"v": [DOG]}
    voc = write_voc(root / "voc")
    save(voc / "ImageSets/Main/train.txt", "a\n")
    save(voc / "ImageSets/Main/val.txt", "b\n")
    assert "2 boxes in 1 image" in Prepared(voc).notes
    assert boxes_of(voc) == {"b": SCENES["b"]}


def test_darknet(root, clean):
    save_images(root / "data/img", SCENES)
    for name, boxes in SCENES.items():
        save(root / f"data/img/{name}.txt", "".join(map(yolo_row, boxes)))
    save(root / "data/obj.names", "cat")
    listed = save(root / "data/train.txt", "".join(f"data/img/{name}.png\n" for name in SCENES))
    config = save(root / "data/obj.data", "train  = data/train.txt\nnames = data/obj.names\n")
    for source in (config, listed, root, root / "data", root / "data/img"):
        Prepared(source, class_name="cat").assert_same(clean)


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("0 80 60 30 30", "pixels"),
        ("0 0.5 0.5 0.2", "4 fields"),
        ("cat 0.5 0.5 0.2 0.2", "'cat'"),
        ("0 0,5 0,5 0,2 0,2", "'0,5'"),
        ("0.5 0.5 0.5 0.2 0.2", "whole number"),
        ("0 nan 0.5 0.2 0.2", "'nan'"),
    ],
)
def test_bad_yolo_rows(row, said, root):
    source = write_yolo(root)
    save(root / "train/labels/b.txt", f"\n{row}")
    assert_refused(["b.txt, line 2", said, "class x_centre y_centre"], source)


def test_rounding_past_the_edge_is_kept(root):
    source = write_yolo(root)
    save(root / "train/labels/b.txt", "0 0.5 0.1 1.0125 0.2")
    assert boxes_of(source)["b"] == [(-1, 0, 162, 24)]


def test_broken_files_are_refused_with_their_line(root):
    assert_refused(["data.yaml, line 2", "train:"], save(write_yolo(root / "y"), "a: 1\n\tb: 2"))
    assert_refused([".json, line 3", "bbox"], save(write_coco(root / "c"), '{\n"images":\n[,'))
    save(write_voc(root / "v") / "Annotations/b.xml", "\n<annotation>\n<object></annotation>")
    assert_refused(["b.xml, line 3", "<bndbox>"], root / "v")


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"bbox": [1, 2, 3]}, "four numbers"),
        ({"bbox": [1, 2, None, 4]}, "not a number"),
        ({"bbox": [0.1, 0.2, 0.3, 0.3]}, "fractions"),
        ({"category_id": None}, "`category_id` is missing"),
    ],
)
def test_bad_coco_annotations(fields, said, root):
    assert_refused(["annotations[4]", said], with_coco_annotation(root, **fields))


def test_voc_corners_and_names(root, clean):
    file = write_voc(root) / "Annotations/b.xml"
    text = file.read_text().replace("<xmin>1<", "<xmin>0<").replace("<ymax>40<", "<ymax> 40.2 <")
    head = "<part><name>head</name><bndbox><xmin>5</xmin></bndbox></part><bndbox>"
    file.unlink()
    save(file.with_name("7.xml"), text.replace("<bndbox>", head).replace(">160<", ">0<"))
    save(file.with_name("c.xml"), voc_text("name before renaming", map(voc_object, SCENES["c"])))
    Prepared(root).assert_same(clean)


def test_an_image_resized_since_labelling_is_skipped(root):
    save(write_voc(root) / "JPEGImages/b.png", noise(1, (120, 160)))
    result = Prepared(root)
    result.assert_warned("b.png", "120x160", "160x120")
    assert "3 boxes in 3 images" in result.notes


def test_limits_on_nesting_and_expansion(root):
    source = write_yolo(root / "y")
    assert_refused(["limit of 32"], save(source, "train: " + "[" * 5000 + "]" * 5000))
    assert_refused(["limit of 1M"], save(source, "#" * (2 << 20)))
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    save(source, f"a0: &a0 [x]\n{doubling}train: train/images\nnames: *a60")
    assert_refused(["`names`"], source)
    assert_refused(["nesting"], save(write_coco(root / "c"), "[" * 200_000))
    file = write_voc(root / "v") / "Annotations/b.xml"
    assert_refused(["limit of 32"], save(file, "<a>" * 5000 + "</a>" * 5000))
    assert_refused(["entities"], save(file, '<!DOCTYPE a [<!ENTITY x "y">]><annotation/>'))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("Shift_JIS", "顔"), ("EUC-KR", "얼굴"), ("GBK", "人脸"), ("windows-1251", "кот")],
)
def test_xml_is_read_in_the_encoding_that_it_declares(encoding, name, root):
    text = voc_text("a", [voc_object(DOG, name)])
    declared = f'<?xml version="1.0" encoding="{encoding}"?>{text}'
    for content in declared.encode(encoding), declared.encode():  # an editor saved the second
        save(write_voc(root, {"a": []}) / "Annotations/a.xml", content)
        assert read_pictures(root)[0].labels == (name,)


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Käfer"), ("cp936", "人脸")])
def test_other_text_is_read_in_the_computers_code_page(encoding, name, root, monkeypatch):
    monkeypatch.setattr("locale.getencoding", lambda: encoding)
    write_yolo(root).unlink()
    save(root / "train/classes.txt", name.encode(encoding))
    assert read_pictures(root, progress=print)[1].labels == (name,)
