"""The labels that a solver must keep: the user's masks, and what a chained window has solved."""

import numpy as np

from ...vision import common
from ..stage import Clip


def superpixel_count(clip: Clip) -> int:
    """K, the number of superpixels in every frame. Needs "superpixels"."""
    return len(clip.read("superpixels.area", clip.frames.start))


def held_scores(clip: Clip, solver: str) -> np.ndarray:
    """How much of each superpixel is known to be foreground: (frames of the context, K) in 0–1.

    Frames that are free to solve are NaN. `solver` names the calling stage, whose own scores the
    carried frames hold. Needs "given" and "superpixels".
    """
    count = superpixel_count(clip)
    held = np.full((len(clip.context), count), np.nan, np.float32)
    carried = {frame: clip.read(f"{solver}.score", frame) for frame in clip.carried}
    for frame, known in (carried | clip.given()).items():
        if known.ndim == 2:
            known = common.regions.means(known, clip.read("superpixels.labels", frame), count)
        held[frame - clip.context.start] = known
    return held
