"""Averaging an outline over neighbouring frames, whose superpixels err in other places."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from ..common.geometry import padded_box

_MARGIN = 12
_WEIGHT_BY_ERROR = 1 / (1 + (np.arange(256, dtype=np.float32) / 10) ** 2)
"""A neighbour counts half where it differs by 10 levels of 255."""


class Neighbour(NamedTuple):
    flow: np.ndarray
    """(2, y, x): to this frame from the one before it on its path."""
    image: np.ndarray
    score: np.ndarray


def steady(
    score: np.ndarray, image: np.ndarray, paths: Iterable[Iterable[Neighbour]]
) -> np.ndarray:
    """A frame's (y, x) score, averaged with the frames on `paths` where they show the same."""
    if (box := padded_box(score > 0.5, _MARGIN)) is None:
        return score
    total, weights = score[box].copy(), np.ones_like(score[box])
    pixels = np.indices(total.shape, np.float32)[::-1]
    pixels += np.reshape([box[1].start, box[0].start], (2, 1, 1))
    for path in paths:
        places = pixels
        for step, (flow, other_image, other_score) in enumerate(path):
            places = places + ([_at(along, places) for along in flow] if step else flow[:, *box])
            difference = cv2.absdiff(_at(other_image, places), image[box])
            error = cv2.blur(cv2.transform(difference, np.full((1, 3), 1 / 3)), (3, 3))
            weight = cv2.LUT(error, _WEIGHT_BY_ERROR)
            total += weight * _at(other_score, places)
            weights += weight
    steadied = score.copy()
    steadied[box] = total / weights
    return steadied


def _at(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(values, places[0], places[1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
