"""The part of the optical flow that the camera causes."""

from functools import lru_cache

import cv2
import numpy as np

_SAMPLES = 3000
_VOTERS = 400
_TRIALS = 40
_REFITS = 5
_CELLS = (12, 20)
_POWER_OF_X, _POWER_OF_Y = [0, 1, 0, 2, 1, 0], [0, 0, 1, 0, 1, 2]
_STIFFNESS = np.diag([0, 1e-6, 1e-6, 1e-3, 1e-3, 1e-3])
"""Keeps the curved terms from bending towards an object."""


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
    votes = (weights[lattice] * _favour_border(*weights[lattice].shape)).ravel()
    votes /= votes.sum()

    random = np.random.default_rng(0)
    trials = random.choice(len(votes), (_TRIALS, 4), p=votes)
    voters = random.choice(len(votes), _VOTERS, p=votes)
    affine = terms[:3].T[trials]
    turned = affine.transpose(0, 2, 1)
    # The small addition settles a trial whose points lie in a line.
    guesses = np.linalg.solve(turned @ affine + 1e-9 * np.eye(3), turned @ shifts.T[trials])
    misses = length(*(guesses.transpose(2, 0, 1) @ terms[:3, voters] - shifts[:, None, voters]))
    model = np.zeros((6, 2))
    model[:3] = guesses[median(misses).argmin()]
    for _ in range(_REFITS):
        miss = length(*(model.T @ terms - shifts))
        tolerance = max(1.5 * float(median(miss[voters])), 0.02)
        inlying = votes / (1 + (miss / tolerance) ** 2) ** 2
        weighted = terms * (inlying / inlying.sum())
        model = np.linalg.solve(weighted @ terms.T + _STIFFNESS, weighted @ shifts.T)
    return (model * 2 / max(height, width)).astype(np.float32)


def camera_flow(model: np.ndarray, height: int, width: int) -> np.ndarray:
    """The (2, y, x) float32 flow in pixels that a camera model gives a frame of this size."""
    down, across = _powers(height, width)
    by_power = np.zeros((2, 3, 3), np.float32)
    by_power[:, _POWER_OF_Y, _POWER_OF_X] = model.T * (max(height, width) / 2)
    return down.T @ by_power @ across


def median(values: np.ndarray) -> np.ndarray:
    """Along the last axis. For short rows, sorting is several times as fast as `np.median`."""
    ranked, count = np.sort(values), values.shape[-1]
    return (ranked[..., (count - 1) // 2] + ranked[..., count // 2]) / 2


def length(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`np.hypot` is slow, and `cv2.magnitude` rounds by where in memory its result lies."""
    return np.sqrt(x * x + y * y)


def stands_still(image: np.ndarray, other: np.ndarray, aligned: np.ndarray) -> bool:
    """Whether more of `image` matches `other` as it is than `aligned` by a fitted camera.

    Flow drags a plain background along with an object, and the fit with it. The background's few
    specks and marks still tell. All three are (y, x, 3) float32 RGB.
    """

    def cell_errors(candidate: np.ndarray) -> np.ndarray:
        difference = cv2.cvtColor(image - candidate, cv2.COLOR_RGB2GRAY)
        detail = cv2.blur(difference, (3, 3)) - cv2.blur(difference, (7, 7))
        return cv2.resize(detail * detail, _CELLS[::-1], interpolation=cv2.INTER_AREA) + 0.01

    harm, votes = cell_errors(aligned) / cell_errors(other), _favour_border(*_CELLS)
    # A blank cell leans towards a fixed camera, so that a lone shape is the one that moves.
    return bool((votes * np.select([harm > 1.3, harm < 1 / 1.3], [1, -1.5], 0.15)).sum() > 0)


@lru_cache(maxsize=4)
def _favour_border(rows: int, columns: int) -> np.ndarray:
    """Weights for a grid over the frame, highest at its edge, where the background usually is."""
    down, across = np.abs(np.linspace(-1, 1, rows)), np.abs(np.linspace(-1, 1, columns))
    return 0.15 + np.maximum.outer(down, across) ** 3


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
