import numpy as np
import pytest
from clips import moving_square, texture
from skimage import data as photographs
from tiny import run_inline

from motionmask.media.sources import Source
from motionmask.scoring.metrics import region_similarity
from motionmask.tasks.pipeline.settings import load_settings


def solve(frames, given=None, **overrides):
    settings = load_settings("zhang2016", overrides=overrides)
    return run_inline(Source.of_arrays(frames), settings, given=given, outputs=["masks"])


def masks_of(clip):
    return clip.stack("masks.mask", clip.frames) > 0


def worst_overlap(clip, truth):
    return min(map(region_similarity, masks_of(clip), truth))


@pytest.mark.parametrize("method", ["slic", "turbopixels"])
def test_a_moving_square_is_found_in_every_window(method):
    frames, truth = moving_square(16, 160, 120)
    clip = solve(frames, **{"graphcut.window": 12, "superpixels.method": method})
    assert worst_overlap(clip, truth) > 0.85


@pytest.mark.parametrize("pan", [0, 3])
def test_noise_on_a_plain_sky_is_no_object(pan):
    random, photograph = np.random.default_rng(0), photographs.rocket()
    views = [photograph[:240, pan * t : pan * t + 320] for t in range(4)]
    frames = [(view + random.normal(0, 4, view.shape)).clip(0, 255).astype("u1") for view in views]
    assert not masks_of(solve(frames)).any()


@pytest.mark.parametrize(("count", "height", "width"), [(1, 32, 32), (2, 32, 32), (3, 33, 301)])
@pytest.mark.parametrize("contrast", [0, 255])
def test_tiny_still_clips_give_empty_masks(count, height, width, contrast):
    masks = masks_of(solve([texture(width, height, high=contrast)] * count))
    assert masks.shape == (count, height, width)
    assert not masks.any()


@pytest.mark.parametrize("size", [(32, 32), (33, 301)])
def test_two_tiny_frames_with_motion_give_masks_of_their_size(size):
    frames, truth = moving_square(12, *size)
    assert masks_of(solve(frames[:2])).shape == np.shape(truth[:2])


def test_a_given_mask_holds_a_still_object_through_chained_windows():
    (frame, *_), (truth, *_) = moving_square(2, 160, 120)
    clip = solve([frame] * 24, given={11: truth}, **{"graphcut.window": 8})
    assert np.array_equal(masks_of(clip)[11], truth)
    assert worst_overlap(clip, [truth] * 24) > 0.85


def test_nothing_crosses_a_cut():
    moving, truth = moving_square(12, 160, 120)
    still = moving_square(2, 160, 120, seed=5)[0][0][::-1]
    clip = solve([*moving, *[still] * 6], given={11: truth[11]})
    assert clip.shot(12) == range(12, 18)
    assert not masks_of(clip)[12:].any()
    assert not clip.read("contacts.share", 11).any()
    assert np.array_equal(clip.read("appearance.recalled", 12), clip.read("appearance.own", 12))


@pytest.mark.parametrize("history", [0, 5])
def test_history_switches_the_non_local_update(history):
    clip = solve(moving_square(4)[0], **{"appearance.history": history})
    own, recalled = clip.read("appearance.own", 3), clip.read("appearance.recalled", 3)
    assert np.array_equal(own, recalled) == (history == 0)


def test_flow_and_superpixels_are_those_of_hu2018():
    ours, theirs = (load_settings(preset).sections for preset in ("zhang2016", "hu2018"))
    assert all(ours[stage] == theirs[stage] for stage in ("frames", "flow", "superpixels"))
