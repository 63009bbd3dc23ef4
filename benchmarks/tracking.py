"""Measures the tracker and the counts, beside supervision's ByteTrack on the same detections.

    pip install --target build/supervision 'supervision<0.31'  # later ones lack ByteTrack
    python benchmarks/tracking.py DATA --supervision build/supervision

It trains a model for walkers and one for bottles with no options, unless they are given.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import simulated_tracks as simulated
from scipy.optimize import linear_sum_assignment

import cascade
from cascade.boxes import overlaps
from cascade.media.video import Video
from cascade.tracking.tracker import weak_threshold

WALKERS_LINES = (200, 300, 384, 500, 600)  # the x of each
# Model-labelled boxes in every hundredth frame of bottles.mp4.
A, B, C = (57, 106, 66, 208), (286, 107, 60, 207), (508, 105, 66, 211)
D, E, F, G = (68, 110, 62, 203), (292, 110, 58, 204), (50, 108, 63, 208), (514, 106, 62, 210)
BOTTLES = [
    *([A, B, C], [A, B, C], [(57, 97, 62, 208), B, C], [B, C], [D, B, C], [D, B, C], [C]),
    *([(278, 106, 58, 204), C], [E, C], [F, E, C], [F, E], [F, E, G]),
]


def idf1(tracks, truth):
    """Ristani et al., 2016, at an IoU of 0.5. Each frame is its boxes by id."""
    own, true = ({n: i for i, n in enumerate(set().union(*each))} for each in (tracks, truth))
    together = np.zeros((len(own), len(true)))
    for found, objects in zip(tracks, truth, strict=True):
        pairs = np.ix_([own[n] for n in found], [true[n] for n in objects])
        together[pairs] += overlaps(list(found.values()), list(objects.values())) >= 0.5
    right = together[linear_sum_assignment(together, maximize=True)].sum()
    return 2 * right / sum(map(len, [*tracks, *truth]))


def crossings(frames, places):
    """To the right and to the left, for each x: a centre must clear it by a quarter of its box."""
    sides, counts = {}, Counter()
    for frame in frames:
        for number, (left, _, width, _) in frame.items():
            for x in places:
                if abs(offset := left + width / 2 - x) >= width / 4:
                    counts[x, offset > 0] += int(sides.get((number, x), offset > 0) != (offset > 0))
                    sides[number, x] = offset > 0
    return np.array([counts[x, to_right] for x in places for to_right in (True, False)])


def follow(frames, frame_rate, threshold, size, places=()):
    """From rows of x, y, w, h and score: the boxes by id, the objects and the crossings."""
    lines = [(x, size[1], x, 0) for x in places]
    tracker, tracks = cascade.Tracker(frame_rate, threshold=threshold, lines=lines), []
    for rows in frames:
        found = tracker.update(cascade.Detections(rows[:, :4], rows[:, 4]), size)
        tracks.append(dict(zip(found.ids, found.boxes.tolist(), strict=True)))
    n_objects, *crossed = (counter.total() for counter in tracker.counts.counters())
    return tracks, n_objects, np.array(crossed)


def detections(model, video, threads):
    """The arguments of `follow`."""
    threshold = cascade.Detector(model).threshold
    detector = cascade.Detector(model, threads=threads, threshold=weak_threshold(threshold))
    frames = [np.c_[*found] for found in detector.detect_many(cascade.frames(video))]
    with Video(str(video)) as file:
        first = next(file.frames())
    return frames, first.fps, threshold, first.pixels.shape[1::-1]


def peer_tracks(folder, frames, frame_rate, threshold):
    command = [sys.executable, Path(__file__).with_name("tracking_peer.py")]
    given = json.dumps([frame_rate, threshold, [rows.tolist() for rows in frames]])
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return json.loads(subprocess.check_output(command, input=given, text=True, env=environment))


def walkers(arguments):
    home = arguments.data / "walkers"
    model = arguments.walkers or cascade.train(home / "train", threads=arguments.threads)
    frames, frame_rate, threshold, size = detections(
        model, home / "test/clip.mp4", arguments.threads
    )
    truth = [{} for _ in frames]
    for frame, number, *box, counts in np.loadtxt(home / "test/gt.txt", delimiter=",")[:, :7]:
        if counts:
            truth[int(frame) - 1][number] = box
    true = crossings(truth, WALKERS_LINES)
    print(f"walkers: {len(set().union(*truth))} people, {true.sum()} crossings {true}")
    results = {"cascade": follow(frames, frame_rate, threshold, size, WALKERS_LINES)}
    if arguments.supervision:
        for name, tracks in peer_tracks(
            arguments.supervision, frames, frame_rate, threshold
        ).items():
            results[name] = tracks, len(set().union(*tracks)), crossings(tracks, WALKERS_LINES)
    for name, (tracks, n_objects, crossed) in results.items():
        print(
            f"  {name}: IDF1 {idf1(tracks, truth):.3f}, {n_objects} objects, "
            f"crossings off by {abs(crossed - true).sum()} {crossed}"
        )


def bottles(arguments):
    video = arguments.data / "bottles/bottles.mp4"
    with tempfile.TemporaryDirectory() as work:
        model = arguments.bottles or Path(work, "bottles.xml")
        if not arguments.bottles:
            pictures = [each for n, each in enumerate(cascade.frames(video)) if n % 100 == 0]
            scenes = list(zip(pictures, BOTTLES, strict=True))
            cascade.train(scenes, threads=arguments.threads).save(model)
        tracks, n_objects, _ = follow(*detections(model, video, arguments.threads))
    standing = tracks[:150]  # before a hand comes
    jump = max(
        np.abs(np.subtract(box, before[number])).max()
        for before, after in pairwise(standing)
        for number, box in after.items()
        if number in before
    )
    print(f"bottles: {n_objects} objects of 7; a standing box changes by up to {jump} pixels")


def simulation(_):
    """Other seeds than those on which the constants were chosen, which are below 1000."""
    places = (200, 400, 600)
    for name, kind in simulated.KINDS.items():
        for frame_rate in kind.frame_rates:
            truth, frames = simulated.footage(kind, frame_rate, 1000 + frame_rate)
            size, true = tuple(simulated.SIZE), crossings(truth, places)
            tracks, n_objects, crossed = follow(
                frames, frame_rate, simulated.THRESHOLD, size, places
            )
            print(
                f"{name} at {frame_rate} frames a second: IDF1 {idf1(tracks, truth):.3f}, "
                f"{n_objects} objects of {len(set().union(*truth))}, "
                f"crossings off by {abs(crossed - true).sum()} of {true.sum()}"
            )


def speed(_):
    random = np.random.default_rng(0)
    starts, speeds = random.uniform(0, 1000, (100, 2)), random.normal(0, 2, (100, 2))
    boxes = [np.c_[starts + n * speeds, np.full((100, 2), 50)] for n in range(200)]
    frames = [cascade.Detections(b + random.normal(0, 2, b.shape), np.ones(100)) for b in boxes]
    tracker, start = cascade.Tracker(lines=[(500, 0, 500, 1000)]), time.thread_time()
    for found in frames:
        tracker.update(found)
    print(f"100 objects: {1000 * (time.thread_time() - start) / len(frames):.2f} CPU ms a frame")


PARTS = {part.__name__: part for part in (walkers, bottles, simulation, speed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--supervision", type=Path, help="the folder that it is installed in")
    parser.add_argument("--walkers", type=Path, help="a model, in the place of training one")
    parser.add_argument("--bottles", type=Path, help="likewise")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    for part in arguments.only:
        PARTS[part](arguments)


if __name__ == "__main__":
    main()
