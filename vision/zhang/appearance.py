"""Superpixels' colours, and their nearest neighbours in earlier frames (Zhang et al., eq. 6–8)."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax
from skimage.color import rgb2hsv

from ..common.regions import means

_MIXTURES = 4
"""Fits that are averaged. One alone may or may not spend a component on a rare colour, by chance."""
_MIXTURE_SAMPLES = 1500
_MIXTURE_VARIANCE = 2e-3
"""Added to each component, so that a shade a little off one that was seen is not ruled out."""


def mean_colours(image: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """A, each superpixel's mean colour in a uint8 RGB image, as RGB and HSV: (count, 6) float32.

    Hue is an angle, so HSV is given as S·cos H, S·sin H and V. The other channels run from 0 to 1.
    """
    rgb = means(image, labels, count) / 255
    hue, saturation, value = rgb2hsv(rgb).T
    angle = 2 * np.pi * hue
    return np.column_stack([rgb, saturation * np.cos(angle), saturation * np.sin(angle), value])


def recall_colours(colours: np.ndarray, earlier: Sequence[KDTree]) -> np.ndarray:
    """Ā (eq. 6, 7): each row's nearest neighbour in each earlier frame, weighted by closeness.

    `colours` is (count, channel), and so is the result. With no earlier frame, it is `colours`.
    """
    if not earlier:
        return colours
    distances, matches = [], []
    for tree in earlier:
        distance, index = tree.query(colours)
        distances.append(distance)
        matches.append(tree.data[index])
    weights = softmax(np.negative(distances), axis=0)
    return np.einsum("tk,tkc->kc", weights, matches).astype(np.float32)


def colour_evidence(
    colours: np.ndarray, foreground: np.ndarray, background: np.ndarray, *, components: int
) -> np.ndarray:
    """The log ratio of each colour's density in two Gaussian mixtures, positive for foreground.

    `colours` is (…, channel). `foreground` and `background`, both (…), weigh each colour's part in
    fitting that mixture. Where either is all zero, the result is zero.
    """
    if not (foreground.any() and background.any()):
        return np.zeros(foreground.shape, np.float32)
    points = colours.reshape(-1, colours.shape[-1])
    inside, outside = (
        _log_density(points, w.ravel(), components) for w in (foreground, background)
    )
    return (inside - outside).reshape(foreground.shape)


def _log_density(points: np.ndarray, weights: np.ndarray, components: int) -> np.ndarray:
    from sklearn.mixture import GaussianMixture  # Slow to import, and only the solver needs it.

    # Evenly spaced draws from the cumulative weight stand in for weighted fitting.
    cumulative = np.cumsum(weights, dtype=np.float64)
    draws = np.linspace(0, cumulative[-1], 2 * _MIXTURES * _MIXTURE_SAMPLES, endpoint=False)[1::2]
    samples, densities = points[np.searchsorted(cumulative, draws)], []
    for seed in range(_MIXTURES):
        mixture = GaussianMixture(
            components,
            reg_covar=_MIXTURE_VARIANCE,
            tol=0.01,
            init_params="k-means++",
            random_state=seed,
        )
        densities.append(mixture.fit(samples[seed::_MIXTURES]).score_samples(points))
    return np.logaddexp.reduce(densities) - np.log(_MIXTURES)
