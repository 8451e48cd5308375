"""From a window's motion and point tracks to the odds that each superpixel moves on its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common.cues import Cues, weighted_sum
from .activity import Activity
from .background import BackgroundSamples, sample_background
from .cues import gather_cues, measure_saliency
from .spacetime import SuperpixelGraph
from .tracked import Bundle, TrackEvidence, spread, weigh_tracks

BIAS = 0.72
WEIGHTS = {
    "guess": 1,
    "guess_on_path": 0.61,
    "colour_distance": 0.68,
    "change": 0.77,
    "dark_motion": 7.29,
    "texture": -0.67,
    "still": -2.61,
    "parallax": -3.65,
    "close_up": 10.72,
}
"""From `benchmarks/fit.py`."""
_FULLER = 0.3
"""Added to those log-odds, since the graph cut trims an object more readily than it grows one."""
_CLEAR_ODDS = 3.5
"""The log-odds that make a belief of 1."""
_CLAIMED = -0.5
"""Points with higher log-odds at first sight are left out of the scene's fit."""


class Evidence(NamedTuple):
    activity: Activity
    tracks: TrackEvidence
    background: BackgroundSamples
    cues: Cues
    """Empty if no frame is active."""

    def belief(self, bias: float = 0) -> np.ndarray:
        """(frame, superpixel): −1 or less for clear background, 1 or more for a clear object.

        It is 0 in frames that are not active. `bias` is added to the log-odds.
        """
        if not self.cues:
            return np.zeros_like(self.activity.misfit)
        log_odds = weighted_sum(self.cues, WEIGHTS, BIAS + _FULLER + bias)
        return log_odds / np.float32(_CLEAR_ODDS) * self.activity.active[:, None]


def gather_evidence(
    graph: SuperpixelGraph,
    activity: Activity,
    bundles: Sequence[Bundle],
    maps: np.ndarray,
    cameras: np.ndarray,
    size: tuple[int, int],
) -> Evidence:
    """The last four arguments are those of `weigh_tracks`."""
    background = sample_background(graph, maps, cameras)
    if not activity.active.any():
        nothing = np.zeros(graph.areas.shape, bool)
        return Evidence(
            activity, weigh_tracks(bundles, nothing, maps, cameras, size), background, {}
        )
    saliency = measure_saliency(graph, activity)
    claimed = (saliency.guess > _CLAIMED) & activity.active[:, None]
    tracks = weigh_tracks(bundles, claimed, maps, cameras, size)
    cues = gather_cues(graph, activity, saliency, spread(graph, tracks))
    return Evidence(activity, tracks, background, cues)
