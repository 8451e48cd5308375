"""The presets `default` and `fast` on ordinary footage: small scenes with a known answer."""

import cv2
import numpy as np
import pytest
from scenes import Sprite, film, line, overlaps, panned
from tiny import run_inline

from motionmask.media.sources import Source
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.stages.default.camera import LONGEST_GAP

PAUSE = load_settings("default").as_dict()["consensus"]["pause"]


@pytest.fixture(params=["default", "fast"])
def segment(request):
    def masks(frames, overrides=None, **options):
        """At the frames' own size."""
        settings = load_settings(request.param, overrides=overrides)
        clip = run_inline(Source.of_arrays(list(frames)), settings, outputs=["masks"], **options)
        scores = (cv2.resize(clip.read("masks.score", t), clip.source_size) for t in clip.frames)
        return np.stack([score > 0.5 for score in scores])

    return masks


def crossing(count):
    return Sprite(line((35, 50), (120, 70), count))


@pytest.mark.parametrize(
    ("photo", "camera"),
    [("coffee", {}), ("rocket", {"pan": (-2, 0.5)}), ("chelsea", {"zoom": 1.01, "flicker": 0.03})],
)
def test_finds_an_object_over_a_photograph(segment, photo, camera):
    frames, [truth] = film(16, crossing(16), photo=photo, **camera)
    assert overlaps(segment(frames), truth).min() > 0.85


@pytest.mark.parametrize("size", [(160, 120), (320, 240)])
def test_finds_a_flat_shape_on_a_blank_ground(segment, size):
    """`default` measures the larger size as it is, with no resampling to soften the edges."""
    _, [truth] = film(10, Sprite(line((50, 50), (60, 54), 10), radii=(26, 26)), size=size)
    frames = np.where(truth[..., None], np.uint8([30, 90, 220]), np.uint8(200))
    assert overlaps(segment(frames), truth).min() > 0.9


def test_finds_an_object_that_fills_half_the_frame(segment):
    large = Sprite(line((70, 60), (92, 64), 12), radii=(60, 48))
    frames, [truth] = film(12, large, pan=(-1, 0))
    assert overlaps(segment(frames), truth).min() > 0.65


def test_finds_a_slow_object(segment):
    frames, [truth] = film(12, Sprite(line((70, 60), (73, 61), 12)))
    assert overlaps(segment(frames), truth).min() > 0.8


@pytest.mark.parametrize(
    ("photo", "camera"),
    [
        ("astronaut", {"noise": 0}),
        ("rocket", {"noise": 10}),
        ("astronaut", {"flicker": 0.15}),
        ("astronaut", {"pan": (5.3, -1.6)}),
        ("rocket", {"zoom": 1.03}),
    ],
    ids=str,
)
def test_a_still_scene_gives_empty_masks(segment, photo, camera):
    frames, _ = film(8, photo=photo, **camera)
    assert not segment(frames).any()


def test_finds_several_objects_of_different_sizes_and_speeds(segment):
    slow = Sprite(line((125, 92), (112, 90), 14), "chelsea", radii=(13, 12))
    frames, truths = film(14, Sprite(line((30, 30), (110, 36), 14)), slow, photo="rocket")
    masks = segment(frames)
    assert overlaps(masks, truths.any(axis=0)).min() > 0.8
    assert min(masks[truth].mean() for truth in truths) > 0.85


def test_an_object_that_leaves_has_no_ghost_and_is_found_again(segment):
    path = line((90, 50), (185, 50), 14) + [(200, 60)] * 8 + line((185, 75), (90, 75), 14)
    frames, [truth] = film(len(path), Sprite(path))
    masks, areas = segment(frames), truth.sum(axis=(1, 2))
    assert not masks[areas == 0].any()
    assert overlaps(masks, truth)[areas > 0.9 * areas.max()].min() > 0.8


@pytest.mark.slow
def test_a_pause_of_twice_the_setting_is_bridged(segment):
    stop = (80, 60)
    path = line((35, 50), stop, 12) + [stop] * (2 * PAUSE - 2) + line(stop, (125, 50), 12)
    frames, [truth] = film(len(path), Sprite(path))
    assert overlaps(segment(frames), truth).min() > 0.75


@pytest.mark.slow
def test_an_object_that_stays_is_kept_for_the_pause_and_then_let_go(segment):
    path = line((35, 50), (80, 60), 12) + [(80, 60)] * (LONGEST_GAP + PAUSE + 6)
    frames, [truth] = film(len(path), Sprite(panned(path, 0.3)), pan=(0.3, 0))  # No background.
    masks = segment(frames)
    assert overlaps(masks, truth)[: 10 + PAUSE].min() > 0.75
    assert not masks[-3:].any()


def test_an_object_is_kept_while_it_pauses_and_another_moves_on(segment):
    stop = (80, 90)
    waiting = Sprite(line((35, 88), stop, 10) + [stop] * 14 + line(stop, (125, 88), 10), "chelsea")
    frames, truths = film(34, Sprite(line((25, 28), (135, 32), 34)), waiting, photo="rocket")
    assert overlaps(segment(frames), truths.any(axis=0)).min() > 0.75


@pytest.mark.parametrize("copies", [2, 3, [1, 1, 1, 2] * 2])
def test_repeated_frames_do_not_make_the_mask_blink(segment, copies):
    frames, [truth] = film(8, Sprite(line((50, 50), (90, 60), 8)), pan=(1, 0))
    masks = segment(frames.repeat(copies, axis=0))
    assert overlaps(masks, truth.repeat(copies, axis=0)).min() > 0.75


def test_nothing_crosses_a_cut(segment):
    moving, [truth] = film(10, crossing(10))
    posed, _ = film(8, Sprite([(120, 70)] * 8), photo="rocket")
    masks = segment(np.concatenate([moving, posed]))
    assert overlaps(masks[:10], truth).min() > 0.8
    assert not masks[10:].any()


@pytest.mark.slow
def test_windows_leave_no_seam(segment):
    frames, _ = film(30, crossing(30), pan=(-1, 0))
    assert overlaps(segment(frames, {"consensus.window": 12}), segment(frames)).min() > 0.9


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("size", [(32, 32), (45, 33)])
def test_the_shortest_and_smallest_clips_keep_their_background(segment, count, size):
    frames, [truth] = film(count, Sprite(line((13, 15), (17, 16), count), radii=(7, 6)), size=size)
    masks = segment(frames)
    assert masks[~truth].mean() < 0.1
    assert masks.any() == (count > 1)


def test_flat_frames_give_empty_masks(segment):
    assert not segment(np.zeros((3, 32, 32, 3), np.uint8)).any()


def test_a_given_mask_picks_its_object_through_all_windows(segment):
    other = Sprite(line((130, 92), (50, 90), 24), "chelsea")
    frames, [truth, _] = film(24, Sprite(line((30, 30), (120, 34), 24)), other, photo="rocket")
    masks = segment(frames, {"consensus.window": 12}, given={9: truth[9]})
    assert overlaps(masks, truth).min() > 0.8
    assert overlaps(masks, truth)[9] > 0.97


def test_a_given_mask_is_followed_though_its_object_never_moves(segment):
    frames, [truth] = film(30, Sprite(line((100, 60), (71, 60), 30)), photo="rocket", pan=(1, 0))
    assert overlaps(segment(frames, given={0: truth[0]}), truth).min() > 0.8
