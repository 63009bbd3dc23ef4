"""What a model records about how it is run: sizes, minNeighbors and a mix of colours."""

import dataclasses
from pathlib import Path

import cv2
import numpy as np
import pytest

import cascade
from cascade.detection.channel import mixed
from cascade.model.describe import cv2_call
from cascade.model.load import BUNDLED
from cascade.model.value import Channel

PHOTO = Path(__file__).parents[2] / "samples/test.jpg"


def face_model(**fields):
    return dataclasses.replace(cascade.load(BUNDLED), **fields)


def best_side(model, image=PHOTO, **options):
    found = cascade.Detector(model, threshold=20, **options).detect(image)
    return found.boxes[0, 2] if found else None


def test_the_recorded_sizes_bound_the_scan_unless_others_are_given():
    small = face_model(sizes=((24, 24), (50, 50)), scene_side=max(cv2.imread(str(PHOTO)).shape))
    assert best_side(small) is None
    assert best_side(small, max_size=(0, 0)) > 90
    assert best_side(small, min_size=(80, 80)) > 90  # past the model's largest, which then yields


def test_enlarging_finds_an_object_smaller_than_the_window():
    tiny = cv2.resize(
        cv2.imread(str(PHOTO)), None, fx=0.125, fy=0.125, interpolation=cv2.INTER_AREA
    )
    model = face_model()
    assert best_side(model, tiny) is None
    assert 11 <= best_side(model, tiny, enlarge=3) <= 20


def test_a_mix_of_colours_is_whole_number_arithmetic():
    colour = np.random.default_rng(0).integers(0, 256, (67, 131, 3), np.uint8)
    for channel in Channel(-7, -25, 38, 801), Channel(2, 9, 5, 0), Channel(-900, 1000, 3, -5008):
        expected = (colour.astype(int) @ channel[:3] + channel.offset) // 16
        assert np.array_equal(mixed(colour, channel), expected.clip(0, 255))


def test_the_settings_are_stored_and_the_printed_call_gives_our_boxes(tmp_path):
    model = face_model(
        sizes=((60, 60), (200, 200)),
        min_neighbors=7,
        channel=Channel(0, 4, 12, 3),
        image_hashes=(1, 2**31 - 1),
    )
    path = tmp_path / "it's.xml"
    model.save(path)
    assert cascade.load(path) == model
    names = {"cv2": cv2, "np": np, "image": cv2.imread(str(PHOTO))}
    exec("\n".join(cv2_call(model, str(path))), names)
    ours = cascade.Detector(path, merge="group", min_neighbors=7).detect(PHOTO)
    assert names["boxes"].tolist() == ours.boxes.tolist() != []
    with pytest.warns(cascade.CascadeWarning, match="grey image"):
        cascade.Detector(path).detect(names["image"])


@pytest.mark.parametrize(
    "fields",
    [{"sizes": ((9, 9), (8, 9))}, {"min_neighbors": -1}, {"channel": Channel(9999, 0, 0, 0)}],
)
def test_senseless_settings_are_refused(fields):
    with pytest.raises(cascade.CascadeError, match="not a complete cascade"):
        cascade.Detector(face_model(**fields))
