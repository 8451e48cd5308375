"""Which frames count as idle."""

import cv2
import numpy as np
import pytest
from scenes import Sprite, film, line, swaying

from motionmask.tasks.stages.common.idle import Idle, idle_finder

AWAY, STOP = (-40, 60), (80, 60)


def activity(frames, **settings):
    finder = idle_finder(Idle(**settings))
    for start in range(0, len(frames), 8):
        finder.add(list(frames[start : start + 8]))
    return finder.finish()


def idle_frames(frames, **settings):
    return activity(frames, **settings).idle


def scene(*parts, **sprite):
    path = [point for part in parts for point in part]
    frames, [truth] = film(len(path), Sprite(path, **sprite), noise=3)
    return frames, truth.any(axis=(1, 2))


def test_noise_flicker_and_slow_light_are_idle():
    frames, _ = film(160, flicker=0.06, noise=5)
    time, rows, columns = np.ogrid[:160, :120, :160]
    bands = 1 + 0.08 * np.sin(rows / 9 + 2.1 * time)
    dusk = 1 - 0.5 * time / 160 * columns / 160
    lit = (frames * (bands * dusk)[..., None]).clip(0, 255).astype(np.uint8)

    assert idle_frames(lit)[8:].all()


@pytest.mark.parametrize("motion", [{"pan": (0.1, 0)}, {"pan": (0, 2)}, {"zoom": 1.002}], ids=str)
def test_a_moving_camera_is_never_idle(motion):
    assert not idle_frames(film(64, **motion)[0]).any()


@pytest.mark.parametrize(
    ("path", "radii"),
    [
        (line((-3, 30), (163, 40), 30), (2, 2)),
        ([STOP], (19, 15)),
        (line((-19, 60), (-9, 60), 100) + line((-9, 60), (-19, 60), 100), (19, 15)),
        (line(AWAY, STOP, 10) + [STOP] * 200 + line(STOP, AWAY, 10), (19, 15)),
        (line(AWAY, STOP, 10) + [STOP] * 200 + line(STOP, AWAY, 10), (3, 3)),
    ],
    ids=["small", "in one frame", "slow", "resting", "small and resting"],
)
def test_an_object_is_active_and_the_time_around_it_idle(path, radii):
    frames, shown = scene([AWAY] * 63, path, [AWAY] * 64, radii=radii)
    idle = idle_frames(frames)

    # The slow one shows a pixel or two for its first and last frames.
    clear = np.flatnonzero(shown)[slice(10, -10) if len(path) == 200 else slice(None)]
    assert not idle[clear].any()
    assert idle[:48].all()
    assert idle[-48:].all()


@pytest.mark.parametrize("after", [4, 160])
def test_what_rests_from_the_first_frame_and_leaves_is_not_idle(after):
    frames, shown = scene([STOP] * 240, line(STOP, AWAY, 10), [AWAY] * after)
    idle = idle_frames(frames)

    assert not idle[shown].any()
    assert idle[320:].all()


def test_white_on_a_bright_sky_is_active():
    frames = np.full((80, 120, 160, 3), 232, np.uint8)
    for time in range(80):
        frames[time, 50:60, 2 * time : 2 * time + 16] = 255
    assert not idle_frames(frames).any()


def test_what_rests_for_too_long_joins_the_scene():
    frames, _ = scene([AWAY] * 160, line(AWAY, STOP, 10), [STOP] * 190)
    idle = idle_frames(frames, rest=120)

    assert not idle[165:285].any()
    assert idle[:144].all()
    assert idle[312:].all()


def test_footage_is_idle_again_after_a_cut():
    idle = idle_frames(np.concatenate([film(68)[0], film(68, photo="rocket")[0]]))

    assert not idle[66:70].any()
    assert idle[88:].all()


def test_an_object_is_located_once_the_scene_has_been_seen_empty():
    frames, _ = scene([AWAY] * 8, [STOP], [AWAY] * 80, [STOP] * 2, [AWAY] * 5)
    boxes = activity(frames).boxes.reshape(-1, 4) * (160, 120, 160, 120)

    assert boxes[8].tolist() == [0, 0, 160, 120]
    assert boxes[89] == pytest.approx([80 - 19, 60 - 15, 80 + 20, 60 + 16], abs=2)
    assert not boxes[92].any()


def with_clock(frames):
    for time, frame in enumerate(frames):
        cv2.putText(frame, f"12:07:{time // 10:02}", (4, 112), 0, 0.35, (255, 255, 255))
    return frames


def shaken(frames):
    offsets = np.random.default_rng(2).integers(-1, 2, (len(frames), 2))
    return np.stack(
        [np.roll(f, at, (0, 1))[2:-2, 2:-2] for f, at in zip(frames, offsets, strict=True)]
    )


@pytest.mark.parametrize(
    "spoil",
    [lambda frames: swaying(frames, period=23), with_clock, shaken],
    ids=["leaves", "clock", "shake"],
)
def test_a_restless_scene_is_idle_but_for_whoever_crosses_it(spoil):
    frames, shown = scene([AWAY] * 200, line((-15, 85), (175, 80), 24), [AWAY] * 120, radii=(9, 12))
    idle = idle_frames(spoil(frames))

    assert not idle[shown].any()
    assert idle[96:176].all()
    assert idle[272:].all()


def test_a_sitter_who_only_sways_is_not_idle():
    path = [(80 + 4 * np.sin(time / 6), 80) for time in range(200)]
    assert not idle_frames(scene(path, radii=(36, 45))[0]).any()


def test_nothing_is_idle_if_that_is_switched_off():
    assert not idle_frames(film(48)[0], skip=False).any()
