"""The page in a stock Firefox, which Playwright drives through WebDriver BiDi."""

import shutil

import pytest
from labelling_page import A, B, expect

pytestmark = pytest.mark.slow


@pytest.fixture
def context(driver):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("needs firefox-esr or firefox on the PATH")
    # Firefox has no command to emulate these.
    media = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")
    with driver.firefox.launch(channel="moz-firefox", executable_path=program) as browser:
        yield browser.new_context(viewport={"width": 1100, "height": 700}, **media)


def test_boxes_classes_the_sheet_and_a_restart_work_in_firefox(truth, start, open_tab):
    server, link = start("label", "photos")
    tab = open_tab(link)
    tab.draw(A)
    tab.name_class("c", "cat")
    tab.draw(B, (170, 100, 30, 30))
    tab.click((170, 100, 30, 30), "right")
    tab.click(A)
    tab.press("ArrowRight")
    assert tab.saved() == tab.shown() == [(21, 30, 40, 40, "object"), (*B, "cat")]
    tab.press("z")
    tab.leave_with("Enter")
    assert tab.saved("0.png") == [(*A, "object"), (*B, "cat")]

    tab.says("#progress", "1 of 6")
    tab.press("g")
    expect(tab.page.locator("#thumbnails .mark")).to_have_count(2)
    assert tab.page.locator("#thumbnails img").bounding_box()["width"] > 200
    tab.press("Escape")
    expect(tab.page.locator("#sheet")).to_be_hidden()

    server.kill()
    tab.draw(A)
    tab.says("#problem", "1 change is not saved")
    start("label", "photos")
    assert tab.saved() == [(*A, "cat")]
