"""Counts the actions of a user who knows the true boxes and labels with the model's help.

    python benchmarks/labelling.py DATA [cows cards bottles screws apples cards-ranks] [--seed N]
    python benchmarks/labelling.py DATA --to-header

An action is a box drawn, adjusted, renamed or deleted, or a picture accepted. A proposal with an
IoU of 0.5 is accepted as it is, and the model learns from that box, not from the true one.

After two pictures in a row that needed no change, the user asks for screenfuls of confident ones.
A screenful is one action, plus one for each picture that is taken out of it. The user goes back to
single pictures once half of a screenful had to be taken out, or no confident picture is left.

The model does its work between the actions, so the counts do not depend on the machine's speed.

--to-header times the way from the video of bottles to a C header. It adds two seconds for each
action to the time of all the work, although the page would learn while the user acts.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import cv2
import numpy as np

import cascade
from cascade.data.sources import read_pictures
from cascade.evaluation.matching import match
from cascade.labelling.coco import absolute
from cascade.labelling.corrections import RIGHT_IOU, Corrections, corrections, shown
from cascade.labelling.labels import Labels
from cascade.labelling.learner import Learner
from cascade.labelling.pictures import Pictures
from cascade.labelling.record import Record, Region

BOTTLE_FRAMES = 100
SCREENFUL, MOST_TRIED = 12, 120  # as in page/sheet.js
CLEAN_RUN = 2
FRAMES_TO_HEADER, ACTION_SECONDS = 24, 2


def bottles_in(pixels):
    """Model-labelled boxes: the blue things that are a good part of a bottle's size."""
    smooth = cv2.GaussianBlur(pixels, (5, 5), 0).astype(int)
    blue = (smooth[..., 0] > smooth[..., 2] + 3) & (smooth[..., 0] > 40)
    joined = cv2.morphologyEx(blue.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((31, 5), np.uint8))
    parts = cv2.connectedComponentsWithStats(joined)[2][1:].tolist()
    return [
        Region((x, y, w, h)) for x, y, w, h, area in parts if w >= 30 and h >= 50 and area > 900
    ]


def open_set(data, name, labels):
    """The pictures, what gives the true regions of one, and how many are to be labelled."""
    pictures = Pictures()
    if name == "bottles":
        labels.class_index("bottle")
        pictures.add_video(str(data / "bottles/bottles.mp4"), labels.path.parent)
        return pictures, lambda path: bottles_in(pictures.read(path)), BOTTLE_FRAMES
    file = "cards/train/coco.json" if name == "cards-ranks" else f"{name}/train/info.txt"
    truth = {}
    for picture in read_pictures(data / file, class_name="all"):
        pictures.add_image(picture.name)
        classes = map(labels.class_index, picture.labels)
        truth[absolute(picture.name)] = list(map(Region, picture.boxes, classes))
    return pictures, truth.get, len(truth)


def corrected(proposals, true):
    """The labels that the user leaves: right proposals as they are, and true boxes for the rest."""
    regions = list(true)
    found = match([p.box for p in proposals], [t.box for t in true], [], RIGHT_IOU)
    for proposal, index in zip(proposals, found, strict=True):
        if index >= 0:
            regions[index] = Region(proposal.box, true[index].label)
    return tuple(regions)


