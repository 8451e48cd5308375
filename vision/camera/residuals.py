"""What the camera's motion leaves unexplained between two frames, as maps for the network."""

from collections.abc import Callable, Iterable
from math import sqrt
from typing import NamedTuple

import cv2
import numpy as np

from ..common.flow import estimate_flow, pixel_places
from .fit import FIXED, Fit, epipolar_distances, fit_camera, stands_still
from .kind import Camera, classify

MAP_PIXELS = 256 * 144
MOTION_MAPS = (
    "residual x",
    "residual y",
    "residual",
    "epipolar distance",
    "flow",
    "shear",
    "nearness",
)
"""The last is the residual along the shear: below 0 on what would lie behind the ground."""
ERROR_MAPS = ("under the camera's motion", "under the flow")
STEPS = 31
"""Maps hold whole numbers up to this size."""

_LONG_SHIFT = 14
"""Pixels of the maps that the fastest part of the picture should move over the long gap."""
_SLOWEST = 0.04
"""Pixels. The log scale of shifts starts here."""
_ERROR_SCALE = np.rint(1 + (STEPS - 1) * np.log1p(np.arange(256) / 2) / 4.5).clip(max=STEPS)


class Residuals(NamedTuple):
    """A frame compared with the next and the previous one, and with those a gap later and earlier.

    The maps are zeros for a direction in which the shot has no frame.
    """

    motion: np.ndarray
    """(comparison, map, y, x) int8 at half size: the `MOTION_MAPS`. Lengths are on a log scale."""
    errors: np.ndarray
    """(comparison, map, y, x) int8: the `ERROR_MAPS` in colour, on a log scale from 1."""
    homography: np.ndarray
    """(comparison, 3, 3), in the maps' pixels."""
    kind: Camera


def map_size(shape: tuple[int, ...]) -> tuple[int, int]:
    """The maps' width and height for a frame of this shape: multiples of 16."""
    height, width = shape[:2]
    scale = min(1, sqrt(MAP_PIXELS / (width * height))) / 16
    return 16 * max(round(width * scale), 2), 16 * max(round(height * scale), 2)


def to_map_size(image: np.ndarray) -> np.ndarray:
    size = map_size(image.shape)
    while image.shape[1] >= 2 * size[0]:  # Halving is several times as fast as other ratios.
        half = image.shape[1] // 2, image.shape[0] // 2
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def flow_to_map_size(flow: np.ndarray) -> np.ndarray:
    """A (2, y, x) flow in the maps' pixels."""
    factors = np.divide(map_size(flow.shape[1:]), flow.shape[:0:-1], dtype=np.float32)
    return np.array([to_map_size(plane) for plane in flow]) * factors[:, None, None]


