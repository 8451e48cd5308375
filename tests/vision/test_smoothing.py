import numpy as np
import pytest
from scenes import photograph
from sklearn.linear_model import Ridge

from motionmask.vision.common.painting import guided_filter
from motionmask.vision.common.smoothing import Smoother


def solve_columns(guide, values, smoothness, sigma):
    """Min et al.'s linear system, for each column by itself."""
    links = np.exp(-np.linalg.norm(np.diff(guide * 1.0, axis=0), axis=-1) / sigma)
    steps = np.diff(np.eye(len(values)), axis=0)
    systems = np.eye(len(values)) + smoothness * steps.T @ (links.T[..., None] * steps)
    return np.linalg.solve(systems, values.T[..., None])[..., 0].T


@pytest.mark.parametrize(("smoothness", "sigma"), [(6000, 4), (10, 8), (100, 0.5)])
@pytest.mark.parametrize("shape", [(40, 61), (2, 3)])
def test_the_smoother_solves_the_papers_equations(shape, smoothness, sigma):
    guide = photograph("coffee", 120)[: shape[0], : shape[1]].copy()
    expected = values = np.random.default_rng(0).random(shape, np.float32)
    for strength in smoothness / 4 ** np.arange(3):
        across = solve_columns(guide.swapaxes(0, 1), expected.T, strength, sigma).T
        expected = solve_columns(guide, across, strength, sigma)

    smooth = Smoother(guide, smoothness=smoothness, colour_sigma=sigma)(values)

    np.testing.assert_allclose(smooth, expected, atol=1e-3)


@pytest.mark.parametrize("channels", [np.s_[..., 0], np.s_[...]], ids=["grey", "colour"])
def test_the_guided_filter_averages_the_ridge_regressions_of_a_pixels_windows(channels):
    guide = photograph("coffee", 120)[40:57, 40:57][channels].copy()
    values = np.random.default_rng(0).random((17, 17), np.float32)
    colours = np.atleast_3d(guide) * 1.0
    windows = [np.s_[y : y + 9, x : x + 9] for y, x in np.ndindex(9, 9)]
    fits = (Ridge(36 * 81).fit(colours[w].reshape(81, -1), values[w].ravel()) for w in windows)

    expected = np.mean([fit.predict(colours[8, 8:9]) for fit in fits])

    assert guided_filter(guide, values, 4, 36)[8, 8] == pytest.approx(expected, abs=1e-4)


def test_the_strongest_smoothing_keeps_a_constant():
    smooth = Smoother(np.zeros((50, 70, 3), np.uint8), smoothness=1e6, colour_sigma=4)
    np.testing.assert_allclose(smooth(np.ones((50, 70), np.float32)), 1, atol=1e-4)
