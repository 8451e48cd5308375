"""The camera's fit, and the maps of what it leaves unexplained."""

import cv2
import numpy as np
import pytest
from scenes import Sprite, film, line, room

from motionmask.vision.camera import residuals
from motionmask.vision.camera.fit import epipolar_distances, fit_camera
from motionmask.vision.camera.kind import Camera

PLACES = np.dstack(np.indices((72, 128), np.float32)[::-1]) * 2
EVEN = np.ones(PLACES.shape[:2])
TURN = np.array([[1.01, 0.02, 3], [-0.02, 1.01, -2], [2e-5, 0, 1]])
RESIDUAL, FLOW, NEARNESS = map(residuals.MOTION_MAPS.index, ["residual", "flow", "nearness"])


def noisy(targets, seed=0):
    return targets + np.random.default_rng(seed).normal(0, 0.02, targets.shape).astype(np.float32)


def test_the_homography_is_the_backgrounds_though_an_object_fills_half_the_frame():
    true = cv2.perspectiveTransform(PLACES, TURN)
    targets = noisy(true)
    targets[14:, 24:104] += (6, 1)

    found = fit_camera(PLACES, targets, EVEN).homography

    assert np.abs(cv2.perspectiveTransform(PLACES, found) - true).max() < 0.05


@pytest.mark.parametrize("seed", range(5))
def test_parallax_keeps_to_its_lines_though_one_plane_holds_most_of_the_picture(seed):
    random = np.random.default_rng(seed)
    targets = cv2.perspectiveTransform(PLACES, TURN)
    towards = targets - np.float32([random.uniform(400, 900), random.uniform(0, 144)])
    posts, mover = [np.s_[:, 4:10], np.s_[:, 116:122]], np.s_[30:42, 56:72]
    for post in posts:
        targets[post] += towards[post] * random.uniform(0.004, 0.01)
    targets[mover] += (0, 3)
    targets = noisy(targets, seed)

    fundamental = fit_camera(PLACES, targets, EVEN).fundamental
    points = PLACES.reshape(-1, 2), targets.reshape(-1, 2)
    distances = epipolar_distances(fundamental, *points).reshape(EVEN.shape)

    assert max(np.median(distances[post]) for post in posts) < 0.1
    assert distances[mover].min() > 2.5


@pytest.mark.parametrize("pan", [(0, 0), (2, 0.5)])
def test_only_the_object_is_left_unexplained(pan):
    sprite = Sprite(line((90, 70), (130, 76), 9), radii=(30, 26))
    frames, [truth] = film(9, sprite, size=(256, 144), pan=pan)
    inside, outside = truth[4, ::2, ::2], ~truth.any(axis=0)[::2, ::2]

    found = residuals.compare_with_neighbours(frames.__getitem__, {}.get, 4, range(9), 3)

    assert found.kind == (Camera.FIXED if pan == (0, 0) else Camera.TURNING)
    for motion in found.motion:
        assert np.median(motion[RESIDUAL][inside]) > 20
        assert np.median(motion[RESIDUAL][outside]) < 8
        assert (np.median(motion[FLOW][outside]) > 15) == (pan != (0, 0))
    shifts = residuals.shifts_in_frame(found.homography[0], np.array([[40.0, 30]]), (288, 512))
    assert shifts[0] == pytest.approx(-2 * np.array(pan), abs=0.2)


@pytest.mark.parametrize("travel", [2, -2])
@pytest.mark.parametrize("stands", [True, False], ids=["a box", "followed by the camera"])
def test_only_what_stands_still_is_nearer_than_the_ground_behind_it(travel, stands):
    sprite = None if stands else Sprite([(128, 75)] * 7, radii=(22, 22))
    frames, _ = room(7, travel=travel, box=stands, sprite=sprite, size=(256, 144))

    found = residuals.compare_with_neighbours(frames.__getitem__, {}.get, 3, range(7), 3)

    assert found.kind == Camera.TRAVELLING
    nearness = np.median(found.motion[:, NEARNESS, 33:42, 59:69], axis=(1, 2))
    assert (nearness * (1 if stands else -1) > 10).all()


def test_a_direction_without_frames_differs_from_one_without_motion():
    frames = np.zeros((2, 144, 256, 3), np.uint8)
    found = residuals.compare_with_neighbours(frames.__getitem__, {}.get, 0, range(2), 5)
    assert (found.errors[0] == 1).all()
    assert not found.errors[1].any()


@pytest.mark.parametrize(("speed", "gap"), [(0, 24), (0.2, 24), (1, 14), (2, 7), (40, 2)])
def test_the_long_gap_follows_the_pace(speed, gap):
    flow = np.zeros((2, 144, 256), np.float32)
    flow[0, 40:90, 100:160] = speed
    assert residuals.long_gap([flow], 24) == gap


@pytest.mark.parametrize("shape", [(480, 854), (1920, 1080), (32, 32), (33, 4000)])
def test_flow_keeps_its_meaning_at_the_maps_size(shape):
    flow = residuals.flow_to_map_size(
        np.ones((2, *shape), np.float32) * np.float32(shape[::-1])[:, None, None]
    )
    width, height = residuals.map_size(shape)
    assert width % 16 == height % 16 == 0
    assert flow.shape == (2, height, width)
    assert flow.mean(axis=(1, 2)) == pytest.approx([width, height], rel=1e-3)
