"""No label that the user has made is lost."""

import json
import shutil
import signal

import cv2
import pytest
from discs import HEIGHT, WIDTH, disc_scene, write_discs
from labelling_page import A, B, C, expect

from cascade.data.sources import read_pictures


def finish_one(tab, server):
    tab.draw(A)
    tab.leave_with("Enter")
    tab.settle()
    tab.page.close()
    server.kill()
    server.wait()


@pytest.mark.parametrize("how", ["killed", "suspended", "quit"])
def test_edits_without_a_server_are_counted_and_saved_later(tmp_path, truth, start, open_tab, how):
    server, link = start("label", "photos")
    tab = open_tab(link + "#2")
    tab.draw(A)
    tab.settle()
    if how == "quit":
        tab.press("Shift+Q")
        tab.says("#ended", "6 unfinished pictures will not be trained on, 1 of them in progress")
        tab.press("Escape")
        assert server.wait() == 0
    else:
        server.send_signal(signal.SIGKILL if how == "killed" else signal.SIGSTOP)
    tab.draw(B, C)
    assert "2 changes not yet in" in tab.page.locator("#saved").text_content()
    tab.says("#problem", "2 changes are not saved")
    if how == "suspended":
        server.send_signal(signal.SIGCONT)
    else:  # with a new picture, which moves the others along the list
        shutil.copy(tmp_path / "photos/0.png", tmp_path / "photos/00.png")
        assert start("label", "photos")[1] == link
    expect(tab.page.locator("#problem")).to_be_hidden()
    assert tab.saved("1.png") == [A, B, C]


def test_a_second_command_on_the_file_is_refused(label, run):
    tab = label()
    assert "is open in another `cascade label`" in run("label", "photos", status=1).stderr
    tab.draw(A)
    assert tab.saved() == [A]


def test_a_tab_cannot_overwrite_what_another_has_saved(truth, start, open_tab):
    link = start("label", "photos")[1]
    one, other = open_tab(link), open_tab(link)
    other.page.route("**/overview", lambda _: None)  # so that it does not hear of the change
    other.page.wait_for_event("request")
    one.draw(A)
    one.settle()
    other.draw(B)
    other.says("#toast", "another tab")
    expect(other.page.get_by_role("button", name="Undo")).to_be_disabled()
    assert other.saved() == [A]


@pytest.mark.parametrize("how", ["rename", "symlink_to"])
def test_finished_pictures_are_found_under_another_name(tmp_path, truth, start, open_tab, how):
    server, link = start("label", "photos")
    finish_one(open_tab(link), server)
    if how == "rename":
        (tmp_path / "photos").rename(tmp_path / "other")
    else:
        (tmp_path / "other").symlink_to("photos")
    tab = open_tab(start("label", "other")[1] + "#1")
    tab.says("#progress", "1 of 6 pictures")
    tab.draw(B)
    tab.settle()
    assert [picture.boxes for picture in read_pictures(tab.file)] == [(A, B)]


@pytest.mark.parametrize("from_within", [True, False])
def test_a_project_may_be_moved_while_it_is_open(tmp_path, start, open_tab, from_within):
    old, new = tmp_path / "old", tmp_path / "new"
    write_discs(old / "photos", 6)
    names = ("photos",) if from_within else ("old/photos", "-o", "old/labels.json")
    server, link = start("label", *names, cwd=old if from_within else tmp_path)
    tab = open_tab(link)
    tab.draw(A)
    tab.settle()
    old.rename(new)
    tab.file = new / "labels.json"
    tab.draw(B)
    if not from_within:
        tab.says("#problem", "has been moved")
        server.kill()
        server.wait()
        start("label", "photos", cwd=new)
    tab.settle()
    tab.leave_with("Enter")
    tab.leave_with(".")
    expect(tab.page.locator("#image img")).to_be_visible()
    assert [picture.boxes for picture in read_pictures(tab.file)] == [(A, B)]
    assert not old.exists()


@pytest.mark.parametrize("output", ["labels.json", "images/train/labels.json"])
def test_a_yolo_set_is_read_as_check_reads_it(tmp_path, start, open_tab, output):
    write_discs(tmp_path / "images/train", 4)
    (tmp_path / "data.yaml").write_text("train: images/train\nnames: [zebra, unused, ant]\n")
    (tmp_path / "labels/train").mkdir(parents=True)
    (tmp_path / "labels/train/1.txt").write_text("")
    rows = tmp_path / "labels/train/2.txt"
    rows.write_text("2 0.5 0.5 0.25 0.5\n0 oops")
    server, link = start("label", "images/train", "-o", output)  # the import fails
    finish_one(open_tab(link), server)

    rows.write_text("2 0.5 0.5 0.25 0.5\n")
    tab = open_tab(start("label", "images/train", "-o", output)[1])
    tab.file = tmp_path / output
    tab.says("#progress", "3 of 4 pictures")
    assert tab.classes() == ["object", "zebra", "unused", "ant"]
    assert (tab.saved("1.png"), tab.saved("2.png")) == ([], [(90, 40, 60, 80, "ant")])


def test_a_picture_that_was_replaced_is_saved_with_its_new_size(tmp_path, truth, start, open_tab):
    tab = open_tab(start("label", "photos")[1])
    tab.draw(A, C)
    tab.leave_with("Enter")
    cv2.imwrite(str(tmp_path / "photos/0.png"), disc_scene(0)[0][:100, :120])
    tab.leave_with("b")
    tab.says("#advice", "another size")
    tab.leave_with("Enter")
    (image,) = tab.content()["images"]
    assert (image["width"], image["height"]) == (120, 100) != (WIDTH, HEIGHT)
    assert [picture.boxes for picture in read_pictures(tab.file)] == [(A,)]


@pytest.mark.parametrize("names_sources", [True, False], ids=["today's", "released"])
def test_the_label_file_opens_all_its_pictures(tmp_path, truth, start, open_tab, names_sources):
    write_discs(tmp_path / "more", 2)
    server, link = start("label", "photos", "more")
    finish_one(open_tab(link), server)
    if not names_sources:
        content = json.loads((tmp_path / "labels.json").read_text())
        del content["info"]["sources"]
        (tmp_path / "labels.json").write_text(json.dumps(content))
    tab = open_tab(start("label", "labels.json")[1])
    tab.says("#progress", f"1 of {8 if names_sources else 6} pictures")
    tab.says("#advice", "Drag a box")
