"""How much two pictures of one view differ in each pixel."""

import cv2
import numpy as np


def differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The largest difference in any channel of two RGB pictures, and the same once blurred.

    Returns (y, x, 2) float32 in grey levels. Ripples and leaves are weak in the second.
    """
    change = np.subtract(first, second, dtype=np.float32)
    return cv2.merge([_largest(np.abs(x)) for x in (change, cv2.GaussianBlur(change, (0, 0), 2))])


def _largest(channels: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(channels)
    return np.maximum(np.maximum(red, green), blue)


def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The largest difference in any channel of two uint8 pictures, (y, x) float32."""
    return _largest(cv2.absdiff(first, second)).astype(np.float32)
