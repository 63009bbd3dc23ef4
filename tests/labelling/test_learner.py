"""What is learned, proposed, measured and offered next."""

import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
from discs import HEIGHT, WIDTH, disc_scene

from cascade import Detector
from cascade.labelling import rounds
from cascade.labelling.corrections import (
    Corrections,
    actions_by_threshold,
    best_threshold,
    corrections,
    shown,
)
from cascade.labelling.labels import Labels
from cascade.labelling.learner import Learner
from cascade.labelling.likeness import thumbnail
from cascade.labelling.order import Order, doubt, looks_confident
from cascade.labelling.pictures import Pictures
from cascade.labelling.record import Record, Region
from cascade.training.networks.sheets import IGNORED, ObjectSizes

SIZE = (WIDTH, HEIGHT)
COLOURS = [(30, 140, 250), (250, 200, 30)]


def take_steps(monkeypatch, n_steps):
    for name in "PROPOSER_STEPS", "REFINER_STEPS":
        monkeypatch.setattr(rounds, name, n_steps)


@pytest.fixture
def task(tmp_path, monkeypatch):
    """Pictures whose discs are of two classes in turn, empty labels, and the true records."""
    take_steps(monkeypatch, 60)
    pictures, labels, truth = Pictures(), Labels(tmp_path / "labels.json"), {}
    for seed in range(6):
        pixels, boxes = disc_scene(seed, colour=COLOURS[seed % 2])
        path, label = str(tmp_path / f"{seed}.png"), labels.class_index(f"class {seed % 2}")
        cv2.imwrite(path, pixels)
        pictures.add_image(path)
        truth[path] = Record("done", tuple(Region(box, label) for box in boxes), SIZE)
    return pictures, labels, list(truth.items())


def idle(learner):
    while learner.work():
        pass


def test_it_learns_from_finished_pictures_and_notices_wrong_labels(task):
    pictures, labels, truth = task
    learner = Learner(pictures, labels)
    labels.update({path: record._replace(status="open") for path, record in truth})
    idle(learner)
    assert learner.propose is None

    labels.update(dict(truth[:4]))
    idle(learner)
    assert (learner.quality(), learner.disputes()) == ([], {})
    path, record = truth[4]
    assert corrections(shown(learner.propose(path), learner.threshold), record) == Corrections(
        right=3
    )

    wrong = record._replace(regions=record.regions[1:])
    labels.update({path: wrong})
    learner.measure()
    assert learner.quality() == [Corrections(right=2, deleted=1)]
    idle(learner)
    assert learner.quality() == [Corrections(right=2, deleted=1)]  # not again, once it is learned
    assert list(learner.disputes()) == [path]
    assert corrections(learner.disputes()[path].unlabelled, record) == Corrections(right=1, drawn=2)
    labels.update({path: wrong._replace(confirmed=True)})
    assert learner.disputes() == {}


def test_a_given_model_proposes_until_ours_has_done_better(task):
    pictures, labels, truth = task
    photo = str(Path(__file__).parents[2] / "samples/test.jpg")
    pictures.add_image(photo)
    learner = Learner(pictures, labels, Detector())
    boxes = [tuple(box) for box in Detector().detect(pictures.read(photo)).boxes]
    assert boxes
    assert [region.box for region in shown(learner.propose(photo), learner.threshold)] == boxes
    labels.update(dict(truth[:4]))
    idle(learner)
    assert learner.uses_given
    labels.update(dict(truth[4:]))
    learner.measure()
    assert not learner.uses_given


def test_a_picture_that_has_gone_does_not_stop_the_learning(task, monkeypatch):
    take_steps(monkeypatch, 1)
    pictures, labels, truth = task
    labels.update(dict(truth[:2]))
    for path, _ in truth[1:3]:
        Path(path).unlink()
    learner = Learner(pictures, labels)
    idle(learner)
    assert learner.rounds == 1
    assert learner.unreadable == {path for path, _ in truth[1:3]}


def test_the_least_sure_picture_that_is_no_repeat_comes_next(tmp_path):
    labels = Labels(tmp_path / "labels.json")
    order = Order(["sure", "unsure", "repeat", "begun"], labels)
    smalls = [thumbnail(disc_scene(seed)[0]) for seed in range(3)]
    for path, score, small in zip(
        ["sure", "unsure", "repeat"], [0.97, 0.6, 0.5], smalls, strict=True
    ):
        order.rate(path, doubt([Region((0, 0, 9, 9), score=score)], 0.5), small)
    assert order.next() == "repeat"
    order.note_finished("earlier", smalls[2])
    assert order.next() == "unsure"
    labels.update({"begun": Record("open")})
    assert (order.next(), order.next(["begun", "unsure"])) == ("begun", "sure")


