"""Dense optical flow between two frames."""

from collections.abc import Iterable
from functools import lru_cache, reduce
from math import inf
from typing import Any, Literal

import cv2
import numpy as np

from ...errors import UsageError
from .boxes import area, parts_around
from .smoothing import Smoother

FlowMethod = Literal["smoothed-dis", "dis", "deepflow"]

_STEPS = 32
"""Half-size flow is rounded to this many steps per pixel, which is beyond its accuracy."""

_SURROUND = 40
"""Pixels around what moves that the coarse levels of the flow's pyramid need."""


def estimate_flow(
    source: np.ndarray,
    target: np.ndarray,
    *,
    method: FlowMethod = "smoothed-dis",
    halve_from: float = inf,
    stride: int = 4,
    refinements: int = 5,
    smoothness: float = 6000,
    colour_sigma: float = 4,
) -> np.ndarray:
    """Where each pixel of `source` lies in `target`, both (y, x, 3) uint8 RGB.

    Returns the shifts along x and along y in pixels, (2, y, x) float32. "smoothed-dis" smooths the
    flow within regions of one colour, so that motion changes where the picture does.
    `smoothness` and `colour_sigma` are λ and σ of the fast global smoother (Min et al., 2014).
    DIS works at half size if the shorter side has `halve_from` pixels. It matches a patch every
    `stride` pixels, and ends each level of its pyramid with `refinements` variational steps.
    """
    height, width = source.shape[:2]
    if np.array_equal(source, target):
        return np.zeros((2, height, width), np.float32)
    if halved := method != "deepflow" and min(height, width) >= halve_from:
        source, target = halve(source), halve(target)
    first, second = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (source, target))
    estimator = _deepflow() if method == "deepflow" else _dis(stride, refinements)
    flow = estimator.calc(first, second, None)  # pyright: ignore[reportCallIssue, reportArgumentType]
    planes = np.array(cv2.split(flow))
    if method == "smoothed-dis":
        smooth = Smoother(source, smoothness=smoothness, colour_sigma=colour_sigma)
        planes = np.array([smooth(plane) for plane in planes])
    if method == "dis" and halved:
        return _repeat_pixels(planes, height, width)
    return resize_flow(planes, (height, width))


def estimate_flow_within(
    source: np.ndarray,
    target: np.ndarray,
    box: np.ndarray,
    *,
    halve_from: float = inf,
    **options: Any,
) -> np.ndarray:
    """As `estimate_flow`, where all that moves lies in a box of whole pixels."""
    height, width = source.shape[:2]
    flow = np.zeros((2, height, width), np.float32)
    if not area(box):
        return flow
    # Even bounds, so that halving pairs the same pixels.
    left, top = np.maximum(box[0] - _SURROUND, 0) // 2 * 2
    right, bottom = (box[1] + _SURROUND + 1) // 2 * 2
    part = np.s_[top:bottom, left:right]
    if source[part].size > source.size / 2:
        return estimate_flow(source, target, halve_from=halve_from, **options)
    halve_from = 0 if min(height, width) >= halve_from else inf
    flow[:, *part] = estimate_flow(source[part], target[part], halve_from=halve_from, **options)
    return flow


def rough_flow_around(mask: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """As `estimate_flow`, at a fraction of its cost, and zero away from a (y, x) mask."""
    flow = np.zeros((2, *mask.shape), np.float32)
    for part in parts_around(mask > 0, _SURROUND // 2):
        flow[:, *part] = estimate_flow(
            source[part], target[part], method="dis", halve_from=64, stride=5, refinements=0
        )
    return flow


def warp(values: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Backward warping: each pixel gets the value that its (2, y, x) flow points to."""
    x, y = flow + _pixel_grid(*flow.shape[1:])
    return cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def chain_flows(flows: Iterable[np.ndarray]) -> np.ndarray:
    """The shift of each pixel along (2, y, x) flows, each from the frame where the last ends."""
    return reduce(lambda total, flow: total + [warp(shift, total) for shift in flow], flows)


def forward_backward_error(flow: np.ndarray, flow_back: np.ndarray) -> np.ndarray:
    """How far from its start each pixel ends after `flow` and then the other frame's `flow_back`.

    Both flows and the result are (2, y, x) float32, in pixels, x first.
    """
    return chain_flows([flow, flow_back])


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


def crop_flow(
    flow: np.ndarray, box: np.ndarray, picture_size: tuple[int, int], size: tuple[int, int]
) -> np.ndarray:
    """From a picture's (y, x, 2) flow, of any size, the (2, y, x) flow of a box of that picture.

    `size` is the width and height of the result, and the shifts are in its pixels.
    """
    first, last = np.rint(box * np.divide(flow.shape[1::-1], picture_size)).astype(int)
    first = first.clip(max=np.array(flow.shape[1::-1]) - 1)
    last = last.clip(first + 1)
    flow = flow[first[1] : last[1], first[0] : last[0]]
    stretch = np.divide(size, flow.shape[1::-1]).astype(np.float32)
    return (cv2.resize(flow, size, interpolation=cv2.INTER_AREA) * stretch).transpose(2, 0, 1)


def halve(image: np.ndarray) -> np.ndarray:
    """A (y, x) or (y, x, channel) image at half size. An odd last row or column is left out."""
    height, width = (side // 2 for side in image.shape[:2])
    even = image[: 2 * height, : 2 * width]
    return cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)


def halve_flow(flow: np.ndarray) -> np.ndarray:
    """A (2, y, x) flow in the pixels of the frame that `halve` gives."""
    return np.array([halve(plane) for plane in flow]) / 2


def _repeat_pixels(flow: np.ndarray, height: int, width: int) -> np.ndarray:
    """The inverse of `halve_flow`. Interpolating would add no detail, and take twice the store."""
    shifts = np.rint(flow * _STEPS) * np.float32(2 / _STEPS)
    doubled = np.empty((2, height, width), np.float32)
    for plane, out in zip(shifts, doubled, strict=True):
        even = cv2.resize(plane, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        cv2.copyMakeBorder(even, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE, out)
    return doubled


def _deepflow() -> cv2.DenseOpticalFlow:
    if not hasattr(getattr(cv2, "optflow", None), "createOptFlow_DeepFlow"):
        raise UsageError(
            "DeepFlow needs OpenCV's contrib build. Choose another flow.method, or run: "
            "pip install --force-reinstall --no-deps 'opencv-contrib-python-headless<6'"
        )
    return cv2.optflow.createOptFlow_DeepFlow()  # pyright: ignore[reportAttributeAccessIssue]


def _dis(stride: int, refinements: int) -> cv2.DISOpticalFlow:
    """OpenCV's medium preset with fewer patches and steps, which finds objects as well."""
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setFinestScale(0)
    dis.setPatchStride(stride)
    dis.setGradientDescentIterations(16)
    dis.setVariationalRefinementIterations(refinements)
    return dis


@lru_cache(maxsize=4)
def pixel_places(size: tuple[int, ...]) -> np.ndarray:
    """The x and the y of each pixel, (y, x, 2), for a width and height. It is shared: only read."""
    return cv2.merge(list(_pixel_grid(size[1], size[0])))


@lru_cache(maxsize=2)
def _pixel_grid(height: int, width: int) -> np.ndarray:
    """The x and the y of each pixel, (2, y, x)."""
    return np.indices((height, width), np.float32)[::-1].copy()
