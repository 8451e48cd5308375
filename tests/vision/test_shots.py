import numpy as np
import pytest
from clips import texture

from motionmask.media.search import find_sources
from motionmask.media.sources import decode
from motionmask.tasks.stages.common.frames import Shots
from motionmask.vision.common.shots import ChangeMeter, number_shots


def cuts(frames):
    meter = ChangeMeter()
    meter.add(frames)
    shots = number_shots(np.array(meter.changes), **Shots().model_dump())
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


def edited(frames, blend):
    """Two pans, and so many frames that `blend` makes of both, by how far it has come."""
    first, second = (np.float32(pan(40 + frames, seed, speed=1)) for seed in (0, 1))
    shares = np.clip((np.arange(40 + frames) - 19.5) / frames, 0, 1)
    return [blend(*each).astype(np.uint8) for each in zip(first, second, shares, strict=True)]


def dissolve(first, second, share):
    return first * (1 - share) + second * share


def fade(first, second, share):
    return (first if share < 0.5 else second) * abs(2 * share - 1)


def dip_to_white(first, second, share):
    return 255 - fade(255 - first, 255 - second, share)


@pytest.mark.parametrize("blend", [dissolve, fade, dip_to_white])
@pytest.mark.parametrize("frames", [4, 12, 24])
def test_a_gradual_transition_is_one_cut_near_its_middle(blend, frames):
    assert cuts(edited(frames, blend)) == [pytest.approx(20 + frames / 2, abs=1 + frames / 6)]


@pytest.mark.parametrize("length", [1, 2])
def test_a_flash_is_no_cut_unless_the_shot_ends_in_it(length):
    frames = np.array(pan(12, 0, speed=1) + pan(8, 1))
    frames[5 : 5 + length] = frames[12 - length : 12] = 255
    assert cuts(frames[: 12 - length]) == []
    assert min(cuts(frames)) >= 12 - length


def test_slowly_changing_light_is_no_transition():
    light = np.linspace(0.3, 1, 160)[:, None] ** np.linspace(0, 1.5, 40)[:, None, None, None]
    assert cuts((pan(40, 0, speed=1) * light).astype(np.uint8)) == []


@pytest.mark.parametrize(
    ("name", "expected"), [("bikes.mp4", [30, 76, 137, 187, 242]), ("dogs-jump.mp4", [])]
)
def test_real_videos(data, name, expected):
    [source] = find_sources([data / "videos" / name])
    assert cuts(frame.image for frame in decode(source)) == expected
