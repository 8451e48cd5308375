"""Which of two pictures of one view shows an object, where they differ.

An object has an edge along the outline of the difference, and the scene behind it has none.
"""

import cv2
import numpy as np

_FULL_EDGE = 8
"""Grey levels a pixel. Stronger edges get no larger vote."""


def outline_votes(first: np.ndarray, second: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """For each of the `regions`: 1 if only `first` has its outline, −1 if only `second`."""
    inside, square = (regions > 0).view(np.uint8), np.ones((3, 3))
    rim = np.nonzero(cv2.dilate(inside, square) > cv2.erode(inside, square, iterations=2))
    owners = cv2.dilate(regions.astype(np.float32), square)[rim].astype(int)
    own, other = (
        np.hstack([cv2.Sobel(picture, cv2.CV_32F, x, 1 - x, scale=1 / 8)[rim] for x in (0, 1)])
        for picture in (first, second)
    )
    change = ((own - other) ** 2).sum(axis=1) + 1e-3
    votes = np.clip((own**2 - other**2).sum(axis=1) / change, -1, 1)
    weights = np.minimum(change, 3 * _FULL_EDGE**2)
    total, weight = (np.bincount(owners, x, regions.max() + 1) for x in (votes * weights, weights))
    return total / (weight + 1e-3)
