"""Edited and composed footage gets the masks that the clean footage does."""

from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest
from clips import texture
from PIL import Image
from scenes import Sprite, film, line, overlaps
from tiny import load_settings, run_inline

import motionmask
from motionmask.measures.events import find_events

FRAMES, [TRUTH] = film(14, Sprite(line((55, 62), (100, 66), 14)), pan=(2, 0))


def overlap(frames, truth):
    return overlaps(motionmask.segment_frames(frames), truth).mean()


@pytest.fixture(scope="module")
def clean():
    return overlap(FRAMES, TRUTH)


def in_a_window(frames, truth):
    screen = np.repeat(texture(240, 170, seed=5)[None], len(frames), axis=0)
    screen[:, 30:150, 50:210] = frames
    return screen, np.pad(truth, [(0, 0), (30, 20), (50, 30)])


def through_a_round_lens(frames, truth):
    inside = cv2.circle(np.zeros((120, 160), np.uint8), (80, 60), 66, 1, -1)
    return np.maximum(frames, 45) * inside[..., None], truth


def with_flashes(frames, truth):
    frames[[4, 9]] = cv2.convertScaleAbs(
        frames[[4, 9]].reshape(240, 160, 3), alpha=2.5, beta=30
    ).reshape(2, 120, 160, 3)
    return frames, truth


def with_subtitles(frames, truth):
    for time, frame in enumerate(frames):
        text = "Are we there yet?" if time < 8 else "Almost, I think."
        for colour, width in [(0, 3), (255, 1)]:
            cv2.putText(frame, text, (22, 113), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (colour,) * 3, width)
        cv2.rectangle(frame, (132, 6), (154, 18), (200, 30, 30), -1)
        cv2.putText(frame, "TV", (136, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255,) * 3)
    return frames, truth


@pytest.mark.parametrize("edit", [in_a_window, through_a_round_lens, with_flashes, with_subtitles])
def test_an_edit_costs_little(clean, edit):
    assert overlap(*edit(np.array(FRAMES), TRUTH)) > clean - 0.05


def test_bursts_share_a_background_and_each_is_an_event(tmp_path):
    places = [
        (x + 14 * step, y)
        for x, y in [(30, 40), (95, 85), (35, 88), (100, 35)]
        for step in range(3)
    ]
    frames, [truth] = film(12, Sprite(places, radii=(18, 14)))
    for index, frame in enumerate(frames):
        exif = Image.Exif()
        exif[274] = 1
        taken = datetime(2027, 1, 1) + timedelta(minutes=15 * (index // 3), seconds=index % 3)
        exif.get_ifd(0x8769)[36867] = taken.strftime("%Y:%m:%d %H:%M:%S")
        Image.fromarray(np.uint8(frame * (1 - index // 3 / 15))).save(
            tmp_path / f"{index}.png", exif=exif
        )

    clip = run_inline(tmp_path, load_settings(overrides={"frames.enlarge": 1}))

    assert clip.stack("background.known", clip.frames).all()
    assert overlaps(clip.stack("masks.mask", clip.frames) > 0, truth).mean() > 0.85
    ids = [np.unique(each[each > 0]) for each in clip.stack("objects.id", clip.frames)]
    events = find_events(clip.frames, clip.stack("shots.time", clip.frames), ids)
    assert [(each.start, each.end) for each in events] == [(t, t + 3) for t in range(0, 3600, 900)]
    assert [each.ids for each in events] == [{1}, {2}, {3}, {4}]
