"""Drives the labelling page as a user does, and reads what it shows and what was saved."""

import json
from pathlib import Path

import pytest
from discs import HEIGHT, WIDTH

playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
expect = playwright.expect
expect.set_options(timeout=60_000)

A, B, C = (20, 30, 40, 40), (100, 60, 50, 40), (180, 20, 30, 50)
SEEING_MS = 300  # the page does not finish what has been on the screen for less
# Each label on the screen: its box in the picture's pixels, and its caption.
SHOWN = """() => {
    const image = document.querySelector("#image img"), frame = image.parentElement.style;
    const scale = parseFloat(frame.width) / image.naturalWidth;
    return [...document.querySelectorAll(".region:not(.proposal, .hint)")].map((box) => [
        ...["left", "top"].map((key) => parseFloat(box.style[key]) - parseFloat(frame[key])),
        ...["width", "height"].map((key) => parseFloat(box.style[key])),
    ].map((value) => Math.round(value / scale)).concat(box.textContent));
}"""
SETTLED = """() => document.body.getAttribute("aria-busy") === "false"
    && document.querySelector("#saved").textContent.startsWith("Saved")"""


def stored(file, name):
    """A picture's status, and its labels as the page would caption them."""
    content = json.loads(file.read_text()) if file.exists() else {}
    classes = {each["id"]: each["name"] for each in content.get("categories", ())}

    def caption(box):
        return "ignored" if box["iscrowd"] else classes[box["category_id"]] * (len(classes) > 1)

    for part in filter(None, (content, content.get("unfinished"))):
        for image in part["images"]:
            if Path(image["file_name"]).name == name:
                own = (a for a in part["annotations"] if a["image_id"] == image["id"])
                return image["status"], [(*a["bbox"], caption(a)) for a in own if "score" not in a]
    return "new", []


def proposals_of(*boxes, score=0.9):
    """What the server answers once it has a model."""
    regions = [{"box": box, "label": 0, "ignored": False, "score": score} for box in boxes]
    return {"regions": regions, "threshold": 0.5, "confident": score > 0.8, "size": [WIDTH, HEIGHT]}


class Tab:
    def __init__(self, page, file):
        self.page, self.press, self.file = page, page.keyboard.press, file
        self.labels = page.locator(".region:not(.proposal, .hint)")
        self.proposals = page.locator(".proposal")

    @property
    def name(self):
        return Path(self.page.locator("#name").text_content()).name

    def says(self, place, text):
        expect(self.page.locator(place)).to_contain_text(text)
        expect(self.page.locator(place)).to_be_visible()

    def at(self, x, y):
        image = self.page.locator("#image").bounding_box()
        width, height = self.page.eval_on_selector(
            "img[src^=blob]", "i => [i.naturalWidth, i.naturalHeight]"
        )
        return image["x"] + x * image["width"] / width, image["y"] + y * image["height"] / height

    def middle_of(self, box):
        return self.at(box[0] + box[2] / 2, box[1] + box[3] / 2)

    def drag(self, start, end, meanwhile=lambda: None):
        self.page.mouse.move(*self.at(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(*end))
        meanwhile()
        self.page.mouse.up()

    def draw(self, *boxes):
        for x, y, w, h in boxes:
            self.drag((x, y), (x + w, y + h))

    def point_at(self, box):
        self.page.mouse.move(*self.middle_of(box))

    def click(self, box, button="left"):
        self.page.mouse.click(*self.middle_of(box), button=button)

    def touch(self, *moments):
        """Each moment is where the fingers are on the screen. They are lifted after the last."""
        send = self.page.context.new_cdp_session(self.page).send
        kinds = ["touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"]
        for kind, fingers in zip(kinds, [*moments, []], strict=True):
            points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(fingers)]
            send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def look(self):
        self.page.wait_for_timeout(SEEING_MS)

    def leave_with(self, key):
        name = self.page.locator("#name").text_content()
        self.look()
        self.press(key)
        expect(self.page.locator("#name")).not_to_have_text(name)

    def name_class(self, key, name):
        self.press(key)
        self.page.fill("#class-name", name)
        with self.page.expect_response("**/classes"):
            self.press("Enter")
        self.settle()

    def settle(self):
        self.page.wait_for_function(SETTLED, timeout=60_000)

    def shown(self):
        return list(map(tuple, self.page.evaluate(SHOWN)))

    def content(self):
        self.settle()
        return json.loads(self.file.read_text())

    def classes(self):
        return [category["name"] for category in self.content()["categories"]]

    def saved(self, name=None):
        """The picture's labels in the file. Those without a caption are given as bare boxes."""
        self.settle()
        return [box if box[4] else box[:4] for box in stored(self.file, name or self.name)[1]]
