"""Errors in the evidence of motion, since the networks seldom err on clips that they know."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from ...vision.best.candidates import Keyframe

Spoiler = Callable[[Keyframe, int], Keyframe]
"""It also takes the keyframe's index. The flow stays as it was measured."""

_WRONG_BELIEF = 0.5
"""With which a false part is taken for moving, or a missed one for still."""


def _with_mask(keyframe: Keyframe, mask: np.ndarray) -> Keyframe:
    belief = np.where(mask == keyframe.moving, keyframe.belief, _WRONG_BELIEF * (2.0 * mask - 1))
    return replace(keyframe, moving=mask, belief=belief)


def _only_the_top(share: float, keyframe: Keyframe, _index: int) -> Keyframe:
    above = keyframe.moving.sum(axis=1).cumsum() <= share * keyframe.moving.sum()
    return _with_mask(keyframe, keyframe.moving & above[:, None])


def _with_wake(keyframe: Keyframe, _index: int) -> Keyframe:
    """A band as large as what moves, at its foot and trailing to the left."""
    left, top, width, height = cv2.boundingRect(keyframe.moving.view(np.uint8))
    mask, depth = keyframe.moving.copy(), round(keyframe.moving.sum() / max(2 * width, 1))
    foot = top + height - depth // 2
    mask[foot : foot + depth, max(0, left - width) : left + width] = True
    return _with_mask(keyframe, mask)


def _with_scenery(keyframe: Keyframe, _index: int) -> Keyframe:
    """The lower left ninth of the picture."""
    mask, third = keyframe.moving.copy(), len(keyframe.moving) // 3
    mask[-third:, :third] = True
    return _with_mask(keyframe, mask)


def _half_the_time(keyframe: Keyframe, index: int) -> Keyframe:
    """Nothing moves in three keyframes of six."""
    return _with_mask(keyframe, keyframe.moving & (index % 6 < 3))


def _with_flicker(keyframe: Keyframe, index: int) -> Keyframe:
    """A copy of what moves, half a picture away, in one keyframe of six."""
    copy = np.roll(keyframe.moving, len(keyframe.moving) // 2, axis=1)
    return _with_mask(keyframe, keyframe.moving | (copy & (index % 6 == 2)))


SPOILERS: Mapping[str, Spoiler] = {
    "third": partial(_only_the_top, 1 / 3),
    "limb": partial(_only_the_top, 1 / 10),
    "wake": _with_wake,
    "scenery": _with_scenery,
    "dropouts": _half_the_time,
    "flicker": _with_flicker,
}