def test_corrections_are_counted_as_a_user_would_make_them():
    labels = [Region((100 * i, 0, 50, 50)) for i in range(4)]
    record = Record("done", (*labels, Region((0, 200, 100, 100), ignored=True)))
    proposals = [
        Region((2, 2, 50, 50)),
        Region((4, 4, 50, 50)),  # a second box on that object
        Region((125, 0, 50, 50)),
        Region((200, 0, 50, 50), label=1),
        Region((10, 210, 20, 20)),  # in the ignored region
    ]
    assert corrections(proposals, record) == Corrections(2, 1, 1, 1, 1)


@pytest.mark.parametrize(
    ("right", "false", "n_pictures", "threshold"),
    [(0.9, 0.65, 0, 0.5), (0.9, 0.65, 1, 0.5), (0.9, 0.65, 5, 0.7), (0.35, 0.1, 5, 0.3)],
)
def test_the_threshold_moves_to_where_it_saves_actions(right, false, n_pictures, threshold):
    record = Record("done", (Region((0, 0, 9, 9)),))
    proposals = [Region((0, 0, 9, 9), score=right), Region((50, 0, 9, 9), score=false)]
    assert best_threshold([actions_by_threshold(proposals, record)] * n_pictures) == threshold


def test_a_round_goes_on_from_the_last_and_takes_a_new_class(task, monkeypatch):
    pictures, labels, truth = task
    labels.change_class("class 1", None)
    learner = Learner(pictures, labels)
    labels.update(dict(truth[0:4:2]))
    learner.train()

    def tried_on(path, record):
        return corrections(shown(learner.propose(path), learner.threshold), record)

    monkeypatch.setattr(rounds, "PROPOSER_STEPS", 20)  # too few to learn anything from the start
    labels.class_index("class 1")
    labels.update(dict(truth[1:4:2]))
    learner.train()
    assert tried_on(*truth[4]) == tried_on(*truth[5]) == Corrections(right=3)


def test_a_round_that_is_stopped_ends_at_once(task, monkeypatch):
    pictures, labels, truth = task
    take_steps(monkeypatch, 10**9)
    learner = Learner(pictures, labels)
    labels.update(dict(truth))
    threading.Timer(0.2, learner.stopping.set).start()
    learner.train()
    assert (learner.propose, learner.is_training) == (None, False)


def test_labels_that_do_not_fit_their_picture_teach_nothing(task):
    pictures, labels, truth = task
    labels.update({path: record._replace(size=(2 * WIDTH, HEIGHT)) for path, record in truth})
    learner = Learner(pictures, labels)
    idle(learner)
    assert learner.propose is None


def test_the_kept_pixels_are_bounded_and_show_objects_and_ignored_regions(monkeypatch):
    monkeypatch.setattr(rounds, "PICTURE_PIXELS", 100_000)
    monkeypatch.setattr(rounds, "KEPT_PIXELS", 300_000)
    pixels = np.zeros((1500, 2000, 3), np.uint8)
    pixels[700:740, 900:940] = 255
    regions = Region((900, 700, 40, 40), 1), Region((940, 700, 40, 40), ignored=True)
    kept = rounds.Rounds(np.random.default_rng(0), threading.Event())
    for name in "abcdef":
        scene = rounds.scene_of(name, Record("done", regions, (2000, 1500)), lambda _: pixels)
        kept.read(scene, pixels, 2, ObjectSizes.of([scene]))
    assert list(kept.sheets) == list("def")
    sheets = [sheet for each in kept.sheets.values() for sheet in each]
    assert sum(sheet.levels[0].size for sheet in sheets) <= 3 * 300_000
    assert not any(np.shares_memory(sheet.levels[0], pixels) for sheet in sheets)
    assert {label for sheet in sheets for label in sheet.labels} == {1, IGNORED}
    for sheet in sheets:
        for left, top, right, bottom in sheet.edges[sheet.labels == 1].astype(int):
            assert sheet.levels[0][top:bottom, left:right].min() == 255


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([0.99, 0.98, 0.06], True), ([0.99] * 9 + [0.6], False), ([0.99, 0.4], False), ([], False)],
)
def test_one_doubtful_proposal_keeps_a_picture_out_of_a_screenful(scores, expected):
    assert looks_confident([Region((0, 0, 9, 9), score=s) for s in scores], 0.5) == expected


def test_no_screenful_is_offered_while_confident_pictures_turn_out_wrong(task):
    pictures, labels, truth = task
    learner = Learner(pictures, labels, Detector())
    sure, (path, record) = [Region((0, 0, 9, 9), score=0.99)], truth[0]
    learner._given = lambda _: sure
    assert learner.is_confident(sure)
    labels.update({path: record})
    learner.measure()
    assert not learner.is_confident(sure)
    labels.update({path: record._replace(regions=(Region((0, 0, 9, 9)),))})
    learner.measure()
    assert learner.is_confident(sure)
