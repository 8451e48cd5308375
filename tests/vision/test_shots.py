import numpy as np
import pytest
from clips import texture

from motionmask.media.search import find_sources
from motionmask.media.sources import decode
from motionmask.tasks.stages.common.frames import Shots
from motionmask.vision.common.shots import frame_changes, number_shots


def cuts(frames):
    shots = number_shots(frame_changes(frames), **Shots().model_dump())
    return (np.flatnonzero(np.diff(shots)) + 1).tolist()


def pan(length, seed, speed=3):
    scene = texture(160 + length * speed, 90, seed=seed)
    return [scene[:, step * speed :][:, :160] for step in range(length)]


def test_cuts_are_found_even_around_a_single_frame():
    assert cuts(pan(9, 0) + pan(1, 1) + pan(8, 2) + pan(2, 3)) == [9, 10, 18]


def test_a_jump_in_exposure_a_jerk_and_noise_on_black_are_no_cuts():
    frames = pan(12, 0)
    noise = np.random.default_rng(0).integers(0, 9, (6, 90, 160, 3), np.uint8)

    assert cuts(frames[:6] + [frame // 2 for frame in frames[6:]]) == []
    assert cuts([frames[0]] * 5 + [frames[2]] * 5) == []
    assert cuts([noise[0]] * 3 + [noise[1]] * 3) == []


@pytest.mark.parametrize(
    ("name", "expected"), [("bikes.mp4", [30, 76, 137, 187, 242]), ("dogs-jump.mp4", [])]
)
def test_real_videos(data, name, expected):
    [source] = find_sources([data / "videos" / name])
    assert cuts(frame.image for frame in decode(source)) == expected
