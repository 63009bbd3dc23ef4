"""Uses every public name, argument and flag of release 61ceecf.

It is run in a copy of this folder. A line changes only with an upgrade step in CHANGELOG.md.
"""

import dataclasses
import json
import pickle
from pathlib import Path

import cv2
import drawn
import numpy as np
from click.testing import CliRunner

import cascade
from cascade import (
    Cascade,
    CascadeClassifier,
    CascadeError,
    CascadeWarning,
    Detections,
    Detector,
    group_rectangles,
    load,
    nms,
    set_num_threads,
    train,
)
from cascade.cli.main import main

assert isinstance(cascade.__version__, str)
assert issubclass(CascadeError, ValueError) and issubclass(CascadeWarning, UserWarning)
set_num_threads(n=1)

objects, backgrounds = drawn.task(objects=40, backgrounds=4)
events = []
model = train(
    pos=objects,
    neg=backgrounds,
    config="config.toml",
    output="trained.xml",
    resume=False,
    class_name=None,
    device="cpu",
    threads=1,
    memory="64M",
    progress=events.append,
    stages=2,
    size=(12, 12),
)
assert isinstance(model, Cascade) and len(model.stages) == 2 and events
model.save(path="saved.xml")
assert load(path="saved.xml").stages == load(Path("trained.xml")).stages == model.stages
built = Cascade(model.feature, model.width, model.height, model.stages, model.record, (0, 0), 5.0)
assert dataclasses.replace(built, margin=(1, 1), threshold=None) != built

image, box = drawn.scene(100)
cv2.imwrite("scene.png", image)
detector = Detector(
    model_or_path="model.xml",
    device="cpu",
    threads=1,
    merge="nms",
    scale_factor=1.1,
    threshold=None,
    nms_iou=0.2,
    min_neighbors=3,
    min_size=(30, 30),
    max_size=(90, 90),
)
found = pickle.loads(pickle.dumps(detector)).detect(image=image)
boxes, scores = found
assert isinstance(found, Detections) and len(found) == len(boxes)
assert found.boxes is boxes and found.scores is scores
assert Detections(boxes=boxes, scores=-scores).scores[0] < 0
assert drawn.iou(boxes[0], box) > 0.6 and scores[0] >= detector.threshold
assert detector.device == "cpu" and detector.model == load("model.xml")
for merge in ("group", "none"):
    assert len(Detector(detector.model, "auto", None, merge=merge).detect(image).boxes)

classifier = CascadeClassifier(filename=None, device="cpu", threads=1)
assert classifier.empty() and classifier.load(filename="model.xml")
assert classifier.getOriginalWindowSize() == (detector.model.width, detector.model.height)
scan = {"scaleFactor": 1.1, "minNeighbors": 3, "flags": 0, "minSize": (9, 9), "maxSize": (99, 99)}
expected = sorted(cv2.CascadeClassifier("model.xml").detectMultiScale(image, **scan).tolist())
assert sorted(classifier.detectMultiScale(image=image, **scan).tolist()) == expected
assert len(classifier.detectMultiScale2(image=image, **scan)) == 2
assert len(classifier.detectMultiScale3(image=image, outputRejectLevels=True, **scan)) == 3

dets = np.array([[0, 0, 9, 9, 0.5], [1, 1, 9, 9, 0.9], [20, 20, 30, 30, 0.1]], np.float32)
assert nms(dets=dets, iou_thr=0.5, device_id=None, offset=1)[1].tolist() == [1, 2]
means, sizes = group_rectangles(rects=[[0, 0, 9, 9]] * 3, group_threshold=1, eps=0.2)
assert (means.tolist(), sizes.tolist()) == ([[0, 0, 9, 9]], [3])


def command(line):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    return result.stdout


drawn.write_task(Path(), objects=40, backgrounds=4)
Path("info.txt").write_text("scene.png 1 {} {} {} {}\n".format(*box))
coco = {
    "images": [{"id": 1, "file_name": "scene.png"}],
    "categories": [{"id": 1, "name": "ring"}],
    "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": box}],
}
Path("coco.json").write_text(json.dumps(coco))
assert "Wrote haar.xml" in command(
    "train --pos pos --pos coco.json --class ring --neg neg --output haar.xml --config config.toml "
    "--size 10x10 --feature haar --haar-mode core --boost real --max-depth 1 --stages 2 "
    "--num-pos 30 --num-neg 200 --min-hit-rate 0.9 --max-false-alarm 0.4 --mirror --seed 3 "
    "--resume --device cpu --threads 1 --memory 64M --quiet"
)
command("train --pos pos --neg neg -o lbp.xml --config opencv --size 9x9 --stages 1 --no-mirror -q")

scanning = "--scale-factor 1.2 --min-size 30x30 --max-size 90x90 --device cpu --threads 1"
line = command(
    f"detect scene.png --model model.xml --merge nms --threshold 1 --nms-iou 0.3 {scanning} "
    "--draw drawn --crop crops --json --quiet"
)
assert list(json.loads(line)["detections"][0]) == ["x", "y", "w", "h", "score"]
assert Path("drawn/scene.png").exists() and any(Path("crops").iterdir())
table = command("detect scene.png -m model.xml --merge group --min-neighbors 2 --csv -q")
assert table.startswith("image,frame,x,y,w,h,score\nscene.png,,")

line = command(
    f"eval --model model.xml --truth coco.json --class ring --iou 0.4 --merge nms --nms-iou 0.3 "
    f"{scanning} --report report.html --json --quiet"
)
assert json.loads(line).keys() >= {
    *("model", "merge", "iou", "images", "objects", "ignored", "threshold", "found", "false_boxes"),
    *("recall", "precision", "false_per_image", "average_precision", "mean_miss", "recommended"),
    *("miss_at_0.1", "miss_at_0.25", "miss_at_0.5", "miss_at_1.0", "curve"),
}
assert "Mean miss" in command("eval -m model.xml -m lbp.xml --truth info.txt --merge group -q")

inputs = "--pos coco.json --neg neg --class ring --size 12x12 --threads 1"
assert "Window" in command(f"check {inputs} --draw sheets --memory 64M --quiet")
command(f"samples {inputs} --output one.vec --seed 1 --quiet")
command("samples --pos pos -o pos.vec --size 12x12 -q")
assert "Stages" in command("info model.xml --draw features.png") and "Threads" in command("info")
command("export haar.xml --output old.xml --stages 1 --format old --for openmv --quiet")

Path("bg.txt").write_text("".join(f"{path}\n" for path in sorted(Path("neg").iterdir())))
command("createsamples -info info.txt -vec made.vec -num 1 -w 12 -h 12")
command(
    "traincascade -data data -vec pos.vec -bg bg.txt -numPos 30 -numNeg 100 "
    "-numStages 1 -w 12 -h 12"
)
command("export data -o assembled.xml.gz --line-weight 3 --format current -q")
assert len(load("assembled.xml.gz").stages) == len(load("old.xml").stages) == 1
