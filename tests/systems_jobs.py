"""Small jobs whose results must be the same on every system.

    python tests/systems_jobs.py FOLDER

writes their inputs there, and the models that this system trains on them.
"""

import json
import sys
from pathlib import Path

import cv2
import drawn
import numpy as np

import cascade
from cascade.progress import ignore

BRIEF = drawn.QUICK | {"proposer_steps": 40, "refiner_steps": 16, "refine": None}
JOBS = {
    "lbp": {"pos": "pos", "neg": "neg"},
    "haar": {"pos": "pos", "neg": "neg", "feature": "haar", "haar_mode": "all", "max_depth": 2},
    # The stumps propose, and the refiner learns from crops that are pasted on the backgrounds.
    "refined crops": {"pos": "pos", "neg": "neg", "refine": True, "size": (16, 16)},
    # A mixed channel, a proposer, and a refiner with classes.
    "scenes": {"pos": "scenes.json", "channel": "auto"},
}


def write_inputs(folder):
    """Objects of many sizes, so that shrinking them rounds in many ways, in JPEG and in PNG."""
    random = np.random.default_rng(0)
    for name in "pos", "neg", "scenes":
        (folder / name).mkdir(parents=True)
    for number in range(100):
        cv2.imwrite(str(folder / f"pos/{number}.jpg"), drawn.ring(random, 25 + number))
    for number in range(12):
        cv2.imwrite(str(folder / f"neg/{number}.png"), drawn.background(random))
    labels = {"images": [], "annotations": [], "categories": []}
    labels["categories"] = [{"id": 0, "name": "red"}, {"id": 1, "name": "зелёный"}]
    for number, (image, boxes) in enumerate(drawn.coloured_scenes(range(30))):
        cv2.imwrite(str(folder / f"scenes/{number}.jpg"), image)
        labels["images"].append({"id": number, "file_name": f"scenes/{number}.jpg"})
        green = max(
            (20, 100, 180), key=lambda x: image[40:80, x : x + 40].mean((0, 1)) @ (-1, 2, -1)
        )
        for category, box in enumerate([boxes[0], (green, 40, 40, 40)]):
            labels["annotations"].append({"image_id": number, "category_id": category, "bbox": box})
    (folder / "scenes.json").write_text(json.dumps(labels))


def train(name, inputs, output, **more):
    job = BRIEF | JOBS[name] | more
    paths = {key: inputs / job.pop(key) for key in ("pos", "neg") if key in job}
    return cascade.train(**paths, **{"progress": ignore} | job, output=output)


def found_by(model, inputs):
    """Every candidate in a few scenes, with its exact score and its class."""
    detector = cascade.Detector(model, threshold=0)
    all_found = (detector.detect(inputs / f"scenes/{number}.jpg") for number in range(3))
    return [[f.boxes.tolist(), f.scores.tolist(), list(f.labels or ())] for f in all_found]


def exports(name):
    """A header and a module cannot run tilted features."""
    return () if "haar_mode" in JOBS[name] else (f"{name}.h", f"{name}.mjs")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    write_inputs(folder)
    for name in JOBS:
        model = train(name, folder, folder / f"{name}.xml")
        (folder / f"{name}.found.json").write_text(json.dumps(found_by(model, folder)))
        for file in exports(name):
            cascade.export(model, folder / file)
