"""What moves differently from the camera, pixel by pixel, between two frames."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from .camera import camera_flow, fit_camera, stands_still

_MEAN_OF_CHANNELS = np.full((1, 3), 1 / 3, np.float32)


class Motion(NamedTuple):
    camera: np.ndarray
    """(6, 2), from `fit_camera`."""
    residual: np.ndarray
    """(y, x, 2): the flow less the camera's, along x and y, in pixels."""
    misfit: np.ndarray
    """(y, x) in 0–1: the share of the camera's error in colour that the flow removes."""
    reliability: np.ndarray
    """(y, x) in 0–1: how well the flow back undoes the flow."""


def measure_motion(
    image: np.ndarray,
    other: np.ndarray,
    flow: np.ndarray,
    flow_back: np.ndarray,
    *,
    smoothness: float,
    colour_sigma: float,
) -> Motion:
    """Compare the flow from `image` to `other`, (y, x, 3) uint8 RGB, with the camera's motion.

    Flows are (2, y, x), x first. Flow is a guess wherever the picture is flat, so the misfit asks
    the pixels whether it was needed. Both results are spread within regions of one colour, by the
    fast global smoother with λ = `smoothness` and σ = `colour_sigma`.
    """
    flow, flow_back = cv2.merge(list(flow)), cv2.merge(list(flow_back))
    round_trip = _length(flow + warp(flow_back, flow))
    texture = _texture(image)
    model = fit_camera(flow, texture / (1 + round_trip**2) + 1e-3)
    camera = camera_flow(model, *texture.shape)
    first, second = image.astype(np.float32), other.astype(np.float32)
    by_camera, by_flow = warp(second, camera), warp(second, flow)
    first = _match_exposure(first, by_camera)
    if stands_still(first, second, by_camera):
        model, camera, by_camera = 0 * model, 0 * camera, second

    residual = flow - camera
    reliability = 1 / (1 + (round_trip / (0.3 + 0.1 * _length(residual))) ** 2)
    in_view = _stays_in_view(camera)
    camera_error, flow_error = _difference(first, by_camera), _difference(first, by_flow)
    misfit = np.maximum(camera_error - flow_error, 0) / (camera_error + 1) * in_view

    trust = reliability * texture * in_view + 1e-4
    layers = cv2.merge([residual[..., 0] * trust, residual[..., 1] * trust, trust, misfit])
    smooth = cv2.ximgproc.fastGlobalSmootherFilter(image, layers, smoothness, colour_sigma)
    x, y, trust, misfit = cv2.split(smooth)
    return Motion(
        model, cv2.merge([cv2.divide(x, trust), cv2.divide(y, trust)]), misfit, reliability
    )


def warp(values: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Fetch for each pixel the value that lies where its (y, x, 2) flow points."""
    targets = flow + _places(*flow.shape[:2])
    return cv2.remap(values, targets, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # pyright: ignore[reportCallIssue, reportArgumentType]


def slopes(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The change in brightness of an RGB image along x and along y, in grey levels a pixel."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    along_x = cv2.Sobel(grey, cv2.CV_32F, 1, 0, scale=1 / 8)
    return along_x, cv2.Sobel(grey, cv2.CV_32F, 0, 1, scale=1 / 8)


def _texture(image: np.ndarray) -> np.ndarray:
    """From 0 where the picture is flat to 1 where it has detail for the flow to follow."""
    slope = cv2.blur(cv2.magnitude(*slopes(image)), (3, 3))
    return slope / (slope + 2)


def _match_exposure(image: np.ndarray, aligned: np.ndarray) -> np.ndarray:
    """`image` with each channel as bright as in the aligned other frame."""
    gains = np.median((aligned[::8, ::8] + 1) / (image[::8, ::8] + 1), axis=(0, 1))
    return cv2.transform(image, np.diag(gains))


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return cv2.blur(cv2.transform(cv2.absdiff(first, second), _MEAN_OF_CHANNELS), (3, 3))


def _stays_in_view(flow: np.ndarray) -> np.ndarray:
    height, width = flow.shape[:2]
    low, high = np.array([-0.5, -0.5]), np.array([width - 0.5, height - 0.5])
    return cv2.inRange(flow + _places(height, width), low, high) > 0


def _length(vectors: np.ndarray) -> np.ndarray:
    return cv2.magnitude(*cv2.split(vectors))


@lru_cache(maxsize=2)
def _places(height: int, width: int) -> np.ndarray:
    y, x = np.indices((height, width), np.float32)
    return np.dstack([x, y])
