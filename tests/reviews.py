"""A running `motionmask review`, and its page as a user sees it."""

import json
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import numpy as np
from commands import PATIENCE, Command, wait_until
from playwright.sync_api import expect
from scenes import Sprite, film, line

SIZE = 160, 120
UPPER = Sprite(line((30, 30), (120, 34), 16), "astronaut", (17, 14))
LOWER = Sprite(line((130, 90), (40, 86), 16), "chelsea", (17, 14))
LATER = Sprite(line((40, 60), (100, 60), 10))
CUT, LENGTH = 16, 26
OPTIONS = "--preset", "fast", "--set", "frames.enlarge=1"
NAME = "<img src=x onerror=alert(1)> '\"$(x) &amp; 猫"


def arguments(folder, out):
    return folder / f"{NAME}.mp4", "-o", out, "--store", folder / "store", *OPTIONS


def two_shots():
    """Two objects pass each other, and after a cut a third moves."""
    return [*film(CUT, UPPER, LOWER)[0], *film(LENGTH - CUT, LATER, photo="rocket")[0]]


class Server:
    def __init__(self, running):
        self.running = running
        line = running.process.stdout.readline()
        assert line, running.process.communicate()[1]
        self.url = line.split()[-1]
        self.address, self.token = self.url.split("/?token=")
        self.client = httpx.Client(base_url=self.address, timeout=PATIENCE, trust_env=False)
        self.client.get("/", params={"token": self.token}).raise_for_status()

    def get(self, name, **query):
        return self.client.get(f"/api/{name}", params=query).raise_for_status().json()

    def post(self, name, body=None):
        return self.client.post(f"/api/{name}", json=body or {})

    def settle(self):
        length = len(self.get("video")["times"])
        wait_until(lambda: not (now := self.get("state"))["work"] and now["filled"] == length)

    def saved(self):
        return json.loads(Path(self.get("video")["file"]).read_text())["corrections"]


@contextmanager
def serving(*arguments, **environment):
    quiet = () if "BROWSER" in environment else ("--no-browser",)
    with Command().start("review", *arguments, *quiet, **environment) as running:
        server = Server(running)
        with closing(server.client):
            yield server


class Page:
    def __init__(self, page):
        self.page = page

    def __call__(self, selector):
        return self.page.locator(selector)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, keys):
        for key in keys.split():
            self.page.keyboard.press(key)

    def go_to(self, frame):
        self.press(f"g {' '.join(str(frame))} Enter")
        self.shows(frame)

    def shows(self, frame):
        expect(self("#timeline")).to_have_attribute("aria-valuenow", str(frame))
        expect(self("#viewer")).to_have_attribute("aria-busy", "false")

    def settle(self, corrections):
        expect(self("#corrections li")).to_have_count(corrections)
        expect(self("#status")).to_have_text("Saved")
        expect(self("#viewer")).to_have_attribute("aria-busy", "false")
        expect(self("#alert")).to_be_hidden()

    def ids(self):
        rows = self("#objects button").all_inner_texts()
        return [int(row.split()[1]) for row in rows]

    def on_screen(self, x, y):
        """Where a source pixel lies, while the frame is fitted."""
        box = self("#viewer").bounding_box()
        scale = min((box["width"] - 20) / SIZE[0], (box["height"] - 20) / SIZE[1])
        left, top = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        return left + (x - SIZE[0] / 2) * scale, top + (y - SIZE[1] / 2) * scale

    def click(self, place, **options):
        self.page.mouse.click(*self.on_screen(*place), **options)

    def drag(self, start, end):
        mouse = self.page.mouse
        mouse.move(*self.on_screen(*start))
        mouse.down()
        mouse.move(*self.on_screen(*end), steps=4)
        mouse.up()

    def colour_at(self, place):
        return self.pixel("#viewer", *self.on_screen(*place))

    def pixel(self, canvas, x, y):
        read = """async (canvas, [x, y]) => {
            await new Promise(requestAnimationFrame);
            const box = canvas.getBoundingClientRect();
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, Math.round(box.x - x), Math.round(box.y - y));
            return [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
        }"""
        return np.array(self(canvas).evaluate(read, [x, y]))

    def on_timeline(self, frame, y):
        box = self("#timeline").bounding_box()
        return box["x"] + 86 + (frame + 0.5) / LENGTH * (box["width"] - 98), box["y"] + y


@contextmanager
def visiting(browser, url, allowed=()):
    """The page must raise no error or dialog, and ask nobody else for anything."""
    page, trouble, requests = browser.new_page(), [], []
    expect.set_options(timeout=30_000)
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: trouble.append(str(what)))
    page.on("request", lambda request: requests.append(request.url))
    try:
        page.goto(url)
        expect(page.locator("#viewer")).to_have_attribute("aria-busy", "false")
        address = page.url.partition("#")[0]
        yield Page(page)
        assert [each for each in requests if not each.startswith((address, url, "data:"))] == []
        assert [each for each in trouble if not any(word in each for word in allowed)] == []
    finally:
        page.close()
