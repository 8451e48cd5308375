"""Whether anything in a frame moves by itself. Flow alone cannot tell: flat areas give it noise."""

import cv2
import numpy as np

_PATCH = (7, 7)
_CELL = 12


def independent_motion(image: np.ndarray, other: np.ndarray, flow: np.ndarray) -> float:
    """How much better, in grey levels, the flow explains some patch than a camera's motion does.

    `flow` is (2, y, x) and leads from `image` to `other`, uint8 RGB of that size or larger.
    """
    _, height, width = flow.shape
    first, second = (_smooth_grey(each, (width, height)) for each in (image, other))
    places = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    moved = places + np.dstack(list(flow))
    camera = cv2.perspectiveTransform(places, _fit_camera(first, places, moved))

    def mismatch(targets: np.ndarray) -> np.ndarray:
        x, y = cv2.split(targets)
        warped = cv2.remap(second, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return cv2.blur(cv2.absdiff(first, warped), _PATCH)

    rim = max(1, min(height, width) // 10)  # Where the scene enters and leaves.
    return float((mismatch(camera) - mismatch(moved))[rim:-rim, rim:-rim].max(initial=0))


def _smooth_grey(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)


def _fit_camera(grey: np.ndarray, places: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """The homography that most of the frame follows, fitted to the best corner of each cell."""
    # Cells, because all the strongest corners may lie on one object before a plain background.
    rows, columns = np.array(grey.shape) // _CELL
    if min(rows, columns) < 2:
        return np.eye(3)
    corners = cv2.cornerMinEigenVal(grey, 5)[: rows * _CELL, : columns * _CELL]
    cells = corners.reshape(rows, _CELL, columns, _CELL).swapaxes(1, 2).reshape(rows, columns, -1)
    within_cells = np.divmod(cells.argmax(axis=2), _CELL)
    y, x = (np.indices((rows, columns)) * _CELL + within_cells).reshape(2, -1)
    homography, _ = cv2.findHomography(places[y, x], moved[y, x], cv2.LMEDS)
    return np.eye(3) if homography is None else homography
