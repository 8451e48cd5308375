"""The motion that stays in the mask beside the model's outlines."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..common.blobs import grow, touched
from .candidates import Keyframe, link, propose_moving

_MOSTLY = 0.5


def where_motion_stays(
    keyframes: Sequence[Keyframe], outlined: np.ndarray, refused: np.ndarray
) -> np.ndarray:
    """What the model has lost, or has `refused` to take on. A background is trusted with all.

    All three are (keyframe, row, column) bool.
    """
    untracked = refused.copy()
    for candidate in link(keyframes, [propose_moving(each.moving) for each in keyframes]):
        shares = [outlined[index][blob.mask].mean() for index, blob in candidate.items()]
        if np.mean(shares) >= _MOSTLY:
            for (index, blob), share in zip(candidate.items(), shares, strict=True):
                untracked[index] |= blob.mask & (share == 0)
    stays = np.array([grow(each, len(each) // 8) for each in untracked])
    for index, keyframe in enumerate(keyframes):
        is_empty = not (keyframe.moving.any() or outlined[index].any())
        stays[index] |= keyframe.has_background or is_empty or not outlined.any()
    return stays


def with_untracked(score: np.ndarray, motion: np.ndarray, untracked: np.ndarray) -> np.ndarray:
    """The model's (y, x) `score`, and the `untracked` blobs of `motion` apart from it."""
    if not untracked.any():
        return score
    stays = cv2.resize(untracked.astype(np.float32), score.shape[::-1]) > 0.5
    apart = (motion > 0.5) & ~touched(motion > 0.5, score > 0.5)
    return np.maximum(score, motion * grow(touched(apart, stays), 2))
