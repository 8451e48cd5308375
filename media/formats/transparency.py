"""What is fully transparent is no part of the picture, whatever colours lie under it."""

import numpy as np


def visible_in(alpha: np.ndarray | None) -> np.ndarray | None:
    """(y, x) bool, or None if all is visible. Some programs leave an unused alpha channel at 0."""
    return None if alpha is None or alpha.all() or not alpha.any() else alpha > 0


def hide_transparent(image: np.ndarray, visible: np.ndarray | None) -> np.ndarray:
    """A (y, x, 3) image, black where it is not visible."""
    return np.ascontiguousarray(image if visible is None else image * visible[..., None])
