"""The page saves no label that the user did not mean."""

import random

import numpy as np
import pytest
from discs import HEIGHT, WIDTH
from labelling_page import A, B, C, expect, proposals_of, stored

from cascade import Detections
from cascade.labelling.unchecked import UncheckedLabels


def test_choosing_what_to_draw_edits_no_box_but_a_selected_one(label):
    tab = label()
    tab.draw(A)
    tab.name_class("c", "cat")
    tab.draw(B)
    tab.press("1")
    tab.drag((120, 80), (121, 81))
    tab.page.get_by_role("button", name="object").click()
    tab.press("i")
    moved = (101, 61, 50, 40)
    assert tab.saved() == [(*A, "object"), (*moved, "cat")]
    tab.press("i")
    tab.click(A)
    tab.press("2")
    tab.draw(C)
    assert tab.saved() == [(*A, "cat"), (*moved, "cat"), (*C, "object")]


def test_ignoring_lasts_until_it_is_switched_off_or_the_picture_is_left(label):
    tab = label()
    tab.press("i")
    tab.draw(A)
    tab.press("i")
    tab.draw(B)
    assert tab.saved() == [(*A, "ignored"), B]
    tab.press("i")
    tab.leave_with("Enter")
    tab.draw(C)
    assert tab.saved() == [C]


def test_proposals_that_arrive_during_a_drag_do_not_double_its_box(label):
    asked = []
    tab = label(asked.append)
    while not any("/0/" in route.request.url for route in asked):
        tab.look()

    def arrive():
        for route in asked:
            route.fulfill(json=proposals_of((22, 28, 40, 40), B))
        tab.look()
        assert tab.proposals.count() == 0

    tab.drag((20, 30), (60, 70), arrive)
    expect(tab.proposals).to_have_count(1)
    tab.leave_with("Enter")
    assert tab.saved("0.png") == [A, B]


def test_a_proposal_gives_way_to_a_box_over_it_and_to_an_ignored_region(label):
    tab = label(proposals_of((25, 35, 30, 30), B, C))
    expect(tab.proposals).to_have_count(3)
    tab.draw(A)
    tab.press("i")
    tab.draw((160, 5, 70, 140))
    tab.leave_with("Enter")
    assert tab.saved("0.png") == [B, A, (160, 5, 70, 140, "ignored")]


@pytest.mark.parametrize("keys", ["h", "++++++"], ids=["hidden", "out of view"])
def test_a_proposal_is_not_accepted_unseen(label, keys):
    asked = []
    tab = label(asked.append)
    while not any("/0/" in route.request.url for route in asked):
        tab.look()
    for key in keys:
        tab.press(key)
    for route in asked:
        route.fulfill(json=proposals_of(C))
    expect(tab.proposals).to_have_count(1)
    tab.look()
    tab.press("Enter")
    tab.says("#toast", "have not seen")
    assert tab.saved() == []
    expect(tab.proposals).to_be_in_viewport(ratio=1)
    tab.leave_with("Enter")
    assert tab.saved("0.png") == [C]


def test_keys_act_on_the_selected_box_wherever_the_mouse_rests(label):
    tab = label()
    tab.draw(A, B)
    tab.click(A)
    tab.point_at(B)
    expect(tab.page.locator(".target.selected")).to_have_count(1)
    expect(tab.page.locator(".target")).to_have_count(1)
    tab.press("i")
    assert tab.saved() == [(*A, "ignored"), B]
    tab.press("d")
    assert tab.saved() == [B]


@pytest.mark.parametrize("button", ["Accept", "Empty"])
def test_a_double_click_finishes_one_picture(label, button):
    tab = label(proposals_of(A))
    expect(tab.proposals).to_have_count(1)
    tab.look()
    tab.page.locator("footer").get_by_role("button", name=button).hover()
    for clicks in (1, 2):  # with time for the next picture to come between them
        tab.page.mouse.down(click_count=clicks)
        tab.page.mouse.up(click_count=clicks)
        expect(tab.page.locator("#name")).not_to_contain_text("0.png")
        tab.look()
    assert len(tab.content()["images"]) == 1
    if button == "Empty":
        tab.says("#toast", "1 box removed")


def test_a_key_that_bounces_finishes_one_picture(label):
    tab = label()
    tab.look()
    tab.page.evaluate("""() => {
        const press = () => dispatchEvent(new KeyboardEvent("keydown", { key: "e" }));
        const watch = new MutationObserver(() => (watch.disconnect(), setTimeout(press)));
        watch.observe(document.querySelector("#name"), { childList: true });
        press();
    }""")
    expect(tab.page.locator("#name")).not_to_contain_text("0.png")
    tab.look()
    assert len(tab.content()["images"]) == 1


