"""Taking a few of many."""

import numpy as np


def evenly(indices: np.ndarray, most: int) -> np.ndarray:
    """At most so many, evenly spaced from the first to the last."""
    return indices[np.linspace(0, len(indices) - 1, min(most, len(indices))).astype(int)]
