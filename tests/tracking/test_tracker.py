import itertools
import pickle

import numpy as np
import pytest

import cascade
from cascade import Tracker
from cascade.boxes import overlaps

BOX = [100, 100, 60, 200]


def found(*boxes, labels=None, score=1):
    return cascade.Detections(np.int32(boxes).reshape(-1, 4), np.full(len(boxes), score), labels)


def follow(frames, size=None, **settings):
    tracker = Tracker(**settings)
    return [tracker.update(frame, size) for frame in frames]


def hopping(random, x, y, w, h):
    """As a scan finds it: a scale up or down, and a few pixels aside."""
    sides = np.array([w, h]) * 1.1 ** random.integers(-1, 2)
    centre = np.array([x + w / 2, y + h / 2]) + random.uniform(-0.06, 0.06, 2) * (w, h)
    return np.rint([*(centre - sides / 2), *sides])


def test_a_standing_object_has_a_steady_box_despite_a_stray():
    random = np.random.default_rng(0)
    frames = [found(hopping(random, *BOX)) for _ in range(200)]
    frames[50] = found([125, 130, 80, 260])
    tracks = follow(frames)
    boxes = np.concatenate([one.boxes for one in tracks])
    assert {one.ids for one in tracks} == {(1,)}
    assert np.abs(np.diff(boxes, axis=0)).max() <= 2
    assert overlaps(boxes[30:], BOX).min() > 0.85


@pytest.mark.parametrize("speed", [0.5, 2, 8, 25])
def test_a_moving_object_is_followed_and_then_stands(speed):
    random = np.random.default_rng(1)
    truth = [[100 + speed * min(max(0, n - 20), 60), 100, 60, 200] for n in range(140)]
    tracks = follow(found(hopping(random, *box)) for box in truth)
    boxes = np.concatenate([one.boxes for one in tracks])
    assert {one.ids for one in tracks} == {(1,)}
    fit = np.diag(overlaps(boxes, truth))
    assert fit[24:].min() > 0.5 and fit[24:].mean() > 0.75
    assert np.abs(np.diff(boxes[105:], axis=0)).max() <= 2


def test_an_approaching_object_grows():
    truth = [np.rint([300 - s / 2, 300 - s / 2, s, s]) for s in 40 * 1.03 ** np.arange(70)]
    boxes = np.concatenate([one.boxes for one in follow(map(found, truth))])
    assert np.diag(overlaps(boxes, truth)).min() > 0.5


@pytest.mark.parametrize("rate", [4, 8, 32])
def test_a_gap_is_bridged_then_hidden_and_at_last_forgotten(rate):
    def after(gap):
        frames = [found(BOX)] * rate + [found()] * gap + [found(BOX)] * rate
        return [one.ids for one in follow(frames, frame_rate=rate)][rate:]

    shown = int(0.4 * rate)
    hidden = 2 * rate - shown
    assert after(2 * rate) == [(1,)] * shown + [()] * hidden + [(1,)] * rate
    assert after(2 * rate + 1)[-1] == (2,)


def test_an_id_is_given_only_to_what_lasts():
    frames = [found(), found([400, 50, 40, 40]), *[found()] * 9, *[found(BOX)] * 4]
    assert [one.ids for one in follow(frames)] == [()] * 14 + [(1,)]


@pytest.mark.parametrize(("weak", "threshold"), [(0.3, 0.5), (3, 6)])
def test_weak_boxes_carry_a_track_and_start_none(weak, threshold):
    frames = [
        found([100 + 5 * n, 100, 60, 200], score=weak if 10 <= n < 50 else threshold)
        for n in range(60)
    ]
    tracks = follow(frames, threshold=threshold, patience=1.5)
    assert {one.ids for one in tracks} == {(1,)} and tracks[49].scores == [weak]
    assert not any(follow(frames[10:50], threshold=threshold))


