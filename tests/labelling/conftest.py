"""For the tests of the page: one Chromium, and the command as users start it."""

import shutil

import pytest
from discs import write_discs
from labelling_command import Command


@pytest.fixture(scope="package")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def context(chromium):
    with chromium.new_context(viewport={"width": 1100, "height": 700}, has_touch=True) as opened:
        yield opened


@pytest.fixture
def truth(tmp_path):
    return write_discs(tmp_path / "photos", 6)


@pytest.fixture
def start(tmp_path):
    """Starts a command, and gives its process and its link."""
    started = []

    def start_command(*args, cwd=tmp_path):
        started.append(process := Command([*map(str, args), "--no-browser"], cwd))
        return process, process.output.readline().strip()

    yield start_command
    for process in started:
        process.kill()
        process.wait()
        process.output.close()


@pytest.fixture
def open_tab(context, tmp_path):
    """Opens a link. A script's error, or a request to anywhere else, fails the test.

    `proposals` stands in for the model: its answer for every picture, or a handler of the request.
    """
    from labelling_page import Tab, expect

    faults = []

    def open_link(link, proposals=None):
        page = context.new_page()
        own = (link.partition("#")[0], "blob:")
        page.on("pageerror", faults.append)
        page.on("dialog", lambda question: question.accept())
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        if callable(proposals):
            page.route("**/proposals", lambda route: proposals(route))
        elif proposals:
            page.route("**/proposals", lambda route: route.fulfill(json=proposals))
        page.goto(link)
        expect(page.locator("#image img")).to_be_visible()
        return Tab(page, tmp_path / "labels.json")

    yield open_link
    assert faults == []


@pytest.fixture
def label(truth, start, open_tab):
    """Opens the page on six pictures of discs."""
    return lambda proposals=None: open_tab(start("label", "photos")[1], proposals)
