"""The parts of a generated scene: its camera, and the layers that it sees.

Places are x and y in pixels from the picture's centre, and times are in frames.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from ..vision.common.flow import pixel_places

WIDTH, HEIGHT = 426, 240
"""The size at which `default` measures flow in an 854×480 frame."""
SIZE = np.array([WIDTH, HEIGHT])

_FOCAL_LENGTH = 400
_CENTRED = np.array([[1, 0, -WIDTH / 2], [0, 1, -HEIGHT / 2], [0, 0, 1]])


_GRID = pixel_places((WIDTH, HEIGHT))

Warp = Callable[[float], np.ndarray]
"""From a time to shifts in pixels, (y, x, 2) on a grid of any size that spans the picture."""


def similarity(shift: np.ndarray, angle: float = 0, scale: float = 1) -> np.ndarray:
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    return np.array([[cos, -sin, shift[0]], [sin, cos, shift[1]], [0, 0, 1]])


def project(matrix: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(..., 2) places through a homography."""
    return cv2.perspectiveTransform(places.reshape(1, -1, 2), matrix).reshape(places.shape)


@dataclass(frozen=True)
class Camera:
    """A pinhole camera. Rates are per frame, and in pixels at the picture's centre."""

    pan: np.ndarray
    roll: float
    zoom: float
    travel: np.ndarray
    """Along x, y and the line of sight, as seen at an inverse depth of 1."""
    shake: np.ndarray
    """(frame, 2), repeated for ever."""

    def view(self, time: float, plane: np.ndarray) -> np.ndarray:
        """Where the points of a still plane are seen, from their places at time 0.

        The plane's inverse depth is `plane` · (x, y, 1).
        """
        x, y = (self.pan * time + self.jolt(time)) / _FOCAL_LENGTH
        lens = np.diag([_FOCAL_LENGTH, _FOCAL_LENGTH, 1])
        turn = lens @ cv2.Rodrigues(np.array([-y, x, self.roll * time]))[0] @ np.linalg.inv(lens)
        parallax = np.eye(3) + np.outer(self.travel * time / [1, 1, WIDTH / 2], plane)
        return similarity(np.zeros(2), 0, np.exp(self.zoom * time)) @ turn @ parallax

    def jolt(self, time: float) -> np.ndarray:
        return self.shake[round(time) % len(self.shake)] - self.shake[0]


@dataclass(frozen=True)
class Layer:
    texture: Callable[[float], np.ndarray]
    """From a time to (y, x, 4) uint8 RGBA."""
    placement: Callable[[float], np.ndarray]
    """From a time to the homography from the texture's centred pixels to places."""
    moves: bool = False
    """Whether it belongs in the true mask."""
    warp: Warp | None = None
    """Relief, ripples or swaying."""
    tiles: bool = False
    """Whether the texture continues, mirrored, beyond its edges."""

    def render(self, time: float) -> tuple[tuple[slice, slice], np.ndarray] | None:
        """The part of the picture that it may cover, with its RGBA there. None if out of view."""
        texture = self.texture(time)
        half = np.array(texture.shape[1::-1]) / 2
        matrix = np.linalg.inv(_CENTRED) @ self.placement(time) @ similarity(-half)
        (left, top), (right, bottom) = (0, 0), (WIDTH, HEIGHT)
        if not self.tiles:
            corners = project(matrix, 2 * half * [[0, 0], [0, 1], [1, 0], [1, 1]])
            bounds = np.array([corners.min(axis=0) - 2, corners.max(axis=0) + 3])
            (left, top), (right, bottom) = bounds.clip(0, (WIDTH, HEIGHT)).astype(int)
        if left >= right or top >= bottom:
            return None
        part = np.s_[top:bottom, left:right]
        places = _GRID[part]
        if self.warp:
            places = places + cv2.resize(self.warp(time).astype(np.float32), (WIDTH, HEIGHT))[part]
        x, y = cv2.split(cv2.perspectiveTransform(places, np.linalg.inv(matrix)).clip(-9999, 9999))
        border = cv2.BORDER_REFLECT if self.tiles else cv2.BORDER_CONSTANT
        return part, cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=border)
