"""Finding the black around a picture that is no rectangle, as a fisheye's or an endoscope's."""

from collections.abc import Iterable

import cv2
import numpy as np

_BLACK, _LIT = 20, 36
"""Levels up to which a pixel is black, and from which it clearly is not."""
_LEAST_SURROUND, _LEAST_PICTURE = 0.03, 0.15
"""As shares of the frame."""
_SPAN = 0.8
"""The share of the frame's height or width that a picture spans."""
_SHARP_RIM = 0.7
"""The share of a picture's rim that is lit just inside."""
_RIM = 3
"""Pixels over which the lens and the codec spread that rim."""
_FRAMES = 6
"""From which the shape is taken. Later ones can only show that it is wrong."""


def find_surround(frames: Iterable[np.ndarray]) -> np.ndarray | None:
    """(y, x) bool: what lies around one or two convex pictures, if that stays black.

    It may hold a clock. The (y, x, 3) uint8 frames are read only while a surround is possible.
    """
    levels = (np.max(cv2.split(frame), axis=0) for frame in frames)
    brightest, lit_frames = np.zeros((), np.uint8), 0
    for level in levels:
        brightest = np.maximum(brightest, level)
        corners = brightest[[0, 0, -1, -1], [0, -1, 0, -1]]
        if np.count_nonzero(corners <= _BLACK) < 2:
            return None
        lit_frames += (level > _LIT).mean() > _LEAST_PICTURE  # Not those of a fade from black.
        if lit_frames == _FRAMES:
            break
    if not lit_frames or (inside := _pictures(brightest)) is None:
        return None
    stays_black = ~_grown(inside | (brightest > _BLACK), 4 * _RIM)
    if any((level[stays_black] > _LIT).any() for level in levels):
        return None
    return _grown(~inside, _RIM)


def _pictures(brightest: np.ndarray) -> np.ndarray | None:
    shown = (brightest > _BLACK).view(np.uint8)
    outlines, _ = cv2.findContours(shown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    inside = np.zeros_like(shown)
    for hull in map(cv2.convexHull, outlines):
        spans = np.divide(cv2.boundingRect(hull)[2:], shown.shape[::-1])
        if cv2.contourArea(hull) > _LEAST_PICTURE * shown.size and spans.max() > _SPAN:
            cv2.fillConvexPoly(inside, hull, [1])
    outside = inside == 0
    rim = _grown(outside, _RIM + 1) & ~_grown(outside, _RIM)
    is_dark = (brightest[_grown(outside, -_RIM)] > _BLACK).sum() < 0.015 * shown.size
    if outside.mean() < _LEAST_SURROUND or not rim.any() or not is_dark:
        return None
    return ~outside if (brightest[rim] > _LIT).mean() > _SHARP_RIM else None


def _grown(mask: np.ndarray, pixels: int) -> np.ndarray:
    """Or shrunk, by a negative number."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * abs(pixels) + 1,) * 2)
    return (cv2.dilate if pixels > 0 else cv2.erode)(mask.view(np.uint8), disc) > 0
