"""Background subtraction for a moving camera: what each place in the scene shows at other times."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from .spacetime import SuperpixelGraph

_GAPS = np.array([2, 4, 8, 16])
"""Each place is sampled this many frames before and after."""
_SLACK = 0.6
"""How far the chained camera motion may drift, in sides of a superpixel."""
_OCCLUDED_WEIGHT = np.float32(0.05)
_OUT_OF_VIEW_WEIGHT = np.float32(1e-4)


@dataclass(frozen=True)
class BackgroundSamples:
    """What other frames show at each superpixel's place: (frame, superpixel, sample)."""

    nodes: np.ndarray
    """The node that lies there, or −1 if the place is out of view."""
    log_differences: np.ndarray
    """The logarithm of the difference in colour."""

    def subtract(
        self, graph: SuperpixelGraph, objects: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each superpixel's log difference from the background, and whether that was ever visible.

        `objects` is (frame, superpixel) bool. Samples that fall on them hardly count. Visibility
        is 1 where some sample shows the background, and near 0 where none does.
        """
        node_weights = np.where(objects.ravel(), _OCCLUDED_WEIGHT, np.float32(1))
        weights = np.append(node_weights, _OUT_OF_VIEW_WEIGHT)[self.nodes]
        mean = np.einsum("fsv,fsv->fs", weights, self.log_differences) / weights.sum(axis=2)
        return np.log(graph.smooth_in_time(np.exp(mean), steps=4)), weights.max(axis=2)


def sample_background(
    graph: SuperpixelGraph, maps: np.ndarray, cameras: np.ndarray
) -> BackgroundSamples:
    """Move each superpixel's centre with the camera into nearby frames, and compare the colours.

    `maps` is (frame, y, x), the superpixels' labels at any reduced size. `cameras` is
    (frame, direction, 6, 2), the models of `fit_camera`, forward first.
    """
    side = np.sqrt(maps[0].size / graph.areas.shape[1])
    places = (graph.centres * side).astype(np.float32)
    nodes, difference = _sample(places, graph.colours, maps, cameras, _GAPS, _SLACK * side)
    return BackgroundSamples(nodes, np.log(difference + np.float32(1.5)))


@njit(cache=True, nogil=True)
def _sample(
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
    nodes = np.full((frames, count, 2 * len(gaps)), -1, np.int32)
    difference = np.full(nodes.shape, 4, np.float32)
    for frame, node, direction in np.ndindex(frames, count, 2):
        y, x = places[frame, node, 0], places[frame, node, 1]
        now, sample = frame, 0
        for gap in range(1, gaps[-1] + 1):
            u, v = (x - width / 2) / unit, (y - height / 2) / unit
            for term, value in enumerate((1.0, u, v, u * u, u * v, v * v)):
                x += unit * value * cameras[now, direction, term, 0]
                y += unit * value * cameras[now, direction, term, 1]
            now += 1 - 2 * direction
            if not (0 <= now < frames and 0 <= y < height and 0 <= x < width):
                break
            if gap == gaps[sample]:
                entry = frame, node, 2 * sample + direction
                nodes[entry] = now * count + maps[now, int(y), int(x)]
                difference[entry] = _least_difference(
                    colours[frame, node], colours[now], maps[now], y, x, slack
                )
                sample += 1
    return nodes, difference


@njit(cache=True, nogil=True, inline="always")
def _least_difference(
    colour: np.ndarray, colours: np.ndarray, labels: np.ndarray, y: float, x: float, slack: float
) -> float:
    """The least distance in colour to the superpixels at (y, x) and `slack` to each side."""
    least = np.inf
    for down, right in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)):
        row = min(max(int(y + down * slack), 0), labels.shape[0] - 1)
        column = min(max(int(x + right * slack), 0), labels.shape[1] - 1)
        squared = 0.0
        for channel in range(3):
            squared += (colour[channel] - colours[labels[row, column], channel]) ** 2
        least = min(least, squared)
    return np.sqrt(least)
