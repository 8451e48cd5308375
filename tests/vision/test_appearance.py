import numpy as np
import pytest
from scipy.spatial import KDTree

from motionmask.vision.zhang.appearance import colour_evidence, mean_colours, recall_colours


def test_reds_on_both_sides_of_hue_zero_average_to_red():
    image = np.array([[[255, 10, 0], [255, 0, 10]]], np.uint8)
    (colour,) = mean_colours(image, np.zeros((1, 2), np.uint16), 1)
    assert colour == pytest.approx([1, 5 / 255, 5 / 255, 250 / 255, 0, 1], abs=0.002)


def test_recall_follows_equations_6_and_7():
    colours, *earlier = np.random.default_rng(0).random((4, 30, 6))
    recalled = recall_colours(colours, [KDTree(frame) for frame in earlier])
    for colour, found in zip(colours, recalled, strict=True):
        nearest = np.array([f[np.linalg.norm(f - colour, axis=1).argmin()] for f in earlier])
        weights = np.exp(-np.linalg.norm(nearest - colour, axis=1))
        assert found == pytest.approx(weights @ nearest / weights.sum(), abs=1e-6)
    assert np.array_equal(recall_colours(colours, []), colours)


def test_mixtures_tell_apart_colours_whose_means_agree():
    shades = np.repeat([0.1, 0.9, 0.5], 50)
    colours = shades[:, None] + np.random.default_rng(0).normal(0, 0.02, (150, 6))
    foreground = shades != 0.5
    evidence = colour_evidence(colours, foreground, ~foreground, components=2)
    assert np.array_equal(evidence > 0, foreground)
    assert not colour_evidence(colours, shades > 1, shades < 1, components=2).any()


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_colour_of_the_background_is_not_claimed_by_a_few_strays(seed):
    random = np.random.default_rng(seed)
    black, red, greens = np.zeros(6), np.eye(6)[0], 0.3 + 0.5 * random.random((20, 6))
    shades = np.vstack([[black] * 190, [red] * 10, [red] * 200, np.repeat(greens, 2000, axis=0)])
    colours = shades + random.normal(0, 0.02, shades.shape)
    foreground = np.arange(len(colours)) < 200
    evidence = colour_evidence(colours, foreground, ~foreground, components=2)
    assert evidence[:190].min() > 6
    # Red is 5% of the foreground and 0.5% of the background.
    assert evidence[190:400] == pytest.approx(np.log(10), abs=0.3)
