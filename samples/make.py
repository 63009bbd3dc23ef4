"""Writes this folder's pictures from those that scikit-image ships."""

import json
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage import data

HERE = Path(__file__).parent
BACKGROUNDS = (
    "brick",
    "chelsea",
    "coffee",
    "grass",
    "gravel",
    "immunohistochemistry",
    "rocket",
    "text",
)
SCENES = ("clock", "coins", "hubble_deep_field")
FACES_PER_SCENE = 4
METALS = {"gold": (0.35, 0.95, 1.2), "silver": (1.15, 1.1, 1.05)}  # gains of blue, green and red
COLOURED = ("chelsea", "coffee", "immunohistochemistry", "rocket")
TABLES = (*COLOURED, "brick", "grass", "gravel")
N_COIN_SCENES, COIN_SCENE_SIZE, UNSEEN_COINS = 35, (320, 240), 6


def photograph(name: str) -> NDArray[np.uint8]:
    pixels = getattr(data, name)()
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def write(name: str, pixels: NDArray[np.uint8], quality: int = 95) -> None:
    (HERE / name).parent.mkdir(exist_ok=True)
    flags = [cv2.IMWRITE_JPEG_QUALITY, quality] if name.endswith(".jpg") else []
    cv2.imwrite(str(HERE / name), pixels, flags)


def cut_coins() -> list[NDArray[np.uint8]]:
    picture = data.coins()
    circles = cv2.HoughCircles(picture, cv2.HOUGH_GRADIENT, 1, 40, None, 200, 20, 15, 35)
    return [picture[y - r : y + r, x - r : x + r] for x, y, r in np.rint(circles[0]).astype(int)]


def paste_disc(scene: NDArray[np.float64], square: NDArray[np.float64], x: int, y: int) -> None:
    side = len(square)
    opacity = (side / 2 - np.hypot(*(np.indices((side, side)) + 0.5 - side / 2))).clip(0, 1)
    under = scene[y : y + side, x : x + side]
    under += opacity[..., None] * (square - under)


def coin_scene(
    table: NDArray[np.uint8], coins: list[NDArray[np.uint8]], random: np.random.Generator
) -> tuple[NDArray[np.uint8], list[tuple[list[int], int]]]:
    """A part of the table with tinted coins on it, and each one's box and metal."""
    (width, height), zoom = COIN_SCENE_SIZE, random.uniform(0.8, 1.4)
    table = cv2.resize(np.atleast_3d(table)[..., ::-1] * np.ones(3), None, fx=zoom, fy=zoom)
    left, top = random.integers(np.subtract(table.shape[1::-1], COIN_SCENE_SIZE) + 1)
    scene, labels = table[top : top + height, left : left + width], []
    places = random.permutation(list(np.ndindex(3, 4)))[: random.integers(4, 9)]
    for number, (row, column) in enumerate(places):
        side, metal = int(random.integers(36, 72)), int(random.integers(len(METALS)))
        x, y = (80 * int(place) + int(random.integers(80 - side)) for place in (column, row))
        if number == 0:  # so that not every round thing is a coin
            other = getattr(data, random.choice(COLOURED))()[..., random.permutation(3)]
            paste_disc(scene, cv2.resize(other, (side, side), interpolation=cv2.INTER_AREA), x, y)
            continue
        coin = cv2.resize(np.rot90(coins[random.integers(len(coins))], number), (side, side))
        coin = cv2.normalize(coin, None, 50, 235, cv2.NORM_MINMAX) * random.uniform(0.8, 1.1)
        paste_disc(scene, coin[..., None] * [*METALS.values()][metal], x, y)
        labels.append(([x, y, side, side], metal))
    return scene.clip(0, 255).astype(np.uint8), labels


def write_coins() -> None:
    """Labelled scenes in COCO's format, and one with other coins on another background."""
    coins, random, images, boxes = cut_coins(), np.random.default_rng(0), [], []
    for number in range(N_COIN_SCENES):
        table = getattr(data, TABLES[number % len(TABLES)])()
        scene, labels = coin_scene(table, coins[UNSEEN_COINS:], random)
        write(f"coins/{number:02}.jpg", scene, 80)
        images.append({"id": number, "file_name": f"{number:02}.jpg"})
        boxes += [{"image_id": number, "bbox": box, "category_id": metal} for box, metal in labels]
    categories = [{"id": number, "name": name} for number, name in enumerate(METALS)]
    annotations = [{"id": number, **box} for number, box in enumerate(boxes)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (HERE / "coins/labels.json").write_text(json.dumps(coco) + "\n")
    write("coins.jpg", coin_scene(data.astronaut(), coins[:UNSEEN_COINS], random)[0])


def main() -> None:
    write_coins()
    faces = list(np.rint(data.lfw_subset()[:100] * 255).astype(np.uint8))
    random = np.random.default_rng(0)
    lines = []
    for name in SCENES:
        scene = photograph(name)[:300, :384].copy()
        line = f"{name}.jpg {FACES_PER_SCENE}"
        for place in range(FACES_PER_SCENE):
            side = int(random.integers(32, 72))
            x, y = 96 * place + int(random.integers(96 - side)), int(random.integers(300 - side))
            scene[y : y + side, x : x + side] = cv2.resize(faces.pop(), (side, side))
            line += f" {x} {y} {side} {side}"
        write(f"scenes/{name}.jpg", scene)
        lines.append(line)
    (HERE / "scenes/info.txt").write_text("\n".join(lines) + "\n")
    for number, face in enumerate(faces):
        write(f"pos/{number:02}.png", face)
    for name in BACKGROUNDS:
        write(f"neg/{name}.jpg", photograph(name))
    write("test.jpg", cv2.cvtColor(data.astronaut(), cv2.COLOR_RGB2BGR))


if __name__ == "__main__":
    main()
