from itertools import product
from math import exp

import numpy as np
import pytest

from motionmask.tasks.stages.zhang import Graphcut
from motionmask.vision.common.mincut import min_cut
from motionmask.vision.zhang.energy import Scene, accumulate, label_window, smoothness

SETTINGS = Graphcut().model_dump(exclude={"window", "margin", "own_colour"})
FRAMES, COUNT = 12, 30


def row_of_superpixels(colours, shift=0):
    """Squares of 10 pixels in a ring, which the flow turns by `shift` places a frame."""
    frames, count, _ = colours.shape
    own = np.tile(np.arange(count)[:, None], (frames, 1, 1))
    return Scene(
        colours=colours,
        centres=np.dstack([0 * own, 10 * own]),
        areas=np.full((frames, count), 100),
        adjacent=np.minimum(own + 1, count - 1),
        successors=(own + shift) % count,
        shares=np.ones(own.shape),
    )


def painted(*objects):
    colours = np.random.default_rng(0).normal(0.2, 0.01, (FRAMES, COUNT, 6))
    for channel, where in enumerate(objects):
        colours[where, channel] = 0.9
    return colours


def sliding(start):
    places = np.arange(COUNT) - np.arange(FRAMES)[:, None]
    return (start <= places) & (places < start + 4)


def test_the_cut_minimises_the_papers_energy_on_a_tiny_window():
    random = np.random.default_rng(0)
    colours, costs = random.random((2, 4, 6)) / 4, random.normal(size=(2, 4))

    def energy(labels):
        def parting(a, b):
            return (labels[a] != labels[b]) * exp(-3 * np.linalg.norm(colours[a] - colours[b]))

        spatial = sum(parting((t, i), (t, i + 1)) for t in range(2) for i in range(3))
        temporal = sum(parting((0, i), (1, (i + 1) % 4)) for i in range(4))
        return (labels * costs).sum() + 0.5 * spatial + 2 * temporal

    scene = row_of_superpixels(colours, shift=1)
    pairs, weights = smoothness(scene, spatial=0.5, temporal=2, colour_falloff=3)
    labellings = np.array(list(product([False, True], repeat=8)))
    energies = [energy(labels.reshape(2, 4)) for labels in labellings]
    parted = labellings[:, pairs[:, 0]] != labellings[:, pairs[:, 1]]
    assert labellings @ costs.ravel() + parted @ weights == pytest.approx(energies)
    assert np.array_equal(min_cut(costs.ravel(), pairs, weights), labellings[np.argmin(energies)])


def test_location_travels_with_the_flow_in_both_directions():
    truth = sliding(2)
    location = truth * (np.arange(FRAMES) == 5)[:, None] * 1.0
    spread = accumulate(row_of_superpixels(painted(), shift=1), location, persistence=0.7)
    assert np.array_equal(spread > 0, truth)


def test_colour_and_smoothness_complete_patchy_motion():
    truth = sliding(2)
    location = truth * (np.random.default_rng(1).random(truth.shape) < 0.5) * 1.0
    location[6, 25] = 1
    free = np.full(truth.shape, np.nan)
    scene = row_of_superpixels(painted(truth), shift=1)
    assert np.array_equal(label_window(scene, location, free, **SETTINGS), truth)
    assert not label_window(scene, 0.03 * location, free, **SETTINGS).any()


@pytest.mark.parametrize("motion", [0.0, 1.0])
def test_a_fixed_frame_picks_one_of_two_objects_before_and_after_it(motion):
    chosen, other = sliding(1), sliding(12)
    fixed = np.full(chosen.shape, np.nan)
    fixed[7] = chosen[7]
    scene = row_of_superpixels(painted(chosen, other), shift=1)
    assert np.array_equal(label_window(scene, motion * (chosen | other), fixed, **SETTINGS), chosen)


def test_a_fixed_frame_keeps_its_labels_against_all_evidence():
    truth = sliding(2)
    fixed = np.full(truth.shape, np.nan)
    fixed[0] = 0
    labels = label_window(row_of_superpixels(painted(truth), 1), 1.0 * truth, fixed, **SETTINGS)
    assert not labels[0].any()
    assert np.array_equal(labels[3:], truth[3:])
