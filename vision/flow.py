"""Dense optical flow between two frames."""

from typing import Literal

import cv2
import numpy as np

FlowMethod = Literal["smoothed-dis", "dis", "deepflow"]

_HALVE_FROM = 320
"""DIS works at half size on frames whose shorter side has this many pixels."""


def estimate_flow(
    source: np.ndarray,
    target: np.ndarray,
    *,
    method: FlowMethod = "smoothed-dis",
    smoothness: float = 6000,
    colour_sigma: float = 4,
) -> np.ndarray:
    """Where each pixel of `source` lies in `target`, both (y, x, 3) uint8 RGB.

    Returns the shifts along x and along y in pixels, (2, y, x) float32. "smoothed-dis" evens the
    flow out within regions of one colour, so that motion changes where the picture does.
    `smoothness` and `colour_sigma` are λ and σ of the fast global smoother (Min et al., 2014).
    """
    height, width = source.shape[:2]
    if np.array_equal(source, target):
        return np.zeros((2, height, width), np.float32)
    if method != "deepflow" and min(height, width) >= _HALVE_FROM:
        source, target = halve(source), halve(target)
    first, second = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (source, target))
    estimator = cv2.optflow.createOptFlow_DeepFlow() if method == "deepflow" else _dis()
    flow = estimator.calc(first, second, None)  # pyright: ignore[reportCallIssue, reportArgumentType]
    if method == "smoothed-dis":
        flow = cv2.ximgproc.fastGlobalSmootherFilter(source, flow, smoothness, colour_sigma)
    return resize_flow(np.moveaxis(flow, -1, 0), (height, width))


def resize_flow(flow: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The same motion, (2, y, x), in the pixels of a frame of another shape."""
    height, width = shape[:2]
    factors = width / flow.shape[2], height / flow.shape[1]
    interpolation = cv2.INTER_AREA if max(factors) < 1 else cv2.INTER_LINEAR
    resized = np.empty((2, height, width), np.float32)
    for plane, factor, out in zip(flow, factors, resized, strict=True):
        scaled = np.multiply(plane, factor, dtype=np.float32)
        cv2.resize(scaled, (width, height), out, interpolation=interpolation)
    return resized


def halve(image: np.ndarray) -> np.ndarray:
    """A (y, x) or (y, x, channel) image at half size, rounded down."""
    height, width = image.shape[:2]
    return cv2.resize(image, (width // 2, height // 2), interpolation=cv2.INTER_AREA)


def _dis() -> cv2.DISOpticalFlow:
    """OpenCV's medium preset with fewer patches and steps, which finds objects as well."""
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setFinestScale(0)
    dis.setPatchStride(4)
    dis.setGradientDescentIterations(16)
    return dis
