"""The part of the optical flow that the camera causes."""

from functools import lru_cache

import cv2
import numpy as np

_SAMPLES = 3000
_VOTERS = 400
_TRIALS = 40
_REFITS = 5
_CELLS = (12, 20)
_STIFFNESS = np.diag([0, 1e-6, 1e-6, 1e-3, 1e-3, 1e-3])
"""Keeps the curved terms from bending towards an object."""


def fit_camera(flow: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The quadratic motion that most of a (y, x, 2) flow follows, as a (6, 2) model.

    The model multiplies 1, x, y, x², xy and y² into shifts along x and y. Its unit is half the
    frame's longer side, so it holds at any resolution. Pixels count by their `weights`, (y, x) and
    above zero, and more so near the border. The affine motion with the least median error starts
    a reweighted least-squares fit.
    """
    height, width = weights.shape
    step = max(1, round(np.sqrt(weights.size / _SAMPLES)))
    lattice = np.s_[step // 2 :: step, step // 2 :: step]
    terms, shifts = (
        _quadratic_terms(height, width)[lattice].reshape(-1, 6),
        flow[lattice].reshape(-1, 2),
    )
    votes = (weights[lattice] * _favour_border(*weights[lattice].shape)).ravel()
    votes /= votes.sum()

    random = np.random.default_rng(0)
    trials = random.choice(len(votes), (_TRIALS, 4), p=votes)
    voters = random.choice(len(votes), _VOTERS, p=votes)
    guesses = np.linalg.pinv(terms[trials, :3]) @ shifts[trials]
    misses = np.linalg.norm(terms[voters, :3] @ guesses - shifts[voters], axis=-1)
    model = np.pad(guesses[np.median(misses, axis=1).argmin()], [(0, 3), (0, 0)])
    for _ in range(_REFITS):
        miss = np.linalg.norm(terms @ model - shifts, axis=1)
        tolerance = max(1.5 * float(np.median(miss[voters])), 0.02)
        inlying = votes / (1 + (miss / tolerance) ** 2) ** 2
        weighted = terms.T * (inlying / inlying.sum())
        model = np.linalg.solve(weighted @ terms + _STIFFNESS, weighted @ shifts)
    return (model * 2 / max(height, width)).astype(np.float32)


def camera_flow(model: np.ndarray, height: int, width: int) -> np.ndarray:
    """The (y, x, 2) flow in pixels that a camera model gives a frame of this size."""
    in_pixels = model * np.float32(max(height, width) / 2)
    return (_quadratic_terms(height, width).reshape(-1, 6) @ in_pixels).reshape(height, width, 2)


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


def _favour_border(rows: int, columns: int) -> np.ndarray:
    """Weights for a grid over the frame, highest at its edge, where the background usually is."""
    down, across = np.abs(np.linspace(-1, 1, rows)), np.abs(np.linspace(-1, 1, columns))
    return 0.15 + np.maximum.outer(down, across) ** 3


@lru_cache(maxsize=2)
def _quadratic_terms(height: int, width: int) -> np.ndarray:
    """1, x, y, x², xy and y² at each pixel, where the longer side runs from −1 to 1."""
    y, x = np.indices((height, width), np.float32)
    x, y = (2 * x - width) / max(height, width), (2 * y - height) / max(height, width)
    return np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y])
