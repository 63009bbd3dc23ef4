"""Trains on one picture of a logo, and looks for it, turned and rescaled, in unseen backgrounds.

python benchmarks/logo.py DATA [--work FOLDER]
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

import cascade
from cascade.evaluation.evaluate import compare
from cascade.evaluation.result import Method

SCENES = 200
MOST_DEGREES = 15
SIDES = (32, 140)


def draw_logo() -> NDArray[np.uint8]:
    """A lettered disc on a transparent ground, as BGRA."""
    logo = np.zeros((200, 200, 4), np.uint8)
    cv2.circle(logo, (100, 100), 98, (150, 60, 10, 255), -1, cv2.LINE_AA)
    cv2.circle(logo, (100, 100), 82, (255, 255, 255, 255), 8, cv2.LINE_AA)
    cv2.putText(logo, "Ka", (38, 130), cv2.FONT_HERSHEY_DUPLEX, 3, (0, 220, 255, 255), 11)
    return logo


def paste(logo: NDArray[np.uint8], scene: NDArray[np.uint8], random: np.random.Generator) -> str:
    """Changes the scene, and gives the logo's box."""
    side = min(round(np.exp(random.uniform(*np.log(SIDES)))), min(scene.shape) - 1)
    small = cv2.resize(logo, (side, side), interpolation=cv2.INTER_AREA)
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), random.uniform(-1, 1) * MOST_DEGREES, 1)
    small = cv2.warpAffine(small, turn, (side, side))
    y, x = (random.integers(limit - side) for limit in scene.shape)
    grey = cv2.cvtColor(small, cv2.COLOR_BGRA2GRAY) * random.uniform(0.6, 1)
    under = scene[y : y + side, x : x + side]
    under[:] = (grey + under * (1 - small[..., 3] / 255)).clip(0, 255)
    return f"{x} {y} {side} {side}"


def measure(data: Path, work: Path) -> None:
    logo, random = draw_logo(), np.random.default_rng(0)
    cv2.imwrite(str(work / "logo.png"), logo)
    model = cascade.train(work / "logo.png", data / "faces/train/neg")
    lines = []
    for number, path in enumerate(sorted((data / "backgrounds/train/neg").iterdir())[::4][:SCENES]):
        scene = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        lines.append(f"{number}.jpg 1 {paste(logo, scene, random)}\n")
        cv2.imwrite(str(work / f"{number}.jpg"), scene)
    (work / "info.txt").write_text("".join(lines))
    (result,) = compare({"logo": model}, work / "info.txt", Method(iou=0.5, both_merges=True))
    for merge, curve in result.curves.items():
        point = curve.at(result.defaults[merge])
        found = f"{point.recall:.1%} of {len(lines)} found"
        print(f"{merge}, by default: {found}, {point.false_per_image:.3f} false boxes per image")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, help="keep the logo and scenes in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(arguments.data, arguments.work or Path(scratch))


if __name__ == "__main__":
    main()
