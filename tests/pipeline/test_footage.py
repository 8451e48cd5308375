"""People's own files, through the whole command. `tests/media` has each format's details."""

from pathlib import Path

import numpy as np
import pytest
from clips import moving_square, write_video
from PIL import Image
from tiny import HU

import motionmask
from motionmask.media.formats.masks import read_mask
from motionmask.media.formats.names import list_images


def masks_of(name):
    return np.array([read_mask(path) for path in list_images(Path("out/masks", name))])


def test_odd_videos_get_one_mask_a_frame_as_a_player_shows_it(pipeline):
    frames, truth = moving_square(8)
    write_video("in/phone.mov", [np.rot90(frame, -1) for frame in frames], rotation=90)
    write_video("in/uneven.webm", frames, times=[0, 0.03, 0.1, 0.12, 0.3, 0.31, 0.4, 0.9])
    write_video("in/wide pixels.mp4", [frame[:, ::2] for frame in frames], aspect=2)
    write_video("in/one.mkv", frames[:1])
    write_video("in/tiny.gif", [frame[::8, ::8] for frame in frames[:2]])

    pipeline("segment", "in", "-o", "out", "--export", "preview", *HU)

    for name in ("phone", "uneven", "wide pixels"):
        masks = masks_of(name)
        assert masks.shape == (8, 64, 96)
        assert (masks & truth).sum() / (masks | truth).sum() > 0.7
    assert masks_of("one").shape == (1, 64, 96)
    assert masks_of("tiny").shape == (2, 8, 12)


def test_4k_is_worked_on_at_480p_and_comes_out_at_4k(pipeline):
    frames = [
        frame.repeat(10, axis=0).repeat(10, axis=1) for frame in moving_square(2, 384, 216)[0]
    ]
    write_video("4k.mp4", frames, options={"preset": "ultrafast"})

    pipeline("segment", "4k.mp4", "-o", "out", *HU)

    assert Image.open("out/masks/4k/00001.png").size == (3840, 2160)
    assert motionmask.open("4k.mp4", "hu2018")["frames"].image.shape == (2, 480, 854, 3)


@pytest.mark.parametrize("preset", ["default", "hu2018", "zhang2016"])
def test_repeated_frames_do_not_make_the_mask_blink(preset):
    frames, truth = (
        np.repeat(each, [1, 2, 1, 3, 1, 2, 1, 4, 1, 2], 0) for each in moving_square(10)
    )

    masks = motionmask.segment_frames(frames, preset)

    assert ((masks & truth).sum(axis=(1, 2)) / (masks | truth).sum(axis=(1, 2))).min() > 0.6
