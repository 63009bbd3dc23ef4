import itertools

import numpy as np
import pytest

import cascade

DOWN = (200, 0, 200, 400)  # for someone who walks down the picture, its right side is on the left
SQUARE = (100, 100, 300, 100, 300, 300, 100, 300)


def walk(*corners, step=8):
    """Centres along a way."""
    legs = itertools.pairwise(corners)
    return [
        centre
        for start, end in legs
        for centre in np.linspace(start, end, int(np.hypot(*np.subtract(end, start)) / step) + 1)
    ]


def at(centre, label=None):
    return cascade.Detections([[*(np.subtract(centre, 20)), 40, 40]], [1], label and [label])


def counted(centres, **settings):
    tracker = cascade.Tracker(**settings)
    for centre in centres:
        tracker.update(at(centre))
    return tracker.counts


def crossings(centres, line=DOWN):
    [counts] = counted(centres, lines=[line]).lines
    return counts.forward["object"], counts.backward["object"]


def test_forward_is_from_the_left_of_one_who_walks_along_the_line():
    assert crossings(walk((300, 50), (100, 50))) == (1, 0)
    assert crossings(walk((100, 50), (300, 50))) == (0, 1)
    assert crossings(walk((50, 100), (50, 300)), (0, 200, 400, 200)) == (1, 0)
    assert crossings(walk((100, 50), (300, 50), (100, 50), (300, 50))) == (1, 2)


def test_an_object_that_dithers_on_a_line_counts_once_or_not_at_all():
    dither = walk(*[(192, 50), (208, 50)] * 20, step=2)
    assert crossings([*walk((100, 50), (192, 50)), *dither, *walk((208, 50), (300, 50))]) == (0, 1)
    assert crossings([*walk((100, 50), (192, 50)), *dither, *walk((208, 50), (100, 50))]) == (0, 0)


def test_a_way_around_the_end_of_a_line_crosses_nothing():
    short = (200, 0, 200, 100)
    assert crossings(walk((100, 50), (100, 150), (300, 150), (300, 50)), short) == (0, 0)
    assert crossings(walk((100, 150), (300, 150), (300, 50), (100, 50)), short) == (1, 0)


def test_a_crossing_before_the_id_or_out_of_sight_counts():
    tracker, nothing = cascade.Tracker(lines=[DOWN, (400, 0, 400, 400)]), cascade.Detections([], [])
    for x in range(170, 520, 15):
        tracker.update(nothing if x == 170 or 360 < x < 440 else at((x, 50)))
    assert [line.backward for line in tracker.counts.lines] == [{"object": 1}] * 2
    assert tracker.counts.objects == {"object": 1}


def test_a_zone_has_those_inside_now_and_counts_each_visitor_once():
    way = walk((20, 200), (200, 200), (20, 200), (200, 200))
    [zone] = counted(way, zones=[SQUARE]).zones
    assert zone.inside == zone.entered == {"object": 1}
    [zone] = counted(way + walk((200, 200), (380, 200)), zones=[SQUARE]).zones
    assert (zone.inside, zone.entered) == ({}, {"object": 1})


def test_an_object_counts_under_the_class_of_most_of_its_frames():
    tracker = cascade.Tracker(lines=[DOWN])
    way = walk((150, 50), (900, 50))
    for number, centre in enumerate(way):
        tracks = tracker.update(at(centre, "van" if 15 < number < len(way) - 15 else "car"))
    assert tracks.labels == ("car",)
    assert tracker.counts.objects == tracker.counts.lines[0].backward == {"van": 1}


def test_a_false_box_of_the_first_frame_is_taken_back():
    tracker = cascade.Tracker()
    tracker.update(at((50, 50)))
    assert tracker.counts.objects == {"object": 1}
    for _ in range(9):
        tracker.update(cascade.Detections([], []))
    assert tracker.counts.objects == {}


def test_laps_add_up_to_the_total():
    tracker, laps = cascade.Tracker(lines=[DOWN], zones=[SQUARE]), []
    for way in walk((20, 200), (280, 200)), [], walk((280, 200), (20, 200)):
        for centre in way:
            tracker.update(at(centre))
        laps.append(tracker.lap())
    totals = [[counter.total() for counter in lap.counters()] for lap in (*laps, tracker.counts)]
    # The objects; forward and backward; inside and entered.
    assert totals == [[1, 0, 1, 1, 1], [0, 0, 0, 1, 0], [0, 1, 0, 0, 0], [1, 1, 1, 0, 1]]


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"lines": [(1, 2, 3)]}, "has 3 numbers"),
        ({"lines": [(5, 5, 5, 5)]}, "no length"),
        ({"lines": [(0.5, 0, 0.5, 1)]}, "within one pixel"),
        ({"lines": [(0, np.nan, 5, 5)]}, "outside"),
        ({"lines": [(0, 0, 641, 5)]}, "outside the frame.*640x480"),
        ({"lines": [DOWN] * 33}, "up to 32"),
        ({"zones": [(0, 0, 9, 9)]}, "has 4 numbers"),
        ({"zones": [(0, 0, 5, 5, 9, 9)]}, "no area"),
        ({"zones": ["left"]}, "not a list of numbers"),
    ],
)
def test_bad_lines_and_zones_are_refused(settings, fault):
    with pytest.raises(cascade.CascadeError, match=fault):
        cascade.Tracker(**settings).update(at((50, 50)), (640, 480))
