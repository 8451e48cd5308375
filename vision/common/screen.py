"""Finding a video that plays in a window of a screen recording."""

from collections.abc import Iterable
from itertools import chain, islice, pairwise

import cv2
import numpy as np

from . import blobs

_FAINT, _FULL, _CLEAR = 2, 12, 28
"""Levels by which a pixel changes: beyond a still screen's; as much as counts; and beyond what
compression does."""
_LEAST_WINDOW = 0.06
"""As a share of the frame."""
_MOST_BESIDE = 0.003
"""The share of the frame that may change beside the window, as under a pointer or a clock."""
_PATIENCE = 30
"""Frames in which the window is looked for. Later ones can only show that it is none."""
_FEWEST, _ENOUGH = 4, 12
"""Pairs of frames with enough change to show the window."""
_BLUR = 4
"""Pixels over which compression spreads the window's edge."""
_STEP = 3
"""How many times as much changes just inside that edge as just outside."""


def find_window(frames: Iterable[np.ndarray]) -> tuple[int, int, int, int] | None:
    """Left, top, width and height of a rectangle in which the whole picture moves, and none beside.

    Its edges are straight and keep their place, unlike an object's. One may be missing, as under
    a plain sky. The (y, x, 3) uint8 frames are read only while a window is possible.
    """
    changes = (np.max(cv2.split(cv2.absdiff(*pair)), axis=0) for pair in pairwise(frames))
    seen, lively = [], []
    for change in islice(changes, _PATIENCE):
        seen.append(change)
        if (change > _FAINT).mean() > _LEAST_WINDOW / 3:
            lively.append(change.clip(_FAINT, _FULL) - _FAINT)
            if (np.diff(_bounds(lively[-1])).ravel() > 0.95 * np.array(change.shape)).all():
                return None
        if len(lively) == _ENOUGH:
            break
    if len(lively) < _FEWEST or not (window := _window(np.array(lively))):
        return None
    rows, columns = window
    for change in chain(seen, changes):
        change[rows, columns] = 0
        if (change > _CLEAR).mean() > _MOST_BESIDE:
            return None
    return columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start


def _window(activities: np.ndarray) -> tuple[slice, slice] | None:
    """Its rows and columns, from how much each pixel changes at each time."""
    activity = activities.mean(axis=0)
    patch = _largest_patch(activity)
    rows, columns = (slice(*each) for each in _bounds(patch).tolist())
    halves = np.array([half.mean(axis=0) for half in np.array_split(activities, 2)])
    edges = _edges(halves[:, :, columns].mean(axis=2), rows)
    edges += _edges(halves[:, rows].mean(axis=1), columns)
    if edges.count(True) == 3 and False in edges:
        left, top, width, height = cv2.boundingRect((patch > 1).view(np.uint8))
        bounds, side = [rows.start, rows.stop, columns.start, columns.stop], edges.index(False)
        bounds[side] = (top, top + height, left, left + width)[side]
        rows, columns = slice(*bounds[:2]), slice(*bounds[2:])
    elif False in edges or edges.count(True) < 2:
        return None
    inside = activity[rows, columns]
    is_all = inside.size > _LEAST_WINDOW * activity.size and inside.sum() > 0.9 * activity.sum()
    return (rows, columns) if is_all else None


def _bounds(activity: np.ndarray) -> np.ndarray:
    """The start and the stop of the rows, and of the columns, in which much changes."""

    def start(profile: np.ndarray) -> int:
        """The steepest rise near the first busy line."""
        first = max(int((profile >= profile.max() / 8).argmax()) - _BLUR, 0)
        return first + int(np.diff(profile, prepend=0)[first : first + 4 * _BLUR].argmax())

    def busy(profile: np.ndarray) -> tuple[int, int]:
        first = start(profile)
        return first, max(len(profile) - start(profile[::-1]), first + 1)

    rows = busy(activity.mean(axis=1))
    return np.array([rows, busy(activity[slice(*rows)].mean(axis=0))])


def _largest_patch(activity: np.ndarray) -> np.ndarray:
    """Without a pointer's trail and the like."""
    spread = cv2.blur(activity, (4 * _BLUR + 1,) * 2)
    patches = blobs.label(spread > max(0.2, 0.05 * spread.max()))
    return activity * (patches == blobs.sums(patches, activity * (patches > 0)).argmax())


def _edges(profiles: np.ndarray, lines: slice) -> list[bool | None]:
    """Whether the first and the last line are edges in each profile. None at the frame's border."""

    def is_edge(values: np.ndarray, first: int) -> bool | None:
        if first <= _BLUR:
            return None
        outside, inside = values[:, : first - _BLUR][:, -_BLUR:], values[:, first:][:, :_BLUR]
        least = _STEP * outside.mean(axis=1) + values[:, first:][:, : 8 * _BLUR].mean(axis=1) / 4
        return bool((inside.mean(axis=1) > least).all())

    return [
        is_edge(profiles, lines.start),
        is_edge(profiles[:, ::-1], profiles.shape[1] - lines.stop),
    ]
