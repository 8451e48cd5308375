"""Colour tags, and FFmpeg's conversion between HDR or a wide gamut and ordinary RGB."""

import threading
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from av.video.reformatter import VideoReformatter

# The numbers of ITU-T H.273. BT709 and UNSPECIFIED are the same for all three tags.
BT709, UNSPECIFIED = 1, 2
RGB_MATRIX, BT601, BT2020 = 0, 6, 9
SRGB_CURVE = 13
_WIDE_PRIMARIES = (BT2020, 11, 12)  # And the two kinds of P3.
_HDR_CURVES = (16, 18)  # PQ and HLG.

Space = tuple[int, int]
"""The primaries and the transfer curve."""

STANDARD: Space = (BT709, BT709)

_lock = threading.Lock()


def wide_space(primaries: int, curve: int) -> Space | None:
    """The space of RGB values that look flat unless they are converted. None for all others."""
    if curve in _HDR_CURVES:
        return primaries if primaries in (BT709, *_WIDE_PRIMARIES) else BT2020, curve
    return (primaries, BT709) if primaries in _WIDE_PRIMARIES else None


def convert(image: np.ndarray, source: Space | None, target: Space | None = None) -> np.ndarray:
    """A (y, x, 3) uint8 RGB image in another space. None stands for ordinary RGB."""
    if source == target:
        return image
    import av

    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
    frame.color_primaries, frame.color_trc = source or STANDARD
    primaries, curve = target or STANDARD
    with _lock:
        converted = _converter(source, target, image.shape).reformat(
            frame, dst_color_primaries=primaries, dst_color_trc=curve, threads=1
        )
    return np.ascontiguousarray(converted.to_ndarray())


@lru_cache(maxsize=4)
def _converter(*_conversion: object) -> "VideoReformatter":
    """One for each conversion and size, since FFmpeg takes seconds to build its table."""
    from av.video.reformatter import VideoReformatter

    return VideoReformatter()
