"""The labels that a solver must keep: the user's masks, and what a chained window has solved."""

import numpy as np

from ....vision import common
from ...stage_inputs import StageInputs


def superpixel_count(inputs: StageInputs) -> int:
    """K, the number of superpixels in every frame. Needs "superpixels"."""
    return len(inputs.read("superpixels.area", inputs.frames.start))


def read_pixel_scores(inputs: StageInputs, name: str, frame: int) -> np.ndarray:
    """A stored score as (y, x). One that is by superpixel needs "superpixels"."""
    score = inputs.read(name, frame)
    return score.take(inputs.read("superpixels.labels", frame)) if score.ndim == 1 else score


def fixed_scores(inputs: StageInputs, solver: str) -> np.ndarray:
    """The share of each superpixel that is fixed as foreground: (frames of the context, K) in 0–1.

    Frames that are free to solve are NaN. `solver` names the calling stage, whose own scores the
    carried frames hold. Needs "given" and "superpixels".
    """
    count = superpixel_count(inputs)
    fixed = np.full((len(inputs.context), count), np.nan, np.float32)
    carried = {frame: inputs.read(f"{solver}.score", frame) for frame in inputs.carried}
    for frame, score in (carried | inputs.given()).items():
        if score.ndim == 2:
            score = common.regions.means(score, inputs.read("superpixels.labels", frame), count)
        fixed[frame - inputs.context.start] = score
    return fixed
