"""Bringing frames of more than 8 bits, or of floats, to 8-bit RGB."""

from collections.abc import Iterable

import numpy as np

Levels = tuple[float, float]
"""The values that become black and white."""

_OUTLIERS = 0.1
"""Per cent of a frame's pixels, at either end, that may be faults of the sensor."""
_NO_DATA = -9999, -32768
"""As geographic and scientific programs mark it, besides NaN and the largest floats."""
_TELEMETRY_ROWS = 4
"""Thermal cameras write their own state into the first or the last rows."""


def find_levels(frames: Iterable[np.ndarray]) -> Levels | None:
    """The range that these frames use, or None if they fill at least half of their type's own."""
    low, high, darkest, brightest = np.inf, -np.inf, np.inf, -np.inf
    for frame in frames:
        if not (values := _measured(frame)).size:
            continue
        bottom, top = np.percentile(values, [_OUTLIERS, 100 - _OUTLIERS])
        low, high = min(low, bottom), max(high, top)
        darkest, brightest = min(darkest, values.min()), max(brightest, values.max())
        white = _white(frame)
        if high - low >= white / 2 and low > -0.1 * white and high < 1.1 * white:
            return None
    if brightest <= darkest:
        return None
    # A small bright object is no outlier, but it must not take all the contrast from the rest.
    room = (high - low) / 2 or np.inf
    return float(max(darkest, low - room)), float(min(brightest, high + room))


def to_rgb(frame: np.ndarray, levels: Levels | None = None) -> np.ndarray:
    """A grey or RGB frame of any depth as (y, x, 3) uint8."""
    if frame.dtype != np.uint8:
        black, white = levels or (0, _white(frame))
        shares = np.nan_to_num((frame - np.float64(black)) / (white - black))
        frame = np.rint(shares.clip(0, 1) * 255).astype(np.uint8)
    return frame if frame.ndim == 3 else np.dstack([frame] * 3)


def _white(frame: np.ndarray) -> int:
    return 1 if frame.dtype.kind == "f" else 65535


def _measured(frame: np.ndarray) -> np.ndarray:
    """The values less lone hot pixels, and less those that stand for no data or for saturation."""
    import cv2

    has_data = (np.abs(frame) < np.float64(1e30)) & ~np.isin(frame, _NO_DATA)
    values = cv2.medianBlur(np.where(has_data, frame, 0).astype(np.float32), 3)
    picture = values[_TELEMETRY_ROWS:-_TELEMETRY_ROWS]
    if picture.size and 0 < 4 * np.ptp(picture) < np.ptp(values):
        values = picture
    inner = values[(values != 0) & (values != _white(frame))]
    return inner if inner.size and inner.min() < inner.max() else values.ravel()
