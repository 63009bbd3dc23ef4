"""The page from the first box to a model, and its handling."""

from pathlib import Path

import cv2
import pytest
from discs import HEIGHT, WIDTH, disc_scene, write_discs
from drawn import QUICK, iou
from labelling_page import A, B, C, expect, proposals_of, stored

import cascade
from cascade.labelling.labels import Labels
from cascade.labelling.record import Record, Region

FACES = Path(__file__).parents[2] / "cascade/model/face.xml"


def test_from_the_first_box_to_a_model_with_a_crash_on_the_way(truth, start, open_tab):
    server, link = start("label", "photos")
    tab = open_tab(link)
    first = tab.name
    tab.draw(*truth[first])
    assert tab.content()["images"] == []
    tab.leave_with("Enter")
    assert tab.saved(first) == truth[first]

    second = tab.name
    expect(tab.proposals).to_have_count(3)
    assert len(tab.content()["annotations"]) == 3

    tab.point_at(truth[second][0])
    tab.press("d")
    expect(tab.proposals).to_have_count(2)
    tab.press("Control+z")
    expect(tab.proposals).to_have_count(3)
    tab.press("y")
    tab.draw(truth[second][0])
    before = tab.content()

    tab.page.reload()
    expect(tab.labels).to_have_count(1)
    expect(tab.proposals).to_have_count(2)

    server.kill()
    tab.says("#problem", "does not answer")
    tab.page.close()
    server, link = start("label", "photos")
    tab = open_tab(link)
    assert (tab.name, tab.content()) == (second, before)
    tab.leave_with("Enter")
    accepted = sorted(tab.saved(second))
    assert accepted[0] == truth[second][0]
    assert min(iou(*pair) for pair in zip(accepted, truth[second], strict=True)) > 0.7

    tab.draw((5, 5, 30, 30))  # left unfinished
    tab.press("Shift+Q")
    assert server.wait() == 0
    events = []
    assert cascade.train(tab.file, progress=events.append, hold_out=0, **QUICK).stages
    assert "6 boxes in 2 images" in str(events)


def finish_outside_the_page(folder, truth):
    records = {
        str(folder / "photos" / name): Record("done", tuple(map(Region, boxes)), (WIDTH, HEIGHT))
        for name, boxes in truth.items()
    }
    labels = Labels(folder / "labels.json")
    labels.class_index("disc")
    labels.update(records)


def test_training_can_be_stopped_and_says_why_it_fails(tmp_path, truth, start, open_tab):
    finish_outside_the_page(tmp_path, {"0.png": truth["0.png"][:2]})
    tab = open_tab(start("label", "photos")[1])
    tab.press("t")
    tab.says("#final", "5 unfinished pictures will not be trained on")
    tab.page.get_by_role("button", name="Stop training").click()
    tab.says("#final", "was stopped")
    (tmp_path / "cascade.xml").write_text("a file of the user's")
    tab.page.get_by_role("button", name="Train again").click()
    tab.says("#final", "cascade.xml exists and is not a cascade")


@pytest.mark.slow
def test_one_button_trains_the_model_while_labelling_goes_on(tmp_path, start, open_tab, run):
    truth = write_discs(tmp_path / "photos", 30)
    del truth["0.png"]
    finish_outside_the_page(tmp_path, truth)
    tab = open_tab(start("label", "photos")[1])
    tab.press("t")
    tab.says("#final", "29 finished pictures")
    tab.press("Escape")
    tab.page.keyboard.down("Shift")
    tab.draw(A)
    tab.page.keyboard.up("Shift")
    assert tab.saved() == [A]
    tab.press("t")
    expect(tab.page.locator("#final-title")).to_contain_text("Verdict", timeout=300_000)
    cv2.imwrite(str(tmp_path / "PICTURE.png"), disc_scene(99)[0])
    detect, export = tab.page.locator("#final-commands").text_content().splitlines()
    assert len(run(*f"{detect}.png --csv".split()[1:]).stdout.splitlines()) == 1 + 3
    run(*export.split()[1:])
    assert (tmp_path / "model.h").exists()


def test_a_screenful_is_accepted_less_what_is_taken_out(tmp_path, start, open_tab):
    def propose(route):
        route.fulfill(json=proposals_of(A, score=0.6 if "/2/" in route.request.url else 0.9))

    write_discs(tmp_path / "photos", 5)
    tab = open_tab(start("label", "photos", "-m", FACES)[1], propose)
    tab.press("a")
    thumbnails = tab.page.locator("#thumbnails button")
    expect(tab.page.locator("#sheet-accept")).to_be_enabled()
    expect(thumbnails).to_have_count(3)  # neither the one on the page nor the doubtful one
    expect(thumbnails.last).to_be_in_viewport(ratio=1)
    thumbnails.nth(1).click()
    tab.press("Enter")

    def finished():
        tab.settle()
        return [n for n in range(5) if stored(tab.file, f"{n}.png") == ("done", [(*A, "")])]

    assert finished() == [1, 4]
    tab.press("z")
    assert finished() == []
    tab.press("y")
    assert finished() == [1, 4]

    tab.says("#progress", "2 of 5")
    tab.press("g")
    expect(thumbnails.locator(".mark")).to_have_count(2)
    thumbnails.last.click()
    tab.says("#name", "4.png")


