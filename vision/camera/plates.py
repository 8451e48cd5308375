"""Clean plates: what lies behind moving things, taken from other frames of the same view.

A homography here leads from the pixels of the view's first frame to those of another.
"""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from .alignment import IDENTITY, View, displacement

_ALIGNED_SIDE = 960
_FAR = 0.15
"""The displacement from a keyframe at which the latest frame takes its place."""
_RIM = 16
"""Pixels around a hole in which a donor's exposure is matched, and its fit is judged."""
_MISFIT = 14
"""Grey levels by which the median pixel there may differ. More is parallax, or another light."""
_INPAINTED_SIDE = 128


class Shown(NamedTuple):
    """A frame that can be filled, or can fill another as its donor."""

    image: np.ndarray
    """(y, x, 3) uint8."""
    clear: np.ndarray
    """(y, x) uint8: 255 where it shows the scene, and 0 in its holes."""
    homography: np.ndarray


class CameraPath:
    """Follows a fixed, shaking, panning or zooming camera through the frames that it is given."""

    def __init__(self, first: np.ndarray) -> None:
        self._last = small = _reduced(first)
        self._view = View(small)
        scale = np.divide(small.shape[1::-1], first.shape[1::-1])
        self._to_small = np.diag([*scale, 1])
        self._to_small[:2, 2] = (scale - 1) / 2
        self._keyframe, self._latest = IDENTITY, IDENTITY

    def follow(self, image: np.ndarray) -> np.ndarray | None:
        """The next frame's homography, or None if it does not show the same scene."""
        small, has_moved_on = _reduced(image), displacement(self._last.shape, self._latest) > _FAR
        found = None if has_moved_on else self._view.align(small, self._latest)
        if found is None:
            self._view, self._keyframe = View(self._last), self._latest @ self._keyframe
            if (found := self._view.align(small)) is None:
                return None
        self._last, self._latest = small, found
        whole = np.linalg.inv(self._to_small) @ found @ self._keyframe @ self._to_small
        return whole / np.cbrt(np.linalg.det(whole))


def fill(frame: Shown, donors: Iterable[Shown], layers: int) -> tuple[np.ndarray, np.ndarray]:
    """The frame without its holes, and (y, x) bool: where no donor shows, and it is made up.

    A pixel is the median of the first `layers` donors that show it, since one mask may be wrong.
    """
    filled, unseen, donors = frame.image.copy(), frame.clear == 0, list(donors)
    near = cv2.dilate(unseen.view(np.uint8), np.ones((2 * _RIM + 1,) * 2, np.uint8))
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(near)[2][1:].tolist():
        box, shift = np.s_[top : top + height, left : left + width], np.eye(3)
        shift[:2, 2] = -left, -top
        part = Shown(frame.image[box], frame.clear[box], shift @ frame.homography)
        colours, count = _median(part, donors, layers, wanted=unseen[box])
        np.copyto(filled[box], colours, where=count[..., None] > 0)
        unseen[box] &= count == 0
    if unseen.any():
        np.copyto(filled, _inpainted(filled, unseen), where=unseen[..., None])
    return filled, unseen


def empty_scene(frame: Shown, donors: Iterable[Shown], layers: int) -> np.ndarray:
    """The median of donors throughout the frame, which also takes out noise and shadows."""
    colours, count = _median(frame, donors, layers, wanted=np.ones(frame.clear.shape, bool))
    return np.where(count[..., None] > 0, colours, _inpainted(colours, count == 0))


def _median(
    frame: Shown, donors: Iterable[Shown], layers: int, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """At the `wanted` pixels, with the number of donors that each had."""
    stack = np.full((layers, *frame.image.shape), 255, np.uint8)
    count, size = np.zeros(wanted.shape, np.uint8), wanted.shape[::-1]
    for donor in donors:
        if not (open_ := wanted & (count < layers)).any():
            break
        to_donor = donor.homography @ np.linalg.inv(frame.homography)
        if (to_donor @ [size[0] / 2, size[1] / 2, 1])[2] <= 0:  # It looks the other way.
            continue
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        shows = cv2.warpPerspective(donor.clear, to_donor, size, flags=flags) == 255
        if (taken := open_ & shows).any():
            flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            image = cv2.warpPerspective(
                donor.image, to_donor, size, None, flags, cv2.BORDER_REFLECT
            )
            if (image := _matched(image, frame.image, shows & (frame.clear > 0))) is not None:
                for layer in range(layers):
                    cv2.copyTo(image, (taken & (count == layer)).view(np.uint8), stack[layer])
                count += taken
    for done in range(1, layers):  # Whole layers at once, which is far faster than NumPy's sort.
        for at in range(layers - done):
            stack[at], stack[at + 1] = cv2.min(*stack[at : at + 2]), cv2.max(*stack[at : at + 2])
    middle = (np.maximum(count, 1) - 1) // 2
    return np.take_along_axis(stack, middle[None, ..., None], 0)[0], count


def _matched(image: np.ndarray, target: np.ndarray, shared: np.ndarray) -> np.ndarray | None:
    """With the target's exposure, or None if the two differ in the `shared` pixels."""
    sampled = np.s_[:: 1 + len(image) // 64, :: 1 + image.shape[1] // 64]
    own, wanted = (each[sampled][shared[sampled]] + np.float32(1) for each in (image, target))
    if not len(own):
        return image
    gains = np.median(wanted / own, axis=0)
    is_fit = np.median(np.abs(own * gains - wanted)) < _MISFIT
    return cv2.transform(image, np.diag(gains)) if is_fit else None


def _inpainted(image: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """Smooth colours from around the holes."""
    small = _reduced(image, _INPAINTED_SIDE)
    touched = _reduced(holes.astype(np.float32), _INPAINTED_SIDE) > 0
    painted = cv2.inpaint(small, touched.view(np.uint8), 3, cv2.INPAINT_TELEA)
    return cv2.resize(painted, image.shape[1::-1])


def _reduced(image: np.ndarray, side: int = _ALIGNED_SIDE) -> np.ndarray:
    factor = min(1, side / max(image.shape[:2]))
    size = [max(1, round(factor * each)) for each in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
