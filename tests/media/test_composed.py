"""A picture within a larger frame: a window on a screen, or a round one on black."""

import cv2
import numpy as np
import pytest
from clips import moving_square, texture, write_video
from planning import has_its_old_key, plan
from scenes import Sprite, film, line

from motionmask.media.sources import Source

PAN, _ = film(12, Sprite(line((50, 60), (80, 64), 12)), pan=(2, 0))
SCREEN = texture(320, 200, seed=5)


def on_screen(clip, left, top):
    frames = np.repeat(SCREEN[None], len(clip), axis=0)
    frames[:, top : top + 120, left : left + 160] = clip
    return frames


def survey(frames):
    return plan(Source.of_arrays(frames)).source.survey


@pytest.mark.parametrize("place", [(100, 50), (0, 40), (160, 80)])
def test_a_window_is_found_beside_a_pointer(tmp_path, place):
    scene = texture(184, 120, seed=1)
    frames = on_screen([scene[:, 2 * time :][:, :160] for time in range(12)], *place)
    for time, frame in enumerate(frames):
        frame[8:14, 20 + 9 * time :][:, :5] = 255
    path = write_video(tmp_path / "a.mp4", frames, options={"crf": "23"})
    assert plan(path).source.box == pytest.approx((*place, 160, 120), abs=8)
    assert not has_its_old_key(path)


def test_a_window_may_have_a_plain_sky():
    clip = np.array(PAN)
    for time, frame in enumerate(clip):
        skyline = 25 + 20 * np.sin((np.arange(160) + 2 * time) / 13)
        frame[np.arange(120)[:, None] < skyline] = 200
    left, top, width, height = survey(on_screen(clip, 100, 50)).picture
    assert (left, width, top + height) == pytest.approx((100, 160, 170), abs=2)
    assert 48 <= top <= 58


def test_what_moves_beside_a_screen_or_over_a_still_scene_makes_no_window():
    room = on_screen(np.concatenate([PAN, PAN[::-1]]), 140, 20)
    for time, frame in enumerate(room[18:]):
        frame[120:180, 10 + 9 * time :][:, :25] = 0
    squares = [moving_square(count, 192, 128)[0] for count in (8, 40, 110)]
    rising = [SCREEN.copy() for _ in range(12)]
    for time, frame in enumerate(rising):
        frame[150 - 4 * time :, 80:240] = PAN[0][: 50 + 4 * time]
    for frames in (room, *squares, rising):
        assert survey(frames).picture is None


def through_lenses(*centres, radius=60):
    inside = np.zeros((120, 160 * len(centres)), np.uint8)
    for centre in centres:
        cv2.circle(inside, centre, radius, 1, -1)
    bright = np.tile(np.array(PAN), (1, 1, len(centres), 1)) // 2 + 60
    return bright * inside[..., None], inside > 0


@pytest.mark.parametrize(
    ("centres", "radius"), [([(80, 60)], 60), ([(80, 60)], 85), ([(80, 60), (240, 60)], 60)]
)
def test_the_black_around_round_pictures_is_left_out(tmp_path, centres, radius):
    frames, inside = through_lenses(*centres, radius=radius)
    for time, frame in enumerate(frames):
        cv2.putText(frame, str(time % 10), (1, 9), cv2.FONT_HERSHEY_PLAIN, 0.6, (255,) * 3)
    source = plan(write_video(tmp_path / "a.mp4", frames)).source
    analysed = np.zeros_like(inside)
    analysed[source.box.slices] = source.area_mask
    assert (analysed & ~inside).sum() < 0.003 * inside.sum()
    assert analysed.sum() > 0.85 * inside.sum()


def test_the_dark_is_no_surround_if_it_fades_in_or_something_moves_there():
    frames, _ = through_lenses((80, 60))
    y, x = np.ogrid[-60:60, -80:80]
    lamp = np.array(PAN) * np.exp(-(x * x + y * y) / 2500)[..., None]
    frames[-1, 100:106, 4:10] = 200
    for each in (lamp.astype(np.uint8), frames):
        assert survey(each).surround is None
