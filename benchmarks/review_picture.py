"""Make docs/review.jpg: the review page, on the demo's clip with a second object.

Usage: python benchmarks/review_picture.py. It needs Chromium on the PATH.
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from playwright.sync_api import expect, sync_playwright
from reviewing import serving
from skimage import data

from motionmask.media.demo import HEIGHT, WIDTH, demo_scene, encode_clip

PICTURE = Path(__file__).parents[1] / "docs" / "review.jpg"
FRAME = 27
PICKS = [
    {"kind": "point", "frame": 18, "x": 240, "y": 132},
    {"kind": "point", "frame": FRAME, "x": 150, "y": 70},
]


def two_objects() -> list[np.ndarray]:
    """A cup comes in from the left, behind the demo's cat."""
    frames, photo = demo_scene()[0], data.coffee()
    oval = np.zeros(photo.shape[:2], np.uint8)
    cv2.ellipse(oval, ((280, 205), (410, 370), 0), [255], cv2.FILLED)
    for index, frame in enumerate(frames):
        place = np.array([[0.22, 0, 88 + 10 * (index - FRAME)], [0, 0.22, 25]])
        inside = cv2.warpAffine(oval, place, (WIDTH, HEIGHT)) > 127
        frame[inside] = cv2.warpAffine(photo, place, (WIDTH, HEIGHT))[inside]
    return frames


def photograph(address: str, cookies: dict[str, str]) -> None:
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 760})
        page.context.add_cookies(
            [{"name": name, "value": value, "url": address} for name, value in cookies.items()]
        )
        page.goto(address)
        expect.set_options(timeout=60_000)
        expect(page.locator("#viewer")).to_have_attribute("aria-busy", "false")
        for key in ["g", *str(FRAME), "Enter"]:
            page.keyboard.press(key)
        expect(page.locator("#timeline")).to_have_attribute("aria-valuenow", str(FRAME))
        page.wait_for_timeout(3000)  # For the timeline to fill in.
        page.screenshot(path=PICTURE, quality=85)


def main() -> None:
    with TemporaryDirectory() as folder:
        clip, corrections = Path(folder, "clip.mp4"), Path(folder, "corrections.json")
        clip.write_bytes(encode_clip(two_objects()))
        corrections.write_text(json.dumps({"version": 1, "corrections": PICKS}))
        with serving(clip, ["--corrections", str(corrections)]) as (client, _):
            photograph(str(client.base_url), dict(client.cookies))
    print(f"{PICTURE}: {PICTURE.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
