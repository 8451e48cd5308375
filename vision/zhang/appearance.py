"""Superpixels' colours, and their nearest neighbours in earlier frames (Zhang et al., eq. 6–8)."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax
from scipy.stats import multivariate_normal
from skimage.color import rgb2hsv

from ..common.regions import means

_MIXTURE_SAMPLES = 3000
_MIXTURE_VARIANCE = 2e-3
"""Added to each component, so that a shade a little off one that was seen is not ruled out."""
_REWEIGHTINGS = 2
"""Steps of expectation-maximisation on the weights of the shared components."""
_LEAST_DENSITY = 5
"""Added to both densities, so that a colour far from every component favours neither label."""


def mean_colours(image: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """A, each superpixel's mean colour in a uint8 RGB image, as RGB and HSV: (count, 6) float32.

    Hue is an angle, so HSV is given as S·cos H, S·sin H and V. The other channels run from 0 to 1.
    """
    rgb = means(image, labels, count) / 255
    hue, saturation, value = rgb2hsv(rgb).T
    angle = 2 * np.pi * hue
    return np.column_stack([rgb, saturation * np.cos(angle), saturation * np.sin(angle), value])


def colour_tree(colours: np.ndarray, areas: np.ndarray) -> KDTree:
    """Of one frame's superpixels that have any pixels."""
    return KDTree(colours[areas > 0])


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


def blend_colours(own: np.ndarray, recalled: np.ndarray, *, own_colour: float) -> np.ndarray:
    """Eq. 8, in which `own_colour` is β."""
    return own_colour * own + (1 - own_colour) * recalled


def colour_evidence(
    colours: np.ndarray, foreground: np.ndarray, background: np.ndarray, *, components: int
) -> np.ndarray:
    """The log ratio of each colour's density in two Gaussian mixtures, positive for foreground.

    `colours` is (…, channel). `foreground` and `background`, both (…), weigh each colour's part in
    fitting that mixture. Where either is all zero, the result is zero.

    Each mixture may use the other's components. The background spends none of its own on a rare
    colour, so a few stray samples of it in the foreground would else claim all of that colour.
    """
    if not (foreground.any() and background.any()):
        return np.zeros(foreground.shape, np.float32)
    points = colours.reshape(-1, colours.shape[-1])
    sides = [side.ravel().astype(np.float32) for side in (foreground, background)]
    fits = [_fit_mixture(points, side, components) for side in sides]
    shares, densities = (np.concatenate(parts) for parts in zip(*fits, strict=True))
    inside, outside = (_reweight(shares, densities, side) @ densities for side in sides)
    return np.log((inside + _LEAST_DENSITY) / (outside + _LEAST_DENSITY)).reshape(foreground.shape)


def _fit_mixture(
    points: np.ndarray, weights: np.ndarray, components: int
) -> tuple[np.ndarray, np.ndarray]:
    """The weight that each component holds, and its density at each point: (component, point)."""
    from sklearn.mixture import GaussianMixture  # Slow to import, and only the solver needs it.

    # Evenly spaced draws from the cumulative weight stand in for weighted fitting.
    cumulative = np.cumsum(weights, dtype=np.float64)
    draws = (np.arange(_MIXTURE_SAMPLES) + 0.5) * cumulative[-1] / _MIXTURE_SAMPLES
    mixture = GaussianMixture(
        components, reg_covar=_MIXTURE_VARIANCE, tol=0.01, init_params="k-means++", random_state=0
    ).fit(points[np.searchsorted(cumulative, draws)])
    centres, covariances = np.asarray(mixture.means_), np.asarray(mixture.covariances_)
    gaussians = map(multivariate_normal, centres, covariances)
    # The floor keeps clear of subnormal numbers, which are slow.
    densities = np.array([each.pdf(points).clip(min=1e-20) for each in gaussians], np.float32)
    return np.asarray(mixture.weights_ * cumulative[-1], np.float32), densities


def _reweight(shares: np.ndarray, densities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The components' shares in the mixture that explains the weighted points. They sum to 1."""
    shares = shares / shares.sum()
    for _ in range(_REWEIGHTINGS):
        shares = shares * (densities @ (weights / (shares @ densities))) / weights.sum()
    return shares
