"""Small data sets for tests, written in each of the formats that can be read."""

import json
import struct
from urllib.parse import quote

import cv2
import numpy as np
import pytest

from cascade.data.backgrounds import Backgrounds
from cascade.data.crops import patches
from cascade.data.inputs import NO_BACKGROUNDS, cache_room, read_inputs
from cascade.data.scene import fingerprint
from cascade.data.sources import read_pictures
from cascade.data.value import TrainingData
from cascade.errors import CascadeError
from cascade.progress import Note, Warn

SCENE_SIZE = (160, 120)
SCENES = {
    "a": [(10, 20, 30, 30), (90, 50, 44, 40)],
    "b": [(0, 0, 36, 40)],
    "c": [(120, 84, 40, 36)],
    "empty": [],
}


def noise(seed, size=SCENE_SIZE):
    return np.random.default_rng(seed).integers(0, 256, size[::-1], dtype=np.uint8)


def save(path, content):
    """Write text, bytes or an image, with the folders above it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = cv2.imencode(path.suffix, content)[1].tobytes()
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def save_images(folder, names, size=SCENE_SIZE, seed=0):
    for number, name in enumerate(names):
        save(folder / f"{name}.png", noise(seed + number, size))
    return folder


def with_exif_rotation(jpeg):
    """The JPEG, tagged as to be turned clockwise, as phones do."""
    tags = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0)
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(tags) + 2) + tags + jpeg[2:]


def info_text(scenes=SCENES):
    return "".join(
        " ".join(map(str, [f"images/{name}.png", len(boxes), *sum(boxes, ())])) + "\n"
        for name, boxes in scenes.items()
    )


def write_info(root, scenes=SCENES):
    save_images(root / "images", scenes)
    return save(root / "boxes.txt", info_text(scenes))


def yolo_row(box, label=0):
    (x, y, w, h), (width, height) = box, SCENE_SIZE
    values = ((x + w / 2) / width, (y + h / 2) / height, w / width, h / height)
    return f"{label} " + " ".join(f"{value:.6f}" for value in values) + "\n"


def write_yolo(root, scenes=SCENES):
    save_images(root / "train/images", scenes)
    for name, boxes in scenes.items():
        save(root / f"train/labels/{name}.txt", "".join(map(yolo_row, reversed(boxes))))
    return save(root / "data.yaml", "train: train/images\nnames: [cat, dog]\n")


def voc_object(box, name="cat", extra=""):
    x, y, w, h = box
    corners = dict(xmin=x + 1, ymin=y + 1, xmax=x + w, ymax=y + h)  # noqa: C408
    inside = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners.items())
    return f"<object><name>{name}</name>{extra}<bndbox>{inside}</bndbox></object>\n"


def voc_text(name, objects, size=SCENE_SIZE):
    return (
        f"<annotation>\n<filename>{name}.png</filename><path>/home/x/old.png</path>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n"
        f"{''.join(objects)}</annotation>\n"
    )


def write_voc(root, scenes=SCENES):
    save_images(root / "JPEGImages", scenes)
    for name, boxes in scenes.items():
        save(root / f"Annotations/{name}.xml", voc_text(name, map(voc_object, boxes)))
    return root


def coco_content(scenes=SCENES):
    width, height = SCENE_SIZE
    ids = {name: 90 - 7 * number for number, name in enumerate(scenes)}
    return {
        "images": [
            {"id": ids[name], "file_name": f"{name}.png", "width": width, "height": height}
            for name in reversed(scenes)
        ],
        "categories": [{"id": 3, "name": "cat"}, {"id": 17, "name": "dog"}],
        "annotations": [
            {"image_id": ids[name], "category_id": 3, "bbox": list(box), "iscrowd": 0}
            for name, boxes in scenes.items()
            for box in boxes
        ],
    }


def write_coco(root, scenes=SCENES):
    save_images(root / "train2017", scenes)
    text = json.dumps(coco_content(scenes), indent=1)
    return save(root / "annotations/instances_train2017.json", text)


def write_csv(root, scenes=SCENES):
    save_images(root / "images", scenes)
    rows = ["Class;YMax;XMax;FileName;xmin;ymin"]
    for name, boxes in scenes.items():
        own = [f"cat;{y + h};{x + w};{name}.png;{x};{y}" for x, y, w, h in boxes]
        rows += own or [f";;;{name}.png;;"]
    return save(root / "labels.csv", "\n".join(rows) + "\n")


def write_labelme(root, scenes=SCENES):
    save_images(root / "images", scenes)
    for name, boxes in scenes.items():
        corners = ([[x + w, y + h], [x, y]] for x, y, w, h in boxes)
        shapes = [{"label": "cat", "shape_type": "rectangle", "points": each} for each in corners]
        content = {"shapes": shapes, "imagePath": f"{name}.png", "imageData": None}
        save(root / f"images/{name}.json", json.dumps(content, indent=1))
    return root


def _write_xml(root, scenes, whole, image, box):
    save_images(root / "images", scenes)
    images = (
        image.format(name, "".join(box(*each) for each in boxes)) for name, boxes in scenes.items()
    )
    return save(root / "annotations.xml", whole.format("\n".join(images)))


def write_cvat(root, scenes=SCENES):
    def box(x, y, w, h):
        return f'<box label="cat" xtl="{x}.00" ytl="{y}" xbr="{x + w}" ybr="{y + h}"/>'

    image = '<image name="{}.png">{}</image>'
    return _write_xml(root, scenes, "<annotations>\n{}\n</annotations>", image, box)


def write_dlib(root, scenes=SCENES):
    box = "<box left='{}' top='{}' width='{}' height='{}'><label>cat</label></box>".format
    image = '<image file="images/{}.png">{}</image>'
    return _write_xml(root, scenes, "<dataset><images>\n{}\n</images></dataset>", image, box)


def write_label_studio(root, scenes=SCENES):
    save_images(root / "images", scenes)
    content = coco_content(scenes)
    for image in content["images"]:
        image["file_name"] = "..\\..\\label-studio\\media\\upload\\4\\" + image["file_name"]
    return save(root / "result.json", json.dumps(content, indent=1))


def write_cvat_yolo(root, scenes=SCENES):
    save_images(root / "obj_train_data", scenes)
    for name, boxes in scenes.items():
        save(root / f"obj_train_data/{name}.txt", "".join(map(yolo_row, boxes)))
    save(root / "obj.names", "cat\n")
    save(root / "train.txt", "".join(f"data/obj_train_data/{name}.png\n" for name in scenes))
    return save(root / "obj.data", "classes = 1\ntrain = data/train.txt\nnames = data/obj.names\n")


def _write_json(root, scenes, name, content):
    save_images(root / "images", scenes)
    return save(root / name, json.dumps(content, indent=1))


def _sides(box):
    return dict(zip(("x", "y", "width", "height"), box, strict=True))


def write_edge_impulse(root, scenes=SCENES):
    boxes = {f"{n}.png": [{"label": "cat", **_sides(b)} for b in own] for n, own in scenes.items()}
    content = {"version": 1, "type": "bounding-box-labels", "boundingBoxes": boxes}
    return _write_json(root, scenes, "images/bounding_boxes.labels", content)


def write_createml(root, scenes=SCENES):
    def box(x, y, w, h):
        return {"label": "cat", "coordinates": _sides((x + w / 2, y + h / 2, w, h))}

    images = [
        {"image": f"{name}.png", "annotations": [box(*each) for each in boxes]}
        for name, boxes in scenes.items()
    ]
    return _write_json(root, scenes, "_annotations.createml.json", images)


def write_via(root, scenes=SCENES):
    def region(box):
        shape = {"name": "rect", **_sides(box)}
        return {"shape_attributes": shape, "region_attributes": {"animal": "cat"}}

    images = {
        f"{n}.png9": {"filename": f"{n}.png", "regions": [*map(region, own)], "file_attributes": {}}
        for n, own in scenes.items()
    }
    return _write_json(root, scenes, "via.json", {"_via_settings": {}, "_via_img_metadata": images})


def label_studio_shape(box, **more):
    percents = [100 * value / side for value, side in zip(box, SCENE_SIZE * 2, strict=True)]
    value = {**_sides(percents), "rotation": 0, "rectanglelabels": ["cat"], **more}
    return {"original_width": SCENE_SIZE[0], "original_height": SCENE_SIZE[1], "value": value}


def write_label_studio_tasks(root, scenes=SCENES):
    tasks = [
        {
            "annotations": [{"result": [*map(label_studio_shape, boxes)], "was_cancelled": False}],
            "data": {"image": quote(f"/data/upload/1/3fa9c0d1-{name}.png")},
        }
        for name, boxes in scenes.items()
    ]
    return _write_json(root, scenes, "project-1.json", tasks)


def write_mot(root, scenes=SCENES):
    """Its frames have numbers, and one without a box is not labelled. So it is not in WRITERS."""
    save_images(root / "img1", [f"{number:06}" for number in range(1, len(scenes) + 1)])
    rows = (
        f"{frame},{track},{x + 1},{y + 1},{w},{h},1,1,0.8\n"
        for frame, boxes in enumerate(scenes.values(), 1)
        for track, (x, y, w, h) in enumerate(boxes, 1)
    )
    return save(root / "gt/gt.txt", "".join(rows))


WRITERS = {"info": write_info, "yolo": write_yolo, "voc": write_voc, "coco": write_coco}
WRITERS |= {"csv": write_csv, "labelme": write_labelme, "cvat": write_cvat, "dlib": write_dlib}
WRITERS |= {"label studio": write_label_studio, "cvat yolo": write_cvat_yolo}
WRITERS |= {"edge impulse": write_edge_impulse, "createml": write_createml, "via": write_via}
WRITERS |= {"label studio tasks": write_label_studio_tasks}


class Prepared:
    """What reading and cutting the inputs gave and said."""

    def __init__(self, pos, neg=None, seed=0, **options):
        events = []
        self.inputs = inputs = read_inputs(pos, neg, progress=events.append, **options)
        if not inputs.mined:
            raise CascadeError(NO_BACKGROUNDS)
        crops = inputs.all_crops(seed, options.get("threads"), events.append)
        backgrounds = Backgrounds(inputs.mined, cache_room(options.get("memory")))
        self.data = TrainingData(crops, backgrounds, inputs.window)
        self.fingerprints = {
            "positives": fingerprint(inputs.positives),
            "backgrounds": fingerprint(inputs.backgrounds),
        }
        events += [Note(f"{label}: {text}") for label, text in inputs.summary().items()]
        self.warnings = [event.text for event in events if isinstance(event, Warn)]
        self.notes = "\n".join(event.text for event in events if isinstance(event, Note))
        self.samples = patches(self.data.crops, self.data.window)

    @property
    def content(self):
        """All that a model depends on."""
        backgrounds = self.data.backgrounds
        return (
            self.data.window,
            [(crop.box, crop.in_scene, crop.pixels.tobytes()) for crop in self.data.crops],
            [scene.digest for scene in backgrounds.scenes],
            self.samples.tobytes(),
            [crop.group for crop in self.data.crops],
            [backgrounds.read(i).tobytes() for i in range(len(backgrounds.sizes))],
            [boxes.tolist() for boxes in backgrounds.avoid],
        )

    def assert_same(self, clean):
        assert self.warnings == []
        assert self.content == clean.content

    def assert_warned(self, *parts):
        assert any(all(part in text for part in parts) for text in self.warnings), self.warnings


def assert_refused(parts, pos, neg=None, **options):
    with pytest.raises(CascadeError) as refusal:
        Prepared(pos, neg, **options)
    for part in parts:
        assert part in str(refusal.value)


def boxes_of(source, **options):
    """Each image's stem and its boxes."""
    pictures = read_pictures(source, progress=lambda event: None, **options)
    return {p.name.replace("\\", "/").rpartition("/")[2][:-4]: list(p.boxes) for p in pictures}