def shifts_in_frame(
    homography: np.ndarray, points: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """How a homography of the maps moves (point, 2) x and y in a frame of this shape."""
    scale = np.divide(map_size(shape), shape[1::-1])
    return cv2.perspectiveTransform(points[None] * scale, homography)[0] / scale - points


def long_gap(flows: Iterable[np.ndarray], longest: int) -> int:
    """The frames over which footage with these flows, at the maps' size, moves clearly."""
    speeds = [np.quantile(np.hypot(*flow[:, ::4, ::4]), 0.98) for flow in flows]
    speed = sum(speeds) / max(len(speeds), 1)
    return int(np.clip(round(_LONG_SHIFT / (speed + 1e-3)), 2, longest))


class _Meter:
    """Compares one (y, x, 3) uint8 RGB image at the maps' size with others.

    The camera is fitted only within the (y, x) bool `area`.
    """

    def __init__(self, image: np.ndarray, area: np.ndarray | bool = True) -> None:
        self._image, self._grey = image, _grey(image)
        slope = sum(
            np.abs(cv2.Sobel(self._grey, -1, *axis, scale=1 / 8)) for axis in ((1, 0), (0, 1))
        )
        slope = cv2.blur(np.asarray(slope), (3, 3))
        # Flow is a guess where the picture is flat.
        self._weights = _halve((slope / (slope + 2) + 0.01) * area) + 1e-6

    def measure(
        self, other: np.ndarray, flow: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, Fit]:
        """The maps of motion and of errors. The (2, y, x) `flow` is estimated if it is None."""
        height, width = self._grey.shape
        if flow is None:
            flow = estimate_flow(self._image, other, method="dis", refinements=2)
        grid = pixel_places((width, height))
        targets = grid + cv2.merge(list(flow))
        start, end = _halve(grid), _halve(targets)
        fit = fit_camera(start, end, self._weights)
        by_camera = cv2.warpPerspective(
            other,
            fit.homography,
            (width, height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        gain = np.median((_grey(by_camera[::8, ::8]) + 1) / (self._grey[::8, ::8] + 1))
        if stands_still(self._grey * gain, _grey(other), _grey(by_camera)):
            fit, by_camera = FIXED, other
        by_flow = cv2.remap(other, targets, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)  # pyright: ignore[reportCallIssue, reportArgumentType]
        exposed = cv2.convertScaleAbs(self._image, alpha=float(gain))
        errors = [_error_map(cv2.absdiff(exposed, each)) for each in (by_camera, by_flow)]
        return _motion_maps(start, end, fit), np.array(errors), fit


def compare_with_neighbours(
    picture: Callable[[int], np.ndarray],
    flow: Callable[[int], np.ndarray | None],
    frame: int,
    shot: range,
    gap: int,
    area: np.ndarray | bool = True,
) -> Residuals:
    """`picture` gives any frame, and `flow` the flow to it if that is known, at the maps' size."""
    image = picture(frame)
    meter, (height, width) = _Meter(image, area), image.shape[:2]
    others = [min(max(frame + step, shot[0]), shot[-1]) for step in (1, -1, gap, -gap)]
    measured = {t: meter.measure(picture(t), flow(t)) for t in set(others) - {frame}}
    unknown = (
        np.zeros((len(MOTION_MAPS), height // 2, width // 2), np.int8),
        np.zeros((len(ERROR_MAPS), height, width), np.int8),
        FIXED,
    )
    motion, errors, fits = zip(*(measured.get(other, unknown) for other in others), strict=True)
    kind = classify({t - frame: fit for t, (*_, fit) in measured.items()}, (width, height))
    return Residuals(
        np.array(motion), np.array(errors), np.array([f.homography for f in fits]), kind
    )


def _error_map(difference: np.ndarray) -> np.ndarray:
    """From (y, x, 3) uint8 to (y, x) int8 on a log scale from 1."""
    mean = cv2.transform(difference, np.full((1, 3), 1 / 3))
    return cv2.LUT(mean, _ERROR_SCALE.astype(np.int8))


def _motion_maps(start: np.ndarray, end: np.ndarray, fit: Fit) -> np.ndarray:
    x, y = cv2.split(end - cv2.perspectiveTransform(start, fit.homography))
    off_plane = np.sqrt(x * x + y * y)
    off_line = off_plane  # A fixed camera sees no parallax.
    if fit.fundamental.any():
        points = start.reshape(-1, 2), end.reshape(-1, 2)
        off_line = epipolar_distances(fit.fundamental.astype(np.float32), *points).reshape(x.shape)
    along, down = cv2.split(end - start)
    shear = np.full_like(x, abs(fit.shear))
    lengths = np.array([off_plane, off_line, np.sqrt(along * along + down * down), shear])
    nearness = (x * fit.shear.real + y * fit.shear.imag) / (shear + 0.3) / (off_plane + 0.15)
    # Against the frame's own larger residuals, so that directions read alike at any pace.
    scale = off_plane + np.float32(np.quantile(off_plane[::2, ::2], 0.9) + 2 * _SLOWEST)
    logs = np.log1p(lengths / np.float32(_SLOWEST)) / 6.5
    maps = np.array([x / scale, y / scale, *logs, nearness])
    return np.rint(STEPS * maps.clip(-1, 1)).astype(np.int8)


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)


def _halve(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