def test_boxes_are_edited_by_mouse_and_keys_and_names_stay_text(tmp_path, start, open_tab):
    name, markup = "<img src=x> &amp;.png", '<b>"cat\'s"</b>'
    write_discs(tmp_path / "photos", 3)
    (tmp_path / "photos/0.png").rename(tmp_path / "photos" / name)
    tab = open_tab(start("label", "photos")[1] + "#3")
    assert tab.name == name

    tab.drag((70, 75), (30, 35))
    tab.drag((70, 75), (300, 90))
    assert tab.saved() == [(30, 35, WIDTH - 30, 55)]
    for key in ("Control+z", "j", "ArrowLeft", "Shift+ArrowDown"):
        tab.press(key)
    assert tab.saved() == [(29, 35, 40, 41)]
    tab.name_class("c", markup)
    tab.press("j")
    tab.press("2")
    expect(tab.labels).to_have_text(markup)

    tab.press("Escape")
    tab.press("i")
    tab.press("+")
    tab.page.keyboard.down("Space")
    left = tab.at(0, 0)[0]
    tab.drag((120, 80), (110, 80))
    tab.page.keyboard.up("Space")
    assert tab.at(0, 0)[0] < left
    tab.draw(B)
    tab.leave_with("Enter")
    tab.leave_with("e")
    tab.look()
    tab.press("s")
    tab.says("#toast", "no other picture")
    assert tab.saved(name) == [(29, 35, 40, 41, markup), (*B, "ignored")]
    assert len(tab.content()["images"]) == 2
    assert [image["status"] for image in tab.content()["unfinished"]["images"]] == ["skipped"]

    tab.press("z")
    tab.leave_with("z")  # goes back to the empty picture
    assert len(tab.content()["images"]) == 1


def test_a_held_arrow_is_one_step_of_undo_which_keeps_the_selection(label):
    tab = label()
    tab.says("aside", "right click")
    tab.draw(A, B)
    tab.click(B, "right")
    tab.click(A)
    tab.press("Alt+ArrowDown")
    for _ in range(5):
        tab.page.keyboard.down("ArrowRight")
    tab.page.keyboard.up("ArrowRight")
    assert tab.saved() == [(25, 40, 40, 40)]
    tab.press("z")
    tab.press("ArrowLeft")
    assert tab.saved() == [(19, 40, 40, 40)]
    tab.page.get_by_role("button", name="Deselect Esc").click()
    expect(tab.page.locator(".selected")).to_have_count(0)


def test_the_view_follows_the_fingers_and_outlasts_a_resize(label):
    tab = label()
    tab.touch(
        [tab.at(100, 70), tab.at(140, 90)], [(200, 220), (500, 370)], [(150, 200), (550, 400)]
    )
    assert [*tab.at(100, 70), *tab.at(140, 90)] == pytest.approx([150, 200, 550, 400], abs=1)
    tab.touch([(200, 200), (400, 300)], [(230, 240), (430, 340)])
    assert tab.at(100, 70) == pytest.approx((180, 240), abs=1)
    tab.page.set_viewport_size({"width": 1000, "height": 600})
    tab.look()
    assert tab.at(140, 0)[0] - tab.at(100, 0)[0] == pytest.approx(400, abs=1)
    assert not tab.file.exists()


def test_keys_work_in_russian_and_french_layouts_and_rename_follows_the_selection(label):
    tab = label()
    send = tab.page.context.new_cdp_session(tab.page).send

    def press(key, code):
        send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code})

    tab.name_class("c", "cat")
    tab.draw(A, B)
    press("\N{CYRILLIC SMALL LETTER YA}", "KeyZ")
    press("&", "Digit1")
    tab.draw(B, C)
    press("z", "KeyW")
    assert tab.saved() == [(*A, "cat"), (*B, "object")]
    tab.click(A)
    tab.name_class("m", "dog")
    assert tab.classes() == ["object", "dog"]


def test_a_stale_link_is_called_so(truth, start, open_tab):
    server, link = start("label", "photos")
    tab = open_tab(link)
    server.kill()
    server.wait()
    start("label", "photos", "-o", "other.json", "--port", link.split(":")[2].split("/")[0])
    tab.says("#problem", "This link is stale")
    tab.page.reload()
    tab.says("body", "This link is stale")


def test_opencv_annotation_writes_its_info_file(tmp_path, truth, start, open_tab):
    server, link = start("annotation", "-images=photos", "--annotations=info.txt", "-m=500")
    tab = open_tab(link)
    tab.draw((10, 20, 30, 40))
    tab.leave_with("Enter")
    empty = tab.name
    tab.leave_with("e")
    tab.press("Shift+Q")
    assert server.wait() == 0
    assert (tmp_path / "info.txt").read_text() == f"photos/0.png 1 10 20 30 40\nphotos/{empty} 0\n"
