from math import exp, pi

import numpy as np
import pytest

from motionmask.tasks.stages.zhang import Inside
from motionmask.vision.zhang.inside import (
    RAYS,
    boundary_probability,
    direction_change,
    flow_gradient,
    inside_votes,
    location_map,
)

SETTINGS = Inside().model_dump(exclude={"least_change"})
Y, X = np.mgrid[:180, :241].astype(np.float32)
RADIUS = np.hypot(Y - 90, X - 130)


def votes_by_casting_rays(boundary):
    height, width = boundary.shape
    votes = np.zeros(boundary.shape, int)
    for start in np.ndindex(boundary.shape):
        for step in RAYS:
            (y, x), passed = start, []
            while 0 <= y < height and 0 <= x < width:
                passed.append(int(boundary[y, x]))
                y, x = y + step[0], x + step[1]
            votes[start] += np.count_nonzero(np.diff(passed) == 1) % 2
    return votes


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (13, 17), (18, 11)])
@pytest.mark.parametrize("density", [0.1, 0.5])
def test_votes_equal_brute_force_ray_casting(shape, density):
    boundary = np.random.default_rng(0).random(shape) < density
    assert np.array_equal(inside_votes(boundary), votes_by_casting_rays(boundary))


def test_a_ring_with_a_gap_still_encloses_its_middle():
    ring = (abs(RADIUS - 40) < 2) & ~((X > 130) & (abs(Y - 90) < 4))
    inside = inside_votes(ring) > 4
    assert inside[RADIUS < 37].all()
    assert not inside[RADIUS > 43].any()


def test_the_boundary_equations():
    assert flow_gradient(np.array([3 * X, 4 * Y])) == pytest.approx(5)
    # Just either side of pointing left: the angles differ by nearly 2π, the directions hardly.
    flow = np.array([[[-1, -1, 0]], [[1e-4, -1e-4, 1]]])
    quarter_turn = 1 - exp(-2 * (pi / 2) ** 2)
    turn = direction_change(flow, steepness=2)
    assert turn[0] == pytest.approx([0, quarter_turn, quarter_turn], abs=1e-3)
    probability = boundary_probability(np.array([1, 0.1]), np.array([0.5, 0.5]), steepness=2)
    assert probability == pytest.approx([1 - exp(-2), (1 - exp(-0.2)) / 2])


@pytest.mark.parametrize("speed", [1, 30])
def test_a_moving_disk_is_found_at_any_speed_under_a_panning_camera(speed):
    flow = np.array([speed * (RADIUS < 40) - 5, 0 * Y + 2], np.float32)
    location = location_map([flow, -flow], **SETTINGS)
    assert location[RADIUS < 34].min() > 0.9
    assert location[RADIUS > 52].max() < 0.1


@pytest.mark.parametrize(
    "flow",
    [[0 * X, 0 * Y], [0.01 * (X - 120), 0.01 * (Y - 90)], [8.0 * (abs(X - 120) < 114), 0 * Y]],
    ids=["still", "zoom", "pan between black bars"],
)
def test_camera_motion_encloses_nothing(flow):
    assert location_map([np.array(flow, np.float32)], **SETTINGS).max() < 0.01
