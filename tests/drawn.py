"""A tiny task to train on: rings among random blobs."""

import cv2
import numpy as np

# Options that train it in a fraction of a second.
QUICK = {
    "copies": 600,
    "num_neg": 400,
    "stages": 3,
    "tree_budget": 6,
    "features_per_stage": 300,
    "features_per_tree": 100,
    "refine": False,
    "proposer_steps": 200,
    "refiner_steps": 120,
}


def background(random, width=160, height=120):
    coarse = random.integers(0, 256, (height // 6, width // 6), np.uint8)
    smooth = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)
    return cv2.add(smooth, random.integers(0, 20, smooth.shape, np.uint8))


def ring(random, side=32):
    pixels = background(random, side, side)
    centre = tuple((side // 2 + random.integers(-1, 2, 2)).tolist())
    drawn = pixels.copy()
    cv2.circle(drawn, centre, side * 3 // 8, int(random.integers(170, 256)), -1)
    cv2.circle(drawn, centre, side // 5, int(random.integers(0, 80)), -1)
    return cv2.addWeighted(drawn, 0.5, pixels, 0.5, 0)


def task(seed=0, objects=120, backgrounds=12):
    random = np.random.default_rng(seed)
    return [ring(random) for _ in range(objects)], [background(random) for _ in range(backgrounds)]


def write_task(folder, **sizes):
    for name, images in zip(("pos", "neg"), task(**sizes), strict=True):
        (folder / name).mkdir()
        for number, image in enumerate(images):
            cv2.imwrite(str(folder / name / f"{number:03}.png"), image)
    (folder / "quick.toml").write_text(
        "".join(f"{key} = {value}\n".lower() for key, value in QUICK.items())
    )
    return ["--pos", "pos", "--neg", "neg", "--config", "quick.toml"]


def scene(seed=1, side=56):
    random = np.random.default_rng(seed)
    pixels = background(random, 240, 180)
    pixels[70 : 70 + side, 90 : 90 + side] = cv2.resize(ring(random), (side, side))
    return pixels, (90, 70, side, side)


def write_scenes(folder):
    lines = []
    for seed in range(40):
        image, box = scene(seed)
        cv2.imwrite(str(folder / f"{seed}.png"), image)
        lines.append(f"{seed}.png 1 {' '.join(map(str, box))}\n")
    (folder / "info.txt").write_text("".join(lines))
    return folder / "info.txt"


def coloured_scenes(seeds):
    """A red ring, which is labelled, beside a green and a blue one that look the same in grey."""
    tints = [(-12, -12, 28), (-14, 12, -18), (44, -4, -9)]
    labelled = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        image = cv2.cvtColor(background(random, 240, 120), cv2.COLOR_GRAY2BGR)
        lefts = random.permutation([20, 100, 180]).tolist()
        for left, tint in zip(lefts, tints, strict=True):
            pixels = cv2.resize(ring(random), (40, 40))[..., None] + np.array(tint)
            image[40:80, left : left + 40] = pixels.clip(0, 255)
        labelled.append((image, [(lefts[0], 40, 40, 40)]))
    return labelled


def iou(a, b):
    shared = np.prod(
        [max(0, min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i])) for i in (0, 1)]
    )
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)