class User:
    """Labels `n_pictures`, and counts what that takes."""

    def __init__(self, pictures, labels, truth, n_pictures, seed):
        self.pictures, self.labels, self.truth = pictures, labels, truth
        self.learner, self.n_left = Learner(pictures, labels, seed=seed), n_pictures
        self.each = []  # the corrections of each picture
        self.n_accepted = self.n_screenfuls = 0  # the pictures accepted one by one
        self.taken_out = set()

    @property
    def actions(self):
        on_boxes = sum(each.actions for each in self.each)
        return on_boxes + self.n_accepted + self.n_screenfuls + len(self.taken_out)

    def play(self):
        path, clean_run = self.learner.order.next(), 0
        while self.n_left:
            upcoming = self.learner.order.next([path])  # as the page does, to load it ahead
            clean_run = 0 if self.corrections(path).actions else clean_run + 1
            self.n_accepted += 1
            self.finish([path])
            if clean_run == CLEAN_RUN:
                clean_run = 0
                self.screenfuls(upcoming)
            path = upcoming

    def screenfuls(self, on_page):
        passed = {on_page, *self.taken_out, *self.labels.records}
        waiting = iter([path for path in self.pictures.names if path not in passed])
        learner = self.learner
        while self.n_left and learner.propose:
            tried = islice(waiting, MOST_TRIED)
            confident = (path for path in tried if learner.is_confident(learner.propose(path)))
            if not (screen := list(islice(confident, min(SCREENFUL, self.n_left)))):
                return
            wrong = {path for path in screen if self.corrections(path).actions}
            self.n_screenfuls += 1
            self.taken_out |= wrong
            self.finish([path for path in screen if path not in wrong])
            if 2 * len(wrong) >= len(screen):
                return

    def proposals(self, path):
        learner = self.learner
        return shown(learner.propose(path), learner.threshold) if learner.propose else []

    def corrections(self, path):
        return corrections(self.proposals(path), Record("done", tuple(self.truth(path))))

    def finish(self, paths):
        for path in paths:
            regions = corrected(self.proposals(path), self.truth(path))
            self.each.append(self.corrections(path))
            size = self.pictures.read(path).shape[1::-1]
            self.pictures.keep(path)
            self.labels.update({path: Record("done", regions, size)})
        self.n_left -= len(paths)
        while self.n_left and (self.learner.train() or self.learner.look_ahead()):
            pass


def report(name, user):
    each = user.each
    total, n = Corrections(*np.sum(each, axis=0).tolist()), len(each)
    n_boxes = total.right + total.adjusted + total.drawn
    quarters = [sum(c.actions for c in each[i * n // 4 : (i + 1) * n // 4]) for i in range(4)]
    print(f"{name}: {n} pictures, {n_boxes} boxes; {total}")
    print(f"  actions: {user.actions} of {n_boxes + n} = {user.actions / (n_boxes + n):.3f}")
    print(f"  on boxes: {total.actions}, by quarter {quarters}; single pictures: {user.n_accepted}")
    print(f"  screenfuls: {user.n_screenfuls}; pictures taken out: {len(user.taken_out)}")


def to_header(data, seed, folder):
    def now():
        times = os.times()
        return np.array([times.elapsed, sum(times[:4])])

    began, labels = now(), Labels(folder / "labels.json")
    pictures, truth, _ = open_set(data, "bottles", labels)
    user = User(pictures, labels, truth, FRAMES_TO_HEADER, seed)
    user.play()
    labelled, model = now(), folder / "cascade.xml"
    cascade.train(labels.path, class_name="all", output=model)  # as the page's button does
    export = [sys.executable, "-m", "cascade", "export", model, "-o", folder / "model.h"]
    subprocess.run(export, check=True)
    ended = now()
    report("bottles", user)
    for what, (wall, cpu) in {
        "learning to propose": labelled - began,
        "training and exporting": ended - labelled,
        "in all, with the actions": ended - began + ACTION_SECONDS * user.actions,
    }.items():
        print(f"  {what}: {wall:.0f} s by the clock, {cpu:.0f} s of CPU time")

    detector, each = cascade.Detector(model), []
    for path in pictures.names.keys() - labels.records.keys():
        found = [Region(tuple(box)) for box in detector.detect(pictures.read(path)).boxes]
        each.append(corrections(found, Record("done", tuple(truth(path)))))
    print(f"  the model on {len(each)} other frames: {Corrections(*np.sum(each, axis=0).tolist())}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=["cows", "cards", "bottles", "screws", "apples"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--to-header", action="store_true")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    cascade.set_num_threads(arguments.threads)
    if arguments.to_header:
        with tempfile.TemporaryDirectory() as folder:
            to_header(arguments.data, arguments.seed, Path(folder))
        return
    for name in arguments.sets:
        began = time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            labels = Labels(Path(folder, "labels.json"))
            pictures, truth, n_pictures = open_set(arguments.data, name, labels)
            user = User(pictures, labels, truth, n_pictures, arguments.seed)
            user.play()
        report(name, user)
        print(f"  {user.learner.rounds} rounds; {time.process_time() - began:.0f} s of CPU time")


if __name__ == "__main__":
    main()
