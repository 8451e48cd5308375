"""Dividing a blob among the objects that touch or cover each other in it.

Cells come as their (cell, 2) `place`, (cell, 3) `colour` and (cell, 2) `flow`.
"""

from collections.abc import Sequence
from math import ceil

import cv2
import numpy as np

from .cells import without_strays
from .track import Track

_SAMPLES = 400
"""At most as many cells are compared to find an object's place."""
_SHIFTS = np.mgrid[-3:4, -3:4].reshape(2, -1).T
_UNEXPLAINED = 0.01
"""The likelihood of a cell that belongs to none of the objects."""
_LEAST_VISIBLE = 0.2
"""An object that clearly shows less of its area counts as hidden."""


def locate(
    tracks: Sequence[Track], place: np.ndarray, colour: np.ndarray, flow: np.ndarray
) -> np.ndarray:
    """Move each track to where it best explains the cells that the others do not.

    Returns the likelihoods, (track, cell).
    """
    moves_alike = [_flow_agreement(track, flow) for track in tracks]

    def likelihood(index: int, cells: np.ndarray | slice, shifts: np.ndarray | int) -> np.ndarray:
        track = tracks[index]
        offsets = place[cells] - track.centre - shifts
        return track.template.likelihood(offsets, colour[cells]) * moves_alike[index][cells]

    found = np.array([likelihood(index, np.s_[:], 0) for index in range(len(tracks))])
    for index in np.argsort([track.frames_unseen for track in tracks], kind="stable"):
        track = tracks[index]
        reach = np.abs(track.footprint() - track.centre).max(axis=0) + track.size / 2
        near = np.flatnonzero((np.abs(place - track.centre) <= reach).all(axis=1))
        stride = max(1, ceil(len(near) / _SAMPLES))
        near = near[::stride]
        others = found[:, near].sum(axis=0) - found[index, near] + _UNEXPLAINED
        shifts = _SHIFTS * max(1, 0.04 * track.size)
        fit = np.log(likelihood(index, near, shifts[:, None]) + others).sum(axis=1)
        doubt = 0.5 + 0.03 * track.size + 0.5 * np.hypot(*track.velocity)
        surprise = (shifts**2).sum(axis=1) / doubt**2
        track.centre = track.centre + shifts[np.argmax(fit * stride / track.area - 0.03 * surprise)]
        found[index] = likelihood(index, np.s_[:], 0)
    return found


def divide(tracks: Sequence[Track], likelihoods: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Each cell's index among the tracks, from what `locate` returned."""
    y, x = (place - place.min(axis=0)).T
    grid = np.zeros((y.max() + 1, x.max() + 1), np.float32)
    scores, sigma = np.log(likelihoods + 1e-12), max(0.7, 0.06 * min(t.size for t in tracks))
    for row in scores:
        grid[y, x] = row
        row[:] = cv2.GaussianBlur(grid, (0, 0), sigma)[y, x]
    shown = _in_view(scores, np.array([track.area for track in tracks]))
    owners = np.zeros(grid.shape, np.int32)
    owners[y, x] = 1 + shown[scores[shown].argmax(axis=0)]
    return without_strays(owners)[y, x] - 1


def _flow_agreement(track: Track, flow: np.ndarray) -> np.ndarray:
    tolerance = 1.5 + 0.02 * track.size + 0.6 * np.hypot(*track.velocity)
    return 1 / (1 + ((flow - track.velocity) ** 2).sum(axis=1) / tolerance**2)


def _in_view(scores: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """The tracks that explain enough cells twice as well as any other. So no two share a body."""
    shown = np.arange(len(scores))
    while len(shown) > 1:
        second, best = np.sort(scores[shown], axis=0)[-2:]
        clear = scores[shown].argmax(axis=0)[best - second > np.log(2)]
        visible = np.bincount(clear, minlength=len(shown)) / areas[shown]
        if visible.min() >= _LEAST_VISIBLE:
            break
        shown = np.delete(shown, visible.argmin())
    return shown
