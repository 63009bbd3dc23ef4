"""The page in a stock Firefox, through WebDriver BiDi. Playwright cannot drive the ESR."""

import json
import re
import shutil
import subprocess
import time

import pytest
from discs import WIDTH
from labelling_page import SEEING_MS, SETTLED, SHOWN, A, B, C, stored

pytestmark = pytest.mark.slow
KEYS = {"Enter": "\ue006", "Escape": "\ue00c", "ArrowRight": "\ue014"}


class Firefox:
    def __init__(self, socket):
        self._socket = socket
        self.send("session.new", capabilities={})
        self._tab = self.send("browsingContext.create", type="tab")["context"]
        size = {"width": 1100, "height": 700}
        self.send("browsingContext.setViewport", context=self._tab, viewport=size)

    def send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        answer = json.loads(self._socket.recv(timeout=120))
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, link):
        self.send("browsingContext.navigate", context=self._tab, url=link, wait="complete")
        self.until("document.querySelector('#image img')?.complete")

    def evaluate(self, expression):
        script = {"expression": f"JSON.stringify(({expression}) ?? null)", "awaitPromise": False}
        result = self.send("script.evaluate", target={"context": self._tab}, **script)
        return json.loads(result["result"]["value"])

    def until(self, expression):
        for _ in range(600):
            if self.evaluate(expression):
                return
            time.sleep(0.1)
        pytest.fail(f"never true: {expression}")

    def says(self, place, text):
        self.until(f"document.querySelector('{place}').innerText.includes('{text}')")

    def _act(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self.send("input.performActions", context=self._tab, actions=[source])

    def press(self, *keys):
        values = [KEYS.get(key, key) for key in keys]
        self._act("key", [{"type": t, "value": v} for v in values for t in ("keyDown", "keyUp")])

    def drag(self, start, end, button=0):
        frame = self.evaluate("document.querySelector('#image').getBoundingClientRect()")
        scale = frame["width"] / WIDTH
        first, last = (
            {"type": "pointerMove", "x": frame["x"] + x * scale, "y": frame["y"] + y * scale}
            for x, y in (start, end)
        )
        down, up = ({"type": kind, "button": button} for kind in ("pointerDown", "pointerUp"))
        self._act("pointer", [first, down, last, up])

    def draw(self, *boxes):
        for x, y, w, h in boxes:
            self.drag((x, y), (x + w, y + h))

    def click(self, box, button=0):
        self.drag(*[(box[0] + box[2] / 2, box[1] + box[3] / 2)] * 2, button)

    def shown(self):
        """The labels on the screen, once they are saved."""
        self.until(f"({SETTLED})()")
        return list(map(tuple, self.evaluate(f"({SHOWN})()")))


@pytest.fixture
def firefox(tmp_path):
    client = pytest.importorskip("websockets.sync.client", reason="needs websockets")
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("needs firefox-esr or firefox on the PATH")
    (profile := tmp_path / "profile").mkdir()
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", line) for line in process.stderr)))
            with client.connect(f"{address[0]}/session", proxy=None, ping_interval=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def test_boxes_classes_the_sheet_and_a_restart_work_in_firefox(tmp_path, truth, start, firefox):
    tab, file = firefox, tmp_path / "labels.json"
    server, link = start("label", "photos")
    tab.open(link)
    tab.draw(A)
    tab.press(*"ccat", "Enter")
    tab.until("document.querySelector('#classes [aria-pressed=true]').innerText.includes('cat')")
    tab.draw(B, C)
    tab.click(C, button=2)
    tab.click(A)
    tab.press("ArrowRight")
    assert tab.shown() == stored(file, "0.png")[1] == [(21, 30, 40, 40, "object"), (*B, "cat")]
    time.sleep(SEEING_MS / 1000)
    tab.press("z", "Enter")
    tab.says("#progress", "1 of 6")
    assert stored(file, "0.png") == ("done", [(*A, "object"), (*B, "cat")])

    assert tab.shown() == []
    tab.press("g")
    tab.until("document.querySelectorAll('#thumbnails .mark').length === 2")
    assert 200 < tab.evaluate("document.querySelector('#thumbnails img').clientWidth") < 300
    tab.press("Escape")

    server.kill()
    tab.draw(A)
    tab.says("#problem", "1 change is not saved")
    start("label", "photos")
    name = tab.evaluate("document.querySelector('#name').textContent").removeprefix("photos/")
    assert tab.shown() == stored(file, name)[1] == [(*A, "cat")]
