"""Simulated footage for choosing the tracker's constants: true tracks, and a detector's boxes.

The detector has noise that lasts for some frames, misses objects that are covered, and gives
second boxes, passing false boxes and false boxes that flicker in one place.
"""

from typing import NamedTuple

import numpy as np

from cascade.boxes import areas, intersections

SIZE = np.array([800, 600])
THRESHOLD = 0.5


class Kind(NamedTuple):
    sides: tuple[int, int]
    speed: float  # pixels a second
    turning: float  # radians in a second's random walk
    arrivals: float  # a second
    pauses: float  # a second
    perspective: float  # how much larger an object is at the bottom than in the middle
    one_way: bool
    frame_rates: tuple[int, ...]


KINDS = {
    "people": Kind((28, 76), 50, 0.35, 0.45, 0.06, 0.4, False, (5, 10, 25)),
    "loiterers": Kind((28, 76), 35, 0.9, 0.3, 0.25, 0.4, False, (6, 15)),
    "crowd": Kind((40, 100), 60, 0.2, 0.9, 0.03, 0.3, False, (8, 15)),
    "belt": Kind((50, 50), 300, 0, 2, 0, 0, True, (10, 30)),
    "traffic": Kind((90, 50), 250, 0.05, 0.8, 0.05, 0.5, True, (6, 30)),
    "animals": Kind((60, 45), 110, 1.2, 0.5, 0.3, 0.1, False, (10, 30)),
    "handled": Kind((60, 160), 350, 0.5, 0.35, 1.2, 0, False, (15, 30)),
}


def wandering(random, n_frames, frame_rate, seconds, columns=1):
    """Noise of deviation 1 that is alike for so many seconds."""
    kept = np.exp(-1 / (frame_rate * seconds))
    noise = random.normal(size=(n_frames, columns))
    for frame in range(1, n_frames):
        noise[frame] = kept * noise[frame - 1] + np.sqrt(1 - kept**2) * noise[frame]
    return noise


def path(random, kind, frame_rate):
    """The boxes of one object, from one edge of the frame until it leaves."""
    heading = 0 if kind.one_way else random.choice([0, np.pi]) + random.normal(0, 0.35)
    place = np.array([0 if np.cos(heading) > 0 else SIZE[0], random.uniform(0.2, 0.8) * SIZE[1]])
    sides = np.multiply(kind.sides, random.uniform(0.85, 1.15))
    pace = kind.speed * (random.uniform(0.7, 1.3) if kind.turning else 1)
    boxes, pause, speed = [], 0.0, pace
    while (place >= 0).all() and (place <= SIZE).all():
        scale = 1 + kind.perspective * (2 * place[1] / SIZE[1] - 1)
        boxes.append([*(place - sides * scale / 2), *(sides * scale)])
        if pause <= 0 and random.random() < kind.pauses / frame_rate:
            pause = random.uniform(1, 4)
            heading += 0 if kind.one_way else random.normal(0, 1)
        pause -= 1 / frame_rate
        speed += ((pause <= 0) * pace - speed) * min(1, 4 / frame_rate)
        heading += random.normal(0, kind.turning / np.sqrt(frame_rate))
        place = place + speed * scale / frame_rate * np.array([np.cos(heading), np.sin(heading)])
    return np.array(boxes)


def footage(kind, frame_rate, seed, seconds=40):
    """For each frame, the true boxes by id, and rows of x, y, w, h and score."""
    random, n_frames = np.random.default_rng(seed), seconds * frame_rate
    noise, skill = random.uniform(0.04, 0.11), random.uniform(0.65, 0.9)
    truth, looks = [{} for _ in range(n_frames)], [{} for _ in range(n_frames)]
    starts = random.integers(-n_frames // 4, n_frames, round(1.25 * seconds * kind.arrivals))
    for number, start in enumerate(starts, 1):
        boxes = path(random, kind, frame_rate)
        look = 0.7 * wandering(random, len(boxes), frame_rate, 0.4, 5)
        look += 0.55 * random.standard_t(5, look.shape)
        for frame in range(max(0, start), min(n_frames, start + len(boxes))):
            truth[frame][number], looks[frame][number] = boxes[frame - start], look[frame - start]
    post = [random.uniform(0.3, 0.7) * SIZE[0], 0, kind.sides[0], 0.55 * SIZE[1]]
    decoys = np.c_[random.random((4, 2)) * SIZE * 0.9, [kind.sides] * 4]
    decoy_scores = 0.1 + 0.12 * wandering(random, n_frames, frame_rate, 0.2, 4)
    found = []
    for frame, objects in enumerate(truth):
        rows = [[*box, score] for box, score in zip(decoys, decoy_scores[frame], strict=True)]
        for _ in range(random.poisson(1)):
            sides = np.multiply(kind.sides, random.uniform(0.6, 1.5))
            rows.append([*(random.random(2) * (SIZE - sides)), *sides, random.exponential(0.22)])
        boxes = np.array([*objects.values(), post])
        covers = intersections(boxes, boxes) / areas(boxes)[:, None]
        depth = np.r_[boxes[:-1, 1] + boxes[:-1, 3], np.inf]
        hidden = (covers * (depth > depth[:, None])).max(axis=1)
        for box, look, share in zip(boxes, looks[frame].values(), hidden, strict=False):
            seen = intersections(box, [0, 0, *SIZE]).item() / (box[2] * box[3]) - share
            sides = box[2:] * np.exp(look[2:4] * noise * 1.2)
            centre = box[:2] + box[2:] * (0.5 + look[:2] * noise * (2 - seen) * [1, 0.7])
            score = skill + 0.2 * look[4] - 1.1 * (1 - seen)
            if seen > 0.4 and random.random() > 0.03:
                rows.append([*(centre - sides / 2), *sides, score])
            if random.random() < 0.04:
                corner = centre - sides * random.uniform(0.1, 0.7, 2)
                rows.append([*corner, *(sides * 0.7), score * random.uniform(0.3, 0.9)])
        found.append(np.array([row for row in rows if row[4] >= THRESHOLD / 3]).reshape(-1, 5))
    return truth, found
