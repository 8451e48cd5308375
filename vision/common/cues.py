"""Combining named cues into log-odds."""

from collections.abc import Mapping

import numpy as np

Cues = dict[str, np.ndarray]


def weighted_sum(cues: Cues, weights: Mapping[str, float], bias: float) -> np.ndarray:
    terms = (np.float32(weight) * cues[name] for name, weight in weights.items())
    return np.asarray(sum(terms, np.float32(bias)), np.float32)