def test_dragging_a_box_or_a_proposal_moves_it(label):
    tab = label(proposals_of(B))
    expect(tab.proposals).to_have_count(1)
    tab.draw(A)
    tab.drag((40, 50), (50, 55))
    tab.drag((120, 80), (130, 100))
    assert tab.saved() == [(110, 80, 50, 40), (30, 35, 40, 40)]


@pytest.mark.parametrize("selected", [False, True])
def test_a_finger_begins_a_box_close_beside_another(label, selected):
    tab = label()
    tab.touch([tab.at(20, 30)], [tab.at(40, 50)], [tab.at(60, 70)])
    if selected:
        tab.touch([tab.middle_of(A)])
    x, y = tab.at(20, 40)
    tab.touch([(x - 12, y)], [tab.at(10, 60)], [tab.at(2, 90)])
    assert tab.saved()[0] == A
    assert len(tab.saved()) == 2


def test_detections_without_a_class_join_the_only_class(tmp_path, truth, start, open_tab):
    server, link = start("label", "photos")
    open_tab(link).name_class("m", "face")
    server.kill()
    found = UncheckedLabels(tmp_path / "found.json")
    boxes = Detections(np.array([A], np.int32), np.array([31.5]))
    found.add_image(tmp_path / "photos/1.png", (WIDTH, HEIGHT), boxes)
    found.write()
    tab = open_tab(start("label", "found.json")[1])
    tab.look()
    tab.press("Enter")
    assert (tab.saved("1.png"), tab.classes()) == ([A], ["face"])


def test_classes_are_merged_and_removed_and_undo_covers_that(label):
    tab = label()
    for name, box in (("cat", A), ("dog", B)):
        tab.name_class("c", name)
        tab.draw(box)
    tab.leave_with("Enter")
    tab.draw(C)

    def state():
        return tab.classes(), tab.saved("0.png"), tab.saved()

    states = [state()]
    tab.name_class("m", "Cat")
    states.append(state())
    assert states[-1] == (["object", "cat"], [(*A, "cat"), (*B, "cat")], [(*C, "cat")])
    tab.click(C)
    tab.press("Shift+M")
    tab.says("#toast", "Removed cat")
    states.append(state())
    assert states[-1] == (["object"], [], [])
    for key, expected in zip("zzyyzz", [1, 0, 1, 2, 1, 0], strict=True):
        tab.press(key)
        assert state() == states[expected]
    tab.press("z")
    assert tab.saved() == []


@pytest.mark.parametrize("seed", range(2))
def test_after_any_gestures_the_file_holds_what_the_page_shows(label, seed):
    tab, chance = label(proposals_of(A, B)), random.Random(seed)
    tab.name_class("c", "cat")

    def point():
        return chance.uniform(-2, WIDTH + 2), chance.uniform(-2, HEIGHT + 2)

    def click(button):
        boxes = tab.shown() or [A]
        tab.page.mouse.click(*tab.middle_of(chance.choice(boxes)), button=button)

    def finish():
        tab.look()
        tab.press(chance.choice(["Enter", "Enter", "e", "s"]))

    def key():
        keys = "z z z y y d i j j 1 2 k w x o n b , . Escape ArrowLeft Shift+ArrowUp Alt+ArrowDown"
        tab.press(chance.choice(keys.split()))

    gestures = {
        lambda: tab.drag(point(), point()): 6,
        lambda: tab.drag(point(), point(), key): 2,
        lambda: tab.touch([tab.at(*point())], [tab.at(*point())]): 1,
        lambda: click("left"): 3,
        lambda: click("right"): 1,
        lambda: [key() for _ in range(3)]: 8,
        finish: 1,
    }
    words = {"in progress": "open", "empty": "done"}
    seen, most_boxes = {}, 0
    for gesture in chance.choices(list(gestures), list(gestures.values()), k=60):
        gesture()
        tab.settle()
        status = tab.page.locator("#status").text_content()
        seen[tab.name] = words.get(status, status), tab.shown()
        assert stored(tab.file, tab.name) == seen[tab.name]
        most_boxes = max(most_boxes, len(seen[tab.name][1]))
    assert len(seen) > 1
    assert most_boxes > 2
