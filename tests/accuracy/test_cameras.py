"""The default preset under each kind of camera: generated scenes with a known answer."""

import cv2
import numpy as np
import pytest
from clips import write_video
from PIL import Image
from scenes import Sprite, film, line, overlaps, room, swaying
from tiny import run_inline

import motionmask
from motionmask.media.sources import Source
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.vision.camera.kind import Camera

# Short stretches and small frames, to keep the tests quick.
QUICK = {"frames.enlarge": 1, "background.least_frames": 48, "consensus.pause": 5}


def solve(frames, overrides=QUICK, **options):
    settings = load_settings("default", overrides=overrides)
    clip = run_inline(Source.of_arrays(list(frames)), settings, outputs=["masks"], **options)
    return clip.stack("masks.mask", clip.frames) > 0, clip


def cameras(clip):
    return set(map(Camera, clip.stack("consensus.camera", clip.frames)))


def shaken(frames, masks):
    offsets = np.random.default_rng(2).integers(-2, 3, (len(frames), 2))
    return (
        np.stack(
            [np.roll(each, at, (0, 1))[4:-4, 4:-4] for each, at in zip(x, offsets, strict=True)]
        )
        for x in (frames, masks)
    )


@pytest.mark.parametrize("travel", [1.5, -3])
def test_parallax_is_no_object(travel):
    masks, clip = solve(room(20, travel=travel)[0])

    assert not masks.any()
    assert cameras(clip) == {Camera.TRAVELLING}


@pytest.mark.parametrize("start", [(50, 40), (46, 100)], ids=["across", "followed by the camera"])
def test_a_mover_is_found_amid_parallax(start):
    """The second moves along the epipolar lines, so only the ground behind it gives it away."""
    frames, truth = room(20, travel=2, box=False, sprite=Sprite(line(start, (50, 100), 20)))
    assert overlaps(solve(frames)[0], truth).mean() > 0.75


def test_a_mover_is_found_that_outruns_the_parallax():
    frames, truth = room(12, travel=2.5, sprite=Sprite(line((150, 20), (50, 44), 12)))
    assert overlaps(solve(frames)[0], truth).mean() > 0.75


def test_each_camera_is_told():
    still, [truth] = film(16, Sprite(line((35, 50), (100, 70), 16)))
    assert cameras(solve(still)[1]) == {Camera.FIXED}
    assert cameras(solve(next(shaken(still, truth)))[1]) == {Camera.SHAKING}
    assert cameras(solve(film(16, pan=(2, 0))[0])[1]) == {Camera.TURNING}


@pytest.mark.parametrize("camera", ["fixed", "shaking"])
def test_an_object_stays_in_the_mask_through_a_rest_of_most_of_the_clip(camera):
    stop = (80, 60)
    path = line((-25, 50), stop, 16) + [stop] * 64 + line(stop, (185, 50), 16)
    frames, [truth] = film(len(path), Sprite(path))
    if camera == "shaking":
        frames, truth = shaken(frames, truth)
    masks, clip = solve(frames)

    assert clip.stack("subtraction.used", clip.frames).all()
    assert overlaps(masks, truth)[8:-8].min() > 0.8


def test_a_cameras_dark_outermost_line_is_no_object_while_the_view_drifts():
    frames, _ = film(56, Sprite(line((20, 50), (140, 50), 56)), pan=(0, 0.08))
    frames[:, [0, -1]] //= 4
    masks, clip = solve(frames)

    assert clip.stack("subtraction.used", clip.frames).all()
    assert not masks[:, np.r_[:6, -6:0]].any()


def test_what_was_there_from_the_start_leaves_no_ghost():
    path = [(60, 60)] * 48 + line((60, 60), (185, 50), 12) + [(200, 50)] * 16
    frames, [truth] = film(len(path), Sprite(path))
    masks, _ = solve(frames)

    assert overlaps(masks, truth)[:50].min() > 0.8
    assert not masks[60:].any()


def test_light_that_changes_slowly_or_flickers_is_background():
    frames, [truth] = film(64, Sprite(line((-20, 90), (180, 95), 64)), flicker=0.06)
    time, rows, columns = np.ogrid[:64, :120, :160]
    bands = 1 + 0.08 * np.sin(rows / 9 + 2.1 * time)
    dusk = 1 - 0.4 * time / 64 * columns / 160
    masks, _ = solve((frames * (bands * dusk)[..., None]).clip(0, 255).astype(np.uint8))

    assert overlaps(masks, truth)[12:-12].min() > 0.75
    assert not masks[:, :60].any()


def test_a_cast_shadow_is_background():
    path = line((-20, 40), (180, 45), 64)
    frames, [truth] = film(64, Sprite(path))
    _, [shadow] = film(64, Sprite([(x + 8, y + 34) for x, y in path], radii=(22, 12)))
    shade = np.stack([cv2.GaussianBlur(each.astype(np.float32), (0, 0), 1) for each in shadow])
    masks, _ = solve((frames * (1 - 0.4 * shade * ~truth)[..., None]).astype(np.uint8))

    assert masks[truth].mean() > 0.85
    assert masks[shadow & ~truth].mean() < 0.25


