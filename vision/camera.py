"""The part of the optical flow that the camera causes."""

from functools import lru_cache

import numpy as np

_SAMPLES = 3000
_VOTERS = 400
_TRIALS = 40
_REFITS = 5
_STIFFNESS = np.diag([0, 1e-6, 1e-6, 1e-3, 1e-3, 1e-3])
"""Keeps the curved terms from bending towards an object."""


def fit_camera(flow: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The quadratic motion that most of a (y, x, 2) flow follows, as a (6, 2) model.

    The model multiplies the terms of `quadratic_terms` into shifts along x and y, in half lengths
    of the frame's longer side, so it holds at any resolution. Pixels count by their `weights`, (y, x) and above zero, and more so near the frame's border,
    where the background usually shows. The affine motion with the least median error starts a
    reweighted least-squares fit.
    """
    height, width = weights.shape
    step = max(1, round(np.sqrt(weights.size / _SAMPLES)))
    lattice = np.s_[step // 2 :: step, step // 2 :: step]
    terms, shifts = (
        quadratic_terms(height, width)[lattice].reshape(-1, 6),
        flow[lattice].reshape(-1, 2),
    )
    offsets = np.abs(terms[:, 1:3])
    outwards = (offsets / offsets.max(axis=0)).max(axis=1)
    votes = weights[lattice].ravel() * (0.15 + outwards.astype(np.float64) ** 3)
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
    return (quadratic_terms(height, width).reshape(-1, 6) @ in_pixels).reshape(height, width, 2)


@lru_cache(maxsize=2)
def quadratic_terms(height: int, width: int) -> np.ndarray:
    """1, x, y, x², xy and y² at each pixel, where the longer side runs from −1 to 1."""
    y, x = np.indices((height, width), np.float32)
    x, y = (2 * x - width) / max(height, width), (2 * y - height) / max(height, width)
    return np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y])
