"""Finding the cuts in a video."""

from collections.abc import Iterable
from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

THUMBNAIL = (96, 64)

CONTRAST_FLOOR = 8
"""Grey levels. In a flatter picture than this, noise would pass for change."""

UNLIKE = 0.5
"""Frames between which the change is larger are of different shots, or far apart."""

NEIGHBOUR_FRAMES = 4
"""Frames to either side with which a change is compared."""


def frame_changes(images: Iterable[np.ndarray]) -> np.ndarray:
    """How much each RGB frame differs from the one before, in ways that motion does not explain.

    The unit is the pictures' own contrast: about 0.1 within a shot, and about 1 at a cut.
    Brightness is left out, so that a change of exposure is no cut. The first frame gets 0.
    """
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(1)
    grid = np.indices(THUMBNAIL[::-1], np.float32)[::-1].transpose(1, 2, 0)

    def change(before: np.ndarray, after: np.ndarray) -> float:
        old, new = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (before, after))
        flow = matcher.calc(new, old, np.zeros_like(grid, order="C"))
        moved = cv2.remap(before, grid + flow, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return float(np.abs(_standardised(moved) - _standardised(after)).mean())

    thumbnails = (cv2.resize(image, THUMBNAIL, interpolation=cv2.INTER_AREA) for image in images)
    return np.array([0, *(change(*pair) for pair in pairwise(thumbnails))], np.float32)


def number_shots(changes: np.ndarray, *, change: float, suddenness: float) -> np.ndarray:
    """Each frame's shot, from 0. A cut is a change that is both large and sudden."""
    around = sliding_window_view(np.pad(changes, NEIGHBOUR_FRAMES), 2 * NEIGHBOUR_FRAMES + 1)
    # The second largest, so that one other cut close by does not hide this one.
    usual = np.sort(np.delete(around, NEIGHBOUR_FRAMES, axis=1), axis=1)[:, -2]
    return np.cumsum((changes >= change) & (changes >= suddenness * usual))


def _standardised(image: np.ndarray) -> np.ndarray:
    centred = image.astype(np.float32) - np.array(cv2.mean(image)[:3], np.float32)
    return centred / max(float(centred.std()), CONTRAST_FLOOR)
