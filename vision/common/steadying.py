"""Averaging a mask over nearby frames, which err in other places."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from .flow import warp

_MISMATCH = (0, 4.5), (8, 30)
"""By a pair of frames' usual difference in RGB, the difference at which a pixel counts half."""


class Neighbour(NamedTuple):
    flow: np.ndarray
    """(2, y, x): from the pixels that are steadied to those of this frame."""
    image: np.ndarray
    values: np.ndarray


def steady(
    values: np.ndarray, image: np.ndarray, neighbours: Iterable[Neighbour], *, reach: int = 3
) -> np.ndarray:
    """The float32 mean of (y, x) values and those of the neighbours, along the flow.

    Another frame counts only where its colours match, over `reach` pixels. So it does not where the
    flow is wrong or something is hidden.
    """
    total = values.astype(np.float32)
    weights = np.ones_like(total)
    for flow, other_image, other_values in neighbours:
        difference = cv2.absdiff(image, warp(other_image, flow))
        difference = cv2.transform(difference, np.full((1, 3), 1 / 3))
        mismatch = cv2.blur(difference, (reach | 1, reach | 1)).astype(np.float32)
        mismatch /= np.interp(np.median(mismatch[::reach, ::reach]), *_MISMATCH)
        weight = 1 / (1 + np.square(np.square(mismatch)))
        total += weight * warp(other_values, flow)
        weights += weight
    return total / weights
