"""Edge strength, from the colour gradient."""

import cv2
import numpy as np


def edge_strength(image: np.ndarray, *, blur: float = 1.0) -> np.ndarray:
    """The colour gradient of a (y, x, 3) uint8 RGB image: (y, x) float32 in 0–1, Hu's G(p).

    It is the slope of the steepest channel after a Gaussian of `blur` pixels. At the default blur,
    a step over half the range of a channel reaches about 1.
    """
    smooth = cv2.GaussianBlur(image, (0, 0), blur)
    squares = []
    for channel in cv2.split(smooth):
        along_x, along_y = (d.astype(np.float32) for d in cv2.spatialGradient(channel))
        squares.append(along_x * along_x + along_y * along_y)
    steepest = np.sqrt(np.maximum(np.maximum(squares[0], squares[1]), squares[2]))
    return np.minimum(steepest / 320, 1)
