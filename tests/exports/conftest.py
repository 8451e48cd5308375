"""A clip to export, and where to. Tests that take `out` run on a disk and on a real S3 server."""

import pytest
from clips import beep, moving_square, write_video

from motionmask.media.sources import Source

FRAMES, _ = moving_square(6)


@pytest.fixture
def source(tmp_path):
    return Source("cam/clip", write_video(tmp_path / "clip.mp4", FRAMES, sound=beep(0.3, at=0.1)))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "out"


@pytest.fixture(params=["folder", "bucket"])
def out(request):
    return request.getfixturevalue(request.param)
