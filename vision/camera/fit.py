"""The camera's motion between two frames: a homography, and an epipolar geometry."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

_POINTS = 256
_TRIALS = 48
_DRAWS = np.random.default_rng(0).random((_TRIALS, 2))
_LEAST_NOISE = 0.03
"""Pixels by which flow errs at best."""
_CELLS = (12, 20)


class Fit(NamedTuple):
    homography: np.ndarray
    """(3, 3): the motion of the scene's main plane: all of it, unless the camera travels."""
    fundamental: np.ndarray
    """(3, 3): from a pixel to the line on which it lies in the other frame, if it is still."""
    shear: complex
    """If the main plane is the ground: how much further its foot moves than its top, as x + iy.

    No turn or zoom gives this. What stands on that ground has its parallax in the same direction.
    """
    has_depth: bool
    """Whether the scene shows parallax, so that the camera travels."""


FIXED = Fit(np.eye(3), np.zeros((3, 3)), shear=0, has_depth=False)


def fit_camera(places: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Fit:
    """The geometry that most matches follow. `places` and `targets` are (y, x, 2), x first.

    Matches are drawn by their (y, x) `weights`, and more often near the border.
    """
    drawn = _draw(weights * favour_border(*weights.shape), (np.arange(_POINTS) + 0.5) / _POINTS)
    start, end = (each.reshape(-1, 2)[drawn].astype(np.float64) for each in (places, targets))
    homography, _ = cv2.findHomography(start, end, cv2.LMEDS, maxIters=_TRIALS)
    if homography is None or not _keeps_in_front(homography, places):
        homography = np.eye(3)
        homography[:2, 2] = np.median(end - start, axis=0)
    on_plane = cv2.perspectiveTransform(start[None], homography)[0]
    fundamental = _fit_epipolar(start, end, on_plane, homography)

    off_plane = np.linalg.norm(end - on_plane, axis=1)
    off_line = np.minimum(epipolar_distances(fundamental, start, end), off_plane)
    spread, scatter = np.quantile([off_plane, off_line], 0.75, axis=1)
    shift = np.median(np.linalg.norm(end - start, axis=1))
    shear = _shear(homography, places[-1, -1])
    # A lens's distortion and a rolling shutter give a little of both in a pan.
    has_depth = spread - 1.5 * scatter > 0.3 + 0.02 * shift or abs(shear) > 2 + 0.1 * shift
    return Fit(homography, fundamental, shear, bool(has_depth))


def epipolar_distances(fundamental: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """From each of the (point, 2) `end` to its line, for (..., 3, 3) matrices: (..., point)."""
    a, b, c = np.moveaxis(fundamental[..., :2] @ start.T + fundamental[..., 2:], -2, 0)
    return np.abs(a * end[:, 0] + b * end[:, 1] + c) / np.sqrt(a * a + b * b + 1e-30)


def stands_still(image: np.ndarray, other: np.ndarray, aligned: np.ndarray) -> bool:
    """Whether the camera is fixed: `image` matches `other` better than it matches `aligned`.

    `aligned` is `other` warped by the fitted camera motion. On a plain background, an object's
    flow spreads out and misleads that fit, but the background's few details still show it to be
    wrong. All three are (y, x) float32 grey.
    """

    def cell_errors(candidate: np.ndarray) -> np.ndarray:
        difference = image - candidate
        detail = cv2.blur(difference, (3, 3)) - cv2.blur(difference, (7, 7))
        return cv2.resize(detail * detail, _CELLS[::-1], interpolation=cv2.INTER_AREA) + 0.01

    unaligned = cell_errors(other)
    error_ratio = cell_errors(aligned) / unaligned
    # A cell that cannot tell counts slightly for a fixed camera, so that a lone shape is what
    # moves. One that has not changed at all counts more.
    undecided = np.where(unaligned < 0.011, 0.3, 0.15)
    votes = np.where(error_ratio > 1.3, 1, np.where(error_ratio < 1 / 1.3, -1.5, undecided))
    return bool((favour_border(*_CELLS) * votes).sum() > 0)


def keeps_detail(image: np.ndarray, other: np.ndarray) -> bool:
    """Whether most parts of a picture have some detail that is just where it was.

    That shows a fixed camera even behind a crowd. Both are (y, x) float32 grey.
    """
    change = cv2.blur(cv2.absdiff(image, other), (3, 3))
    across, down = (
        cv2.blur(np.abs(cv2.Sobel(image, -1, *axis, ksize=1, scale=1 / 2)), (3, 3))
        for axis in ((1, 0), (0, 1))
    )
    kept = (change + 0.1 < np.minimum(across, down) / 2).astype(np.float32)
    return bool(np.sort(cv2.resize(kept, (6, 4), interpolation=cv2.INTER_AREA), None)[8] > 0.025)


@lru_cache(maxsize=4)
def favour_border(rows: int, columns: int) -> np.ndarray:
    """Weights for a grid over the frame, highest at its edge, where the background usually is.

    The lower edge counts less, since a close-up is cut by it.
    """
    down, across = np.linspace(-1, 1, rows), np.abs(np.linspace(-1, 1, columns))
    return 0.1 + np.maximum.outer(np.maximum(-down, 0.6 * down), across) ** 3


def _fit_epipolar(
    start: np.ndarray, end: np.ndarray, on_plane: np.ndarray, homography: np.ndarray
) -> np.ndarray:
    """The best of a general fit, and of fits by plane and parallax (Chum et al., 2005).

    Where one plane holds most matches, any epipole suits the general fit. The others take the
    epipole from two matches that lie off that plane.
    """
    parallax = np.linalg.norm(end - on_plane, axis=1)
    noise = _LEAST_NOISE + np.median(parallax)
    ones = np.ones(len(end))
    lines = np.cross(np.column_stack([on_plane, ones]), np.column_stack([end, ones]))
    pairs = lines[_draw(np.minimum(parallax / noise, 3) ** 2 + 1e-9, _DRAWS)]
    epipoles = np.cross(pairs[:, 0], pairs[:, 1])
    candidates = np.cross(epipoles[:, :, None], homography[None], axis=1)
    general, _ = cv2.findFundamentalMat(start, end, cv2.FM_LMEDS, 1, 0.95, _TRIALS)
    if general is not None:
        candidates = np.concatenate([candidates, general.reshape(-1, 3, 3)])
    sizes = np.abs(candidates).max(axis=(1, 2), keepdims=True)
    candidates = candidates / (sizes + 1e-300)
    costs = np.minimum(epipolar_distances(candidates, start, end), noise).sum(axis=1)
    return candidates[np.where(sizes.ravel() > 0, costs, np.inf).argmin()]


def _shear(homography: np.ndarray, size: np.ndarray) -> complex:
    """From the distortion at the picture's centre that changes angles."""
    points = size / 2 + np.array([[0, 0], [1, 0], [0, 1]])
    centre, right, down = cv2.perspectiveTransform(points[None], homography)[0] @ np.array([1, 1j])
    along_x, along_y = right - centre, down - centre
    return complex(-2j * size[1] * (along_x + 1j * along_y) / (along_x - 1j * along_y + 1e-9))


def _draw(weights: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Flat indices, each as likely as its weight."""
    cumulative = np.cumsum(weights, dtype=np.float64)
    return cumulative[:-1].searchsorted(quantiles * cumulative[-1], side="right")


def _keeps_in_front(homography: np.ndarray, places: np.ndarray) -> bool:
    """Whether no corner of the frame nears the horizon, as in a fit to flow that has failed."""
    depths = places[[0, 0, -1, -1], [0, -1, 0, -1]] @ homography[2, :2] + homography[2, 2]
    return bool(depths.min() > depths.max() / 3 > 0)
