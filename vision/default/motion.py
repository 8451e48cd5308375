"""What moves differently from the camera, pixel by pixel, between two frames."""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from ..camera.quadratic import camera_flow, fit_camera, length, median, stands_still
from ..common.area import fill_outside
from ..common.flow import forward_backward_error, warp
from ..common.smoothing import Smoother

_MEAN_OF_CHANNELS = np.full((1, 3), 1 / 3, np.float32)
_BLANK = 0.05
"""Texture below this is less than sensor noise gives, and marks a drawn picture."""


class Motion(NamedTuple):
    camera: np.ndarray
    """(6, 2), from `fit_camera`."""
    residual: np.ndarray
    """(2, y, x): the flow less the camera's, along x and y, in pixels."""
    misfit: np.ndarray
    """(y, x) in 0–1: the share of the camera's error in colour that the flow removes."""
    change: np.ndarray
    """(y, x): the log of that error. It is not smoothed, so it shows blurred limbs and gaps."""
    reliability: np.ndarray
    """(y, x) in 0–1: forward-backward consistency of the flow."""


class MotionMeter:
    """Compares flows from one (y, x, 3) uint8 RGB image with the camera's motion.

    Flow is unreliable where the picture is flat, so the misfit measures whether it explains the
    pixels better than the camera does. Residual and misfit are smoothed within regions of one
    colour, by a `Smoother`. Nothing outside the (y, x) bool `area` counts.
    """

    def __init__(
        self,
        image: np.ndarray,
        area: np.ndarray | None = None,
        *,
        smoothness: float,
        colour_sigma: float,
    ) -> None:
        self._image = image.astype(np.float32)
        self._area = None if area is None or area.all() else area.astype(np.float32)
        self._texture = _texture(image)
        guide = _blur_if_drawing(image, self._texture, area)
        if self._area is not None:
            self._texture *= self._area
        self._smooth = Smoother(guide, smoothness=smoothness, colour_sigma=colour_sigma)

    def measure(self, other: np.ndarray, flow: np.ndarray, flow_back: np.ndarray) -> Motion:
        """The motion to another image. Both flows are (2, y, x) float32, x first."""
        round_trip = length(*forward_backward_error(flow, flow_back))
        model = fit_camera(flow, self._texture / (1 + round_trip**2) + 1e-3)
        camera = camera_flow(model, *round_trip.shape)
        second = other.astype(np.float32)
        by_camera, by_flow = warp(second, camera), warp(second, flow)
        first = _match_exposure(self._image, by_camera)
        if stands_still(first, second, by_camera):
            model, camera, by_camera = 0 * model, 0 * camera, second

        errors = _difference(first, by_camera), _difference(first, by_flow)
        residual = flow - camera
        reliability, weight, misfit = _pixel_maps(
            residual, camera, round_trip, self._texture, *errors
        )
        area = 1 if self._area is None else self._area
        if self._area is not None:
            # What passes behind a part that is left out cannot be matched either.
            seen = self._area * warp(self._area, camera)
            weight, misfit = weight * seen + 1e-4, fill_outside(misfit, seen > 0.99)
        spread = np.array([self._smooth(shift * weight) for shift in residual])
        residual, misfit = spread / self._smooth(weight), self._smooth(misfit)
        return Motion(model, residual * area, misfit * area, np.log(errors[0] + 0.5), reliability)


def gradients(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The change in brightness of an RGB image along x and along y, in grey levels a pixel."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    along_x = cv2.Sobel(grey, cv2.CV_32F, 1, 0, scale=1 / 8)
    return along_x, cv2.Sobel(grey, cv2.CV_32F, 0, 1, scale=1 / 8)


@njit(cache=True, nogil=True, error_model="numpy")
def _pixel_maps(
    residual: np.ndarray,
    camera: np.ndarray,
    round_trip: np.ndarray,
    texture: np.ndarray,
    camera_error: np.ndarray,
    flow_error: np.ndarray,
) -> np.ndarray:
    """Reliability, the residual's weight in smoothing, and misfit: (3, y, x)."""
    height, width = texture.shape
    maps = np.empty((3, height, width), np.float32)
    for y in range(height):
        for x in range(width):
            speed = np.sqrt(residual[0, y, x] ** 2 + residual[1, y, x] ** 2)
            allowed = (0.3 + 0.1 * speed) ** 2
            reliability = allowed / (allowed + round_trip[y, x] ** 2)
            to_x, to_y = x + 0.5 + camera[0, y, x], y + 0.5 + camera[1, y, x]
            in_view = (to_x >= 0) & (to_x <= width) & (to_y >= 0) & (to_y <= height)
            removed = max(camera_error[y, x] - flow_error[y, x], 0)
            maps[0, y, x] = reliability
            maps[1, y, x] = reliability * texture[y, x] * in_view + 1e-4
            maps[2, y, x] = removed / (camera_error[y, x] + 1) * in_view
    return maps


def _blur_if_drawing(image: np.ndarray, texture: np.ndarray, area: np.ndarray | None) -> np.ndarray:
    """Blur the hard edges of a mostly blank picture, as a lens would.

    A flat shape misfits only along its outline. Without a colour of its own there, smoothing
    would spread that too thinly for the shape to count as moving.
    """
    texture = texture if area is None else texture[area]
    is_drawing = np.count_nonzero(texture < _BLANK) > 0.75 * texture.size
    return cv2.GaussianBlur(image, (3, 3), 0) if is_drawing else image


def _texture(image: np.ndarray) -> np.ndarray:
    """From 0 where the picture is flat to 1 where it has detail for the flow to follow."""
    magnitude = cv2.blur(length(*gradients(image)), (3, 3))
    return magnitude / (magnitude + 2)


def _match_exposure(image: np.ndarray, aligned: np.ndarray) -> np.ndarray:
    """`image` with each channel as bright as in the aligned other frame."""
    ratios = ((aligned[::8, ::8] + 1) / (image[::8, ::8] + 1)).reshape(-1, 3)
    return cv2.transform(image, np.diag(median(ratios.T)))


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return cv2.blur(cv2.transform(cv2.absdiff(first, second), _MEAN_OF_CHANNELS), (3, 3))
