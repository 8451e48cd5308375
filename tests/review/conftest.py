"""A review that runs behind the real command, on a clip with an awkward name."""

import pytest
from clips import write_video
from reviews import NAME, arguments, serving, two_shots


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    write_video(folder / f"{NAME}.mp4", two_shots())
    return folder


@pytest.fixture(scope="module")
def running(folder):
    with serving(*arguments(folder, folder / "out")) as server:
        yield server


@pytest.fixture
def server(running):
    while running.post("undo").is_success:
        pass
    running.post("choose")
    running.settle()
    return running
