"""Every reader gives back what was written, and answers anything else with a message."""

import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from fuzz import MUTATIONS, fuzz
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from labelled_data import (
    SCENE_SIZE,
    WRITERS,
    Prepared,
    boxes_of,
    coco_content,
    save,
    write_coco,
    write_info,
    write_yolo,
)

from cascade.data.formats.vec import read_vec, write_vec
from cascade.errors import CascadeError
from cascade.media.images import find_images


@st.composite
def boxes(draw):
    x, y = (draw(st.integers(0, side - 2)) for side in SCENE_SIZE)
    return x, y, draw(st.integers(2, SCENE_SIZE[0] - x)), draw(st.integers(2, SCENE_SIZE[1] - y))


names = st.from_regex(r"[a-zé猫0-9][a-zé0-9 ._()'#-]{0,8}[a-z0-9]", fullmatch=True)
scenes = st.dictionaries(names, st.lists(boxes(), max_size=3).map(sorted), min_size=1, max_size=4)
PIECES = [
    "",
    " ",
    "\n",
    "-",
    "9",
    "0",
    ".",
    "e9",
    "nan",
    '"',
    "\\",
    "\0",
    "[",
    "]",
    "{",
    "<",
    "&a ",
]
PIECES += ["*a", ":", ",", "#", "é", "null", "9" * 5000, "../", "=", "!!x ", "\\ud800", "\\0"]
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(PIECES)), min_size=1, max_size=3
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def assert_usable_or_refused(source, folder):
    try:
        result = Prepared(source, threads=1)
    except CascadeError as error:
        assert str(folder) in str(error) or "too small" in str(error)
    else:
        assert result.samples.shape == (len(result.data.crops), *result.data.window[::-1])
        assert len(result.samples) > 0


@pytest.mark.parametrize("kind", WRITERS)
@given(scenes=scenes)
def test_boxes_come_back_as_written(kind, scenes):
    with scratch() as folder:
        assert boxes_of(WRITERS[kind](folder, scenes)) == scenes


def write_darknet(root):
    write_yolo(root)
    save(root / "obj.names", "cat\ndog\n")
    save(root / "train.txt", "train/images/a.png\ntrain/images/b.png\n")
    return save(root / "obj.data", "classes = 2\ntrain = train.txt\nnames = obj.names\n")


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (write_info, "boxes.txt"),
        (write_yolo, "data.yaml"),
        (write_yolo, "train/labels/a.txt"),
        (write_darknet, "obj.data"),
        (write_darknet, "train.txt"),
        (WRITERS["voc"], "Annotations/a.xml"),
        (write_coco, "annotations/instances_train2017.json"),
    ],
)
@settings(max_examples=80)
@given(edits=edits)
def test_damaged_text_is_used_or_refused(write, name, edits):
    with scratch() as folder:
        source = write(folder)
        text = (folder / name).read_text()
        for place, n_removed, piece in edits:
            start = int(place * len(text))
            text = text[:start] + piece + text[start + n_removed :]
        save(folder / name, text)
        assert_usable_or_refused(source, folder)


@settings(max_examples=100)
@given(st.sampled_from(list(coco_content())), st.integers(0, 3), json_values)
def test_any_value_in_a_coco_record_is_used_or_refused(table, field, value):
    content = coco_content()
    record = content[table][0]
    record[list(record)[field % len(record)]] = value
    with scratch() as folder:
        assert_usable_or_refused(save(write_coco(folder), json.dumps(content)), folder)


@given(arrays(np.uint8, array_shapes(min_dims=3, max_dims=3, max_side=9)), st.floats(0, 1))
def test_a_vec_file_gives_its_whole_samples_wherever_it_is_cut(samples, share):
    size = samples.shape[:0:-1]
    with scratch() as folder:
        path = folder / "a.vec"
        write_vec(path, samples)
        assert np.array_equal(read_vec(path, size), samples)
        length = int(share * path.stat().st_size)
        save(path, path.read_bytes()[:length])
        n_whole = (length - 12) // (1 + 2 * samples[0].size)
        if n_whole > 0:
            assert np.array_equal(read_vec(path, size, print), samples[:n_whole])
        else:
            with pytest.raises(CascadeError, match=r"not a \.vec file"):
                read_vec(path, size)


@given(st.sets(st.lists(st.sampled_from(["a", "a b", "c-", "猫"]), max_size=3).map(tuple)))
def test_a_folder_gives_its_images_in_the_order_of_their_paths(places):
    with scratch() as folder:
        files = [save(folder.joinpath(*place, "x.JPG"), b"") for place in places]
        assert find_images(folder) == sorted(files, key=Path.as_posix)


def test_the_mutation_script_reaches_both_outcomes_for_every_kind_of_file(tmp_path):
    kinds, outcomes = MUTATIONS, ("accepted", "refused")
    assert set(fuzz(tmp_path, range(600))) == {(k, o) for k in kinds for o in outcomes}
