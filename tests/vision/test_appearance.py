import numpy as np
import pytest
from scipy.spatial import KDTree

from motionmask.vision.zhang.appearance import colour_evidence, mean_colours, recall_colours


def test_reds_on_both_sides_of_hue_zero_average_to_red():
    image = np.array([[[255, 10, 0], [255, 0, 10]]], np.uint8)
    (colour,) = mean_colours(image, np.zeros((1, 2), np.uint16), 1)
    assert colour == pytest.approx([1, 5 / 255, 5 / 255, 1, 0, 1], abs=0.002)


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


def test_the_evidence_for_a_rare_colour_hardly_depends_on_the_order_of_the_samples():
    random = np.random.default_rng(0)
    shades = random.random((12, 6))
    kinds = random.integers(0, len(shades), 6000)
    colours = shades[kinds] + random.normal(0, 0.03, (len(kinds), 6))
    foreground, found = random.random(len(kinds)) < 0.5, []
    for _ in range(3):
        order = random.permutation(len(kinds))
        evidence = colour_evidence(
            colours[order], foreground[order], ~foreground[order], components=6
        )
        found.append(np.abs(evidence).mean())
    assert max(found) < LIMIT
