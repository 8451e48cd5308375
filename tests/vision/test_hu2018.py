"""The stages together, on scenes with a known answer."""

import numpy as np
import pytest
from clips import moving_square, texture
from scenes import Sprite, film, line, overlaps
from tiny import run_inline

from motionmask.media.sources import Source
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.stages.hu import window_graph
from motionmask.vision.hu.diffusion import stretch


def solve(frames, overrides=None, given=None):
    settings = load_settings("hu2018", overrides=overrides or {})
    return run_inline(Source.of_arrays(frames), settings, given=given, outputs=["masks"])


def masks_of(clip):
    return clip.stack("masks.mask", clip.frames) > 0


def worst_overlap(masks, truth):
    return min((a & b).sum() / (a | b).sum() for a, b in zip(masks, truth, strict=True))


@pytest.mark.parametrize("overrides", [{}, {"superpixels.method": "turbopixels"}])
def test_finds_a_moving_square(overrides):
    frames, truth = moving_square(width=97, height=65)
    assert worst_overlap(masks_of(solve(frames, overrides)), truth) > 0.8


@pytest.mark.parametrize("length", [1, 2, 5])
@pytest.mark.parametrize("image", [texture(32, 32), np.zeros((33, 45, 3), np.uint8)])
def test_a_still_scene_has_no_object(image, length):
    clip = solve([image] * length)
    assert clip.stack("diffusion.score", clip.frames).max() < 0.1
    assert not masks_of(clip).any()


@pytest.mark.parametrize("speed", [0, 2])
def test_neither_noise_nor_a_pan_is_an_object(speed):
    scene = texture(180, 96) + np.random.default_rng(0).normal(0, 3, (8, 96, 180, 3))
    frames = [scene[t, :, speed * t : speed * t + 160].clip(0, 255) for t in range(8)]
    assert not masks_of(solve(list(np.uint8(frames)))).any()


def test_nothing_crosses_a_cut():
    frames, truth = moving_square()
    clip = solve([*frames, *[texture(96, 64, seed=5)] * 6], given={11: truth[11]})
    assert clip.shot(0) == range(12)
    assert not clip.stack("saliency.score", range(12, 18)).any()
    assert not masks_of(clip)[12:].any()
    for links in window_graph(clip, load_settings("hu2018").sections["diffusion"]):
        first_shot = 12 * len(clip.read("superpixels.area", 0))
        assert links[:first_shot, first_shot:].sum() + links[first_shot:, :first_shot].sum() < 1e-6


def test_without_links_the_score_is_the_initial_saliency():
    off = {f"diffusion.{name}": False for name in ("temporal", "spatial", "long_range", "focus")}
    clip = solve(moving_square()[0], off | {"diffusion.threshold": 0.5})
    saliency, areas = (
        clip.stack(name, clip.frames) for name in ("saliency.score", "superpixels.area")
    )
    found = stretch(saliency, areas) > 0.5
    assert found.any()
    assert np.array_equal(clip.stack("diffusion.score", clip.frames) > 0.5, found)
    assert np.array_equal(
        clip.read("focus.score", 3) > 0.5, found[3][clip.read("superpixels.labels", 3)]
    )


def test_focused_diffusion_outlines_a_small_object_better():
    frames, truth = film(10, Sprite(line((60, 50), (90, 60), 10), radii=(9, 9)), size=(160, 120))
    coarse = {"superpixels.size": 28, "masks.radius": 0}
    plain, focused = (
        overlaps(masks_of(solve(frames, coarse | {"diffusion.focus": focus})), truth).mean()
        for focus in (False, True)
    )
    assert focused > max(0.7, plain + 0.02)


def test_an_object_is_found_in_frames_that_repeat():
    frames, truth = (np.repeat(each, 2, axis=0) for each in moving_square(8, 160, 120))
    assert worst_overlap(masks_of(solve(list(frames))), truth) > 0.8


def test_a_given_mask_steers_every_window_of_its_shot():
    frames, truth = moving_square(count=1)
    clip = solve(
        frames * 24,
        {"diffusion.window": 8, "diffusion.margin": 2, "focus.window": 12},
        {13: truth[0]},
    )
    masks = masks_of(clip)
    np.testing.assert_array_equal(masks[13], truth[0])
    assert worst_overlap(masks, truth * 24) > 0.8


def test_an_empty_given_mask_is_kept_and_hides_nothing_far_from_it():
    frames, truth = moving_square(count=20)
    masks = masks_of(solve(frames, given={0: np.zeros_like(truth[0])}))
    assert not masks[0].any()
    assert worst_overlap(masks[-3:], truth[-3:]) > 0.7


def test_unlimited_range_equals_a_range_that_covers_the_clip():
    frames = [np.roll(texture(32, 32), t, axis=1) for t in range(6)]
    clips = [solve(frames, o) for o in ({"neighbours.unlimited": True}, {"neighbours.stride": 1})]
    assert clips[0].shot(0) == range(6)
    unlimited, ranged = (clip.stack("neighbours.offset", clip.frames) for clip in clips)
    assert np.mean(np.sort(unlimited) == np.sort(ranged)) > 0.95
