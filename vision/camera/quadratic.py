"""The part of the optical flow that the camera causes."""

from functools import lru_cache

import cv2
import numpy as np

_SAMPLES = 1500
"""Roughly how many pixels the model is fitted to."""
_TEST_POINTS = 400
"""Those of them over which the median error is taken."""
_TRIALS = 40
_DRAWS = np.random.default_rng(0).random(4 * _TRIALS + _TEST_POINTS)
_REFITS = 5
_CELLS = (12, 20)
_POWER_OF_X, _POWER_OF_Y = [0, 1, 0, 2, 1, 0], [0, 0, 1, 0, 1, 2]
_RIDGE = np.diag([0, 1e-6, 1e-6, 1e-3, 1e-3, 1e-3])
"""Regularises the quadratic terms, so that they do not fit an object."""


def fit_camera(flow: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The quadratic motion that most of a (2, y, x) flow follows, as a (6, 2) model.

    The model multiplies 1, x, y, x², xy and y² into shifts along x and y. Its unit is half the
    frame's longer side, so it holds at any resolution. Pixels count by their `weights`, (y, x) and
    above zero, and more so near the border. The affine motion with the least median error starts
    a reweighted least-squares fit.
    """
    height, width = weights.shape
    step = max(1, round(np.sqrt(weights.size / _SAMPLES)))
    lattice = np.s_[step // 2 :: step, step // 2 :: step]
    terms = _quadratic_terms(height, width, step)
    shifts = flow[:, *lattice].reshape(2, -1).astype(np.float64)
    prior = (weights[lattice] * favour_border(*weights[lattice].shape)).ravel()
    prior /= prior.sum()

    drawn = prior.cumsum().searchsorted(_DRAWS, side="right")
    trials, test_points = drawn[:-_TEST_POINTS].reshape(_TRIALS, 4), drawn[-_TEST_POINTS:]
    model = np.zeros((6, 2))
    model[:3] = _least_median_affine(terms[:3], shifts, trials, test_points)
    for _ in range(_REFITS):
        model = _refit(model, terms, shifts, prior, test_points)
    return (model * 2 / max(height, width)).astype(np.float32)


def _least_median_affine(
    terms: np.ndarray, shifts: np.ndarray, trials: np.ndarray, test_points: np.ndarray
) -> np.ndarray:
    """Fit an affine motion, (3, 2), to each row of points in `trials`, and return the best."""
    design = terms.T[trials]
    transposed = design.transpose(0, 2, 1)
    # The small addition keeps a trial solvable when its points lie on a line.
    models = np.linalg.solve(transposed @ design + 1e-9 * np.eye(3), transposed @ shifts.T[trials])
    predicted = models.transpose(2, 0, 1) @ terms[:, test_points]
    errors = length(*(predicted - shifts[:, None, test_points]))
    return models[median(errors).argmin()]


def _refit(
    model: np.ndarray,
    terms: np.ndarray,
    shifts: np.ndarray,
    prior: np.ndarray,
    test_points: np.ndarray,
) -> np.ndarray:
    """One step of iteratively reweighted least squares, with Geman–McClure weights."""
    errors = length(*(model.T @ terms - shifts))
    tolerance = max(1.5 * float(median(errors[test_points])), 0.02)
    weights = prior / (1 + (errors / tolerance) ** 2) ** 2
    weighted = terms * (weights / weights.sum())
    return np.linalg.solve(weighted @ terms.T + _RIDGE, weighted @ shifts.T)


def camera_flow(model: np.ndarray, height: int, width: int) -> np.ndarray:
    """The (2, y, x) float32 flow in pixels that a camera model gives a frame of this size."""
    down, across = _powers(height, width)
    by_power = np.zeros((2, 3, 3), np.float32)
    by_power[:, _POWER_OF_Y, _POWER_OF_X] = model.T * (max(height, width) / 2)
    return down.T @ by_power @ across


def camera_shifts(model: np.ndarray, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The same at (point, 2) x and y, in a frame of this width and height."""
    x, y = ((2 * points - size) / max(size)).T
    return np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y]) @ model * max(size) / 2


def median(values: np.ndarray) -> np.ndarray:
    """Along the last axis. For short rows, sorting is several times as fast as `np.median`."""
    ranked, count = np.sort(values), values.shape[-1]
    return (ranked[..., (count - 1) // 2] + ranked[..., count // 2]) / 2


def length(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Like `np.hypot`, which is slow. `cv2.magnitude`'s rounding depends on memory alignment."""
    return np.sqrt(x * x + y * y)


def stands_still(image: np.ndarray, other: np.ndarray, aligned: np.ndarray) -> bool:
    """Whether the camera is static: `image` matches `other` better than it matches `aligned`.

    `aligned` is `other` warped by the fitted camera motion. On a plain background, an object's
    flow spreads out and misleads that fit, but the background's few details still show it to be
    wrong. All three are (y, x, 3) float32 RGB.
    """

    def cell_errors(candidate: np.ndarray) -> np.ndarray:
        difference = cv2.cvtColor(image - candidate, cv2.COLOR_RGB2GRAY)
        detail = cv2.blur(difference, (3, 3)) - cv2.blur(difference, (7, 7))
        return cv2.resize(detail * detail, _CELLS[::-1], interpolation=cv2.INTER_AREA) + 0.01

    error_ratio = cell_errors(aligned) / cell_errors(other)
    # A blank cell counts slightly for a static camera, so that a lone shape is what moves.
    votes = np.where(error_ratio > 1.3, 1, np.where(error_ratio < 1 / 1.3, -1.5, 0.15))
    return bool((favour_border(*_CELLS) * votes).sum() > 0)


@lru_cache(maxsize=4)
def favour_border(rows: int, columns: int) -> np.ndarray:
    """Weights for a grid over the frame, highest at its edge, where the background usually is.

    The lower edge counts less, since a close-up is cut by it.
    """
    down, across = np.linspace(-1, 1, rows), np.abs(np.linspace(-1, 1, columns))
    return 0.1 + np.maximum.outer(np.maximum(-down, 0.6 * down), across) ** 3


@lru_cache(maxsize=2)
def _quadratic_terms(height: int, width: int, step: int) -> np.ndarray:
    """1, x, y, x², xy and y² at the points of a lattice over the frame, (6, point)."""
    down, across = (powers[:, step // 2 :: step] for powers in _powers(height, width))
    terms = down[_POWER_OF_Y, :, None] * across[_POWER_OF_X, None, :]
    return terms.reshape(6, -1).astype(np.float64)


@lru_cache(maxsize=2)
def _powers(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """1, y, y² of each row and 1, x, x² of each column. The longer side runs from −1 to 1."""
    y, x = ((2 * np.arange(side) - side) / max(height, width) for side in (height, width))
    exponents = np.arange(3)[:, None]
    return (y**exponents).astype(np.float32), (x**exponents).astype(np.float32)
