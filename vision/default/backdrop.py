"""Background subtraction for a moving camera: what each place in the scene shows at other times."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from .spacetime import Graph

_GAPS = np.array([2, 4, 8, 16])
_SLACK = 0.6
"""How far the camera's path may drift, in sides of a superpixel."""


@dataclass(frozen=True)
class Backdrop:
    """Each superpixel's place, visited a few times before and after: (frame, superpixel, visit)."""

    found: np.ndarray
    """The node that lies there, or −1 if the place is out of view."""
    change: np.ndarray
    """The logarithm of the difference in colour."""

    def novelty(self, graph: Graph, objects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How unlike the background at its place each superpixel is, on a logarithmic scale.

        Visits that find one of `objects`, (frame, superpixel) bool, in the way hardly count.
        The second array is 1 where some visit saw the background, and near 0 where none did.
        """
        telling = np.where(objects.ravel(), np.float32(0.05), np.float32(1))
        weights = np.append(telling, np.float32(1e-4))[self.found]
        mean = np.einsum("fsv,fsv->fs", weights, self.change) / weights.sum(axis=2)
        return np.log(graph.smooth_in_time(np.exp(mean), steps=4)), weights.max(axis=2)


def trace_backdrop(graph: Graph, maps: np.ndarray, cameras: np.ndarray) -> Backdrop:
    """Follow the camera from every superpixel through the frames around it.

    `maps` is (frame, y, x), the superpixels' labels at any reduced size. `cameras` is
    (frame, direction, 6, 2), the models of `fit_camera`, forward first.
    """
    side = np.sqrt(maps[0].size / graph.areas.shape[1])
    places = (graph.centres * side).astype(np.float32)
    found, difference = _visit(places, graph.colours, maps, cameras, _GAPS, _SLACK * side)
    return Backdrop(found, np.log(difference + np.float32(1.5)))


@njit(cache=True, nogil=True)
def _visit(
    places: np.ndarray,
    colours: np.ndarray,
    maps: np.ndarray,
    cameras: np.ndarray,
    gaps: np.ndarray,
    slack: float,
) -> tuple[np.ndarray, np.ndarray]:
    frames, count, _ = places.shape
    _, height, width = maps.shape
    unit = max(height, width) / 2
    found = np.full((frames, count, 2 * len(gaps)), -1, np.int32)
    difference = np.full(found.shape, 4, np.float32)
    for frame, node, direction in np.ndindex(frames, count, 2):
        y, x = places[frame, node, 0], places[frame, node, 1]
        now, visit = frame, 0
        for gap in range(1, gaps[-1] + 1):
            u, v = (x - width / 2) / unit, (y - height / 2) / unit
            for term, value in enumerate((1.0, u, v, u * u, u * v, v * v)):
                x += unit * value * cameras[now, direction, term, 0]
                y += unit * value * cameras[now, direction, term, 1]
            now += 1 - 2 * direction
            if not (0 <= now < frames and 0 <= y < height and 0 <= x < width):
                break
            if gap == gaps[visit]:
                entry = frame, node, 2 * visit + direction
                found[entry] = now * count + maps[now, int(y), int(x)]
                difference[entry] = _least_difference(
                    colours[frame, node], colours[now], maps[now], y, x, slack
                )
                visit += 1
    return found, difference


@njit(cache=True, nogil=True, inline="always")
def _least_difference(
    colour: np.ndarray, colours: np.ndarray, labels: np.ndarray, y: float, x: float, slack: float
) -> float:
    """The distance to the most alike of the superpixels at a place and to its four sides."""
    least = np.inf
    for down, right in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)):
        row = min(max(int(y + down * slack), 0), labels.shape[0] - 1)
        column = min(max(int(x + right * slack), 0), labels.shape[1] - 1)
        squared = 0.0
        for channel in range(3):
            squared += (colour[channel] - colours[labels[row, column], channel]) ** 2
        least = min(least, squared)
    return np.sqrt(least)
