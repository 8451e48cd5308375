"""A folder of short videos whose results are stored already, so that commands start no server."""

import shutil

import pytest
from clips import write_video
from scenes import Sprite, film, line
from tiny import run_inline

from motionmask.tasks.pipeline.settings import load_settings

SETTINGS = {"frames.enlarge": 1}
OPTIONS = "--preset", "fast", "--set", "frames.enlarge=1"
KEYWORDS = {"preset": "fast", "settings": SETTINGS}
LENGTH = 12
UPPER = Sprite(line((30, 30), (120, 34), LENGTH), "astronaut", (17, 14))
LOWER = Sprite(line((130, 90), (40, 86), LENGTH), "chelsea", (17, 14))
VIDEOS = {
    "pair": [UPPER, LOWER],
    "a/=1+1 <b>#?": [UPPER],
    "b/=1+1 <b>#?": [LOWER],
    "still": [],
}
"""The names collide, and are a formula, markup and parts of an address."""


@pytest.fixture(scope="session")
def stored_batch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    for name, sprites in VIDEOS.items():
        (path := folder / "clips" / f"{name}.mp4").parent.mkdir(parents=True, exist_ok=True)
        write_video(path, film(LENGTH, *sprites, pan=(1, 0))[0])
        run_inline(path, load_settings("fast", overrides=SETTINGS), store=folder / "store")
    return folder


@pytest.fixture
def batch(stored_batch, command, tmp_path):
    """`command`, in a folder that has those videos in `clips`."""
    shutil.copytree(stored_batch, tmp_path, dirs_exist_ok=True)
    return command


def place(sprite, frame):
    return {"frame": frame, "x": sprite.path[frame][0], "y": sprite.path[frame][1]}
