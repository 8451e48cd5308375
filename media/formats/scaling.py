"""Pictures at another width and height."""

import numpy as np


def resize(image: np.ndarray, size: tuple[int, int] | None, rough: bool = False) -> np.ndarray:
    import cv2

    if size is None or size == image.shape[1::-1]:
        return image
    if rough:
        return shrink(image, size)
    method = cv2.INTER_AREA if size[0] <= image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, size, interpolation=method)


def shrink(image: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Halving is far cheaper than averaging over any other area, and nearly as good."""
    import cv2

    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        height, width = (side // 2 for side in image.shape[:2])
        image = cv2.resize(
            image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA
        )
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