def test_an_object_keeps_its_id_behind_a_post_while_another_takes_its_old_place():
    def frame(n):
        first, second = [20 * n, 100, 40, 90], [20 * n - 160, 100, 40, 90]
        return found(*[box for box in (first, second) if box[0] >= 0 and not 300 < box[0] < 460])

    last = follow(map(frame, range(40)), frame_rate=10)[-1]
    assert last.ids == (1, 2) and np.allclose(last.boxes[:, 0], [780, 620], atol=3)


def test_the_pairs_are_the_best_in_all_and_not_the_nearest_first():
    # Each box is nearer to its neighbour's last place than to its own, but none is left over.
    before, after = ([[50 * n + shift, 0, 100, 100] for n in range(6)] for shift in (0, 27))
    for order in itertools.islice(itertools.permutations(after), 0, None, 37):
        tracks = follow([found(*before), found(*order)])[-1]
        assert tracks.ids == (1, 2, 3, 4, 5, 6)
        assert np.abs(tracks.boxes[:, 0] - np.array(after)[:, 0]).max() < 8


def test_a_class_follows_the_recent_frames():
    tracks = follow([found(BOX, labels=["red"])] * 100 + [found(BOX, labels=["blue"])] * 15)
    assert tracks[102].labels == ("red",)
    assert (tracks[-1].labels, tracks[-1].ids) == (("blue",), (1,))


def test_there_is_no_limit_on_the_number_of_tracks():
    grid = np.array([[30 * x, 30 * y, 20, 20] for x in range(50) for y in range(40)])
    tracks = follow(found(*(grid + np.array([n, 0, 0, 0]))[:: (-1) ** n]) for n in range(3))[-1]
    assert tracks.ids == tuple(range(1, 2001)) and np.abs(tracks.boxes - grid).max() <= 2


def test_a_tracker_pickles_in_the_middle_of_a_video():
    tracker = Tracker()
    tracker.update(found(BOX))
    assert pickle.loads(pickle.dumps(tracker)).update(found(BOX)).ids == (1,)


@pytest.mark.parametrize(
    "settings",
    [
        {"frame_rate": 0},
        {"frame_rate": "30"},
        {"threshold": np.nan},
        {"patience": -1},
        {"lines": 3},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(cascade.CascadeError, match=next(iter(settings))[:5]):
        Tracker(**settings)


def test_a_box_that_is_no_number_is_refused():
    with pytest.raises(cascade.CascadeError, match="boxes must"):
        Tracker().update(cascade.Detections([[0, np.nan, 5, 5]], [1]))


def test_a_box_that_was_seen_once_is_not_bridged():
    assert [bool(one) for one in follow([found(BOX), found()])] == [True, False]


def test_objects_that_pass_each_other_keep_their_ids():
    frames = [found([10 * n, 100, 50, 50], [400 - 10 * n, 130, 50, 50]) for n in range(41)]
    for tracks in follow(frames):
        assert tracks.ids == (1, 2) and tracks.boxes[:, 1].tolist() == [100, 130]


def test_a_label_that_flickers_is_outvoted_and_another_class_is_another_object():
    frames = [found(BOX, labels=[name]) for name in ("cat", "cat", "dog", "cat")]
    frames += [found([100, 100, 60, 70], labels=["hat"])] * 4
    tracks = follow(frames)
    assert [one.labels for one in tracks[:5]] == [("cat",)] * 5
    assert (tracks[-1].labels[-1], tracks[-1].ids[-1]) == ("hat", 2)


def test_a_box_that_coasts_out_of_the_frame_is_clipped():
    frames = [found([20 * n, 0, 40, 40]) for n in range(9)] + [found()] * 4
    tracks = follow(frames, (200, 40))
    assert 0 < tracks[9].boxes[0, 2] < 40 and not tracks[-1]


def test_a_narrow_box_that_hops_from_side_to_side_stands():
    tracker, lefts = cascade.Tracker(), [501] * 20 + [515] * 4 + [501] * 3 + [515] * 9
    frames = (cascade.Detections(np.array([[x, 110, 60, 198]]), np.ones(1)) for x in lefts)
    assert np.abs(np.diff([tracker.update(found).boxes[0] for found in frames], axis=0)).max() <= 2