@pytest.mark.parametrize("period", [9, 40])
def test_swaying_foliage_is_background_beside_a_walker(period):
    frames, [truth] = film(80, Sprite(line((-20, 98), (180, 100), 80)))
    masks, _ = solve(swaying(frames, period=period))

    assert overlaps(masks, truth)[12:-12].mean() > 0.8
    assert masks[:, :75].mean() < 0.002


def test_a_speck_is_found_beside_a_large_object():
    speck = Sprite(line((20, 12), (140, 16), 64), "chelsea", radii=(3, 3))
    large = Sprite(line((-40, 80), (200, 80), 64), radii=(36, 30))
    frames, [small, _] = film(64, speck, large, photo="rocket")
    masks, _ = solve(frames)

    assert masks[small].mean() > 0.7


def test_a_close_up_that_never_leaves_its_place_is_whole():
    path = [(80 + 7 * np.sin(t / 9), 95) for t in range(64)]
    frames, [truth] = film(64, Sprite(path, radii=(40, 65)), photo="rocket")
    assert overlaps(solve(frames)[0], truth).mean() > 0.8


def test_a_given_mask_outranks_the_background():
    other = Sprite(line((180, 95), (-20, 95), 56), "chelsea")
    frames, [truth, rest] = film(56, Sprite(line((30, 30), (120, 34), 56)), other, photo="rocket")
    masks, _ = solve(frames, given={20: truth[20]})

    assert overlaps(masks, truth).mean() > 0.75
    assert masks[rest].mean() < 0.1


def test_a_clip_of_a_second_has_a_background_and_shows_a_faint_speck():
    frames = np.full((24, 120, 160, 3), 225, np.uint8)
    truth = film(24, Sprite(line((20, 40), (130, 50), 24), radii=(4, 3)))[1][0]
    frames[truth] = 248
    masks, clip = solve(frames, {"frames.enlarge": 1})

    assert clip.stack("subtraction.used", clip.frames).all()
    assert overlaps(masks, truth).mean() > 0.6


def clouded(frames):
    time, _, columns = np.ogrid[: len(frames), :1, :160]
    return frames * (1 - 0.5 * np.exp(-(((columns - 4 * time) / 25) ** 4)))[..., None]


def snowy(frames):
    flakes = np.random.default_rng(0).random(frames.shape[:3]) < 0.002
    flakes = [cv2.dilate(np.uint8(each), np.ones((2, 2))) for each in flakes]
    return np.where(np.array(flakes)[..., None], 240, frames)


def out_of_focus(frames):
    return [cv2.GaussianBlur(f, (0, 0), 0.1 + abs(2 * np.sin(t / 5))) for t, f in enumerate(frames)]


def smeared(frames):
    frames = frames.copy()
    frames[20:28, 72:] = frames[20:28, 72:73]
    return frames


@pytest.mark.parametrize("spoil", [clouded, snowy, out_of_focus, smeared])
def test_weather_and_faults_are_background(spoil):
    frames, [truth] = film(56, Sprite(line((20, 30), (140, 34), 56)))
    masks, _ = solve(np.uint8(spoil(frames)))

    assert overlaps(masks, truth).mean() > 0.8
    assert masks[:, 70:].mean() < 0.002


def test_a_picture_of_the_empty_scene_reveals_what_never_moves(command):
    frames, [truth] = film(16, Sprite([(70, 60)] * 16))
    Image.fromarray(film(1)[0][0] // 10 * 9).save("empty.png")
    options = {"settings": {"frames.enlarge": 1}}

    assert not motionmask.segment_frames(frames, **options).any()
    masks = motionmask.segment_frames(frames, empty_scene="empty.png", **options)
    assert overlaps(masks, truth).min() > 0.8

    Image.fromarray(frames[0, :100]).save("empty.png")
    video = write_video("clip.mp4", frames)
    error = command("segment", video, "--empty-scene", "empty.png", expect=1).err
    assert "is 160×120, but its empty scene" in error


def test_dense_lanes_of_small_movers_are_no_moving_camera_and_no_snow():
    random = np.random.default_rng(3)
    frames = film(32, size=(320, 180))[0] // 2 + 60
    truth = np.zeros(frames.shape[:3], np.uint8)
    for lane, place in np.ndindex(6, 14):
        colour, start = random.integers(0, 256, 3).tolist(), 34 * place - 70 + random.uniform(0, 12)
        for time, (frame, mask) in enumerate(zip(frames, truth, strict=True)):
            body = (start + 2 * time * (-1) ** lane, 15 + 30 * lane), (14, 8), 0
            cv2.ellipse(frame, body, colour, -1)
            cv2.ellipse(mask, body, 1, -1)

    assert overlaps(solve(frames)[0], truth > 0).mean() > 0.6
