"""Installing opencv-python over the contrib build removes the contrib modules."""

import numpy as np
import pytest
from clips import moving_square
from scenes import overlaps

import motionmask


@pytest.fixture(autouse=True)
def without_contrib(monkeypatch):
    for module in ("ximgproc", "optflow"):
        monkeypatch.delattr(f"cv2.{module}", raising=False)


@pytest.mark.parametrize("preset", ["default", "fast", "hu2018", "zhang2016"])
def test_the_presets_need_no_contrib_module(preset):
    frames, truth = moving_square(10)
    masks = motionmask.segment_frames(frames, preset, settings={"frames.enlarge": 1})
    assert overlaps(masks, np.array(truth)).mean() > 0.5


def test_deepflow_says_how_to_get_it_back():
    with pytest.raises(motionmask.UsageError, match="pip install --force-reinstall"):
        motionmask.segment_frames(moving_square(2)[0], settings={"flow.method": "deepflow"})
