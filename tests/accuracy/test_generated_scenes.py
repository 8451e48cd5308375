"""The default preset on the generator's scenes, with seeds and photographs that it has not met."""

import cv2
import numpy as np
import pytest
from scenes import overlaps
from tiny import run_inline

from motionmask.media.sources import Source
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.training.materials import Materials
from motionmask.training.scenes import Scene

pytestmark = pytest.mark.slow

SEEDS = range(10**6, 10**6 + 3)


def masks_and_truth(seed, traits):
    scene = Scene(seed, traits, Materials.built_in())
    step = 6 if "close-up" in traits else 1  # Or it may not move by a pixel in so few frames.
    frames, truth = zip(*(scene.render(step * time) for time in range(-4, 4)), strict=True)
    settings = load_settings("default", overrides={"frames.enlarge": 1})
    clip = run_inline(Source.of_arrays(list(frames)), settings, outputs=["masks"])
    scores = [cv2.resize(clip.read("masks.score", t), clip.source_size) for t in clip.frames]
    return np.array(scores) > 0.5, np.array(truth) > 0.5


@pytest.mark.parametrize(
    "traits",
    [
        ("turning", "jointed", "followed"),
        ("parallax", "shadows"),
        ("tripod", "drawn"),
        ("tripod", "swift"),
        pytest.param(
            ("turning", "close-up"),
            marks=pytest.mark.xfail(reason="Two of these slow, large cut-outs are missed."),
        ),
        ("tripod", "snow", "night"),
    ],
    ids=", ".join,
)
def test_movers_are_found(traits):
    scores = [overlaps(*masks_and_truth(seed, {"movers", *traits})).mean() for seed in SEEDS]
    assert np.mean(scores) > 0.7, scores


@pytest.mark.parametrize(
    "traits",
    [
        ("orbit",),
        ("parallax", "far apart", "subject"),
        ("turning", "water", "leaves"),
        ("tripod", "bush", "clouds"),
        ("tripod", "night", "headlights", "hunting focus"),
        ("turning", "wide lens", "rolling shutter", "logo"),
    ],
    ids=", ".join,
)
def test_scenery_is_not_masked(traits):
    shares = [masks_and_truth(seed, set(traits))[0].mean() for seed in SEEDS]
    assert np.mean(shares) < 0.005, shares
