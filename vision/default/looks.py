"""The nodes and links of the graph of superpixels, as tables for one frame.

`labels` is a (y, x) map of `count` superpixels.
"""

import cv2
import numpy as np

from ..common import regions
from ..common.flow import forward_backward_error

_NEIGHBOURS = 8
_LANDINGS = 4

Tables = dict[str, np.ndarray]
"""Each has a row for every superpixel."""


def describe(image: np.ndarray, labels: np.ndarray, area: np.ndarray, count: int) -> Tables:
    """Colour, texture and neighbours in an RGB image, within a (y, x) bool `area`."""
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab).astype(np.float32)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    slopes = (np.abs(cv2.Sobel(grey, cv2.CV_32F, *axis, scale=1 / 8)) for axis in ((1, 0), (0, 1)))
    layers = cv2.merge([lab, lab * lab, *slopes])
    mean, square, slope = np.split(regions.means(layers, labels, count), [3, 6], axis=1)
    description = np.hstack([mean, np.sqrt(np.maximum(square - mean**2, 0)), slope])
    neighbours, lengths = regions.strongest_per_row(regions.adjacency(labels, count), _NEIGHBOURS)
    # What is left out has the colours beside it, and must neither link them nor teach them.
    inside = np.ones(count, bool) if area.all() else regions.means(area, labels, count) > 0.2
    return {
        "description": description * inside[:, None],
        "neighbour": neighbours,
        "contact": lengths * (inside[:, None] & inside[neighbours]) * np.sqrt(count / labels.size),
        "on_border": np.bincount(labels[outer_edge(area)], minlength=count) > 0,
    }


def link(
    labels: np.ndarray, other: np.ndarray, flow: np.ndarray, flow_back: np.ndarray, count: int
) -> Tables:
    """Where the (2, y, x) flow takes each superpixel among the `other` frame's labels.

    A pixel counts as far as the flow back returns it to its place.
    """
    own = flow - np.median(flow[:, ::8, ::8], axis=(1, 2), keepdims=True)
    allowed = (0.3 + 0.1 * np.sqrt(_squared(own))) ** 2
    reliability = allowed / (allowed + _squared(forward_backward_error(flow, flow_back)))
    landed = regions.flow_overlap(labels, other, flow, count, weights=reliability)
    targets, pixels = regions.strongest_per_row(landed, _LANDINGS)
    sums = regions.means(cv2.merge([*(flow * reliability), reliability]), labels, count)
    return {
        "shift": sums[:, :2] / (sums[:, 2:] + 1e-9),
        "target": targets,
        "share": pixels * count / labels.size,
    }


def no_links(count: int) -> Tables:
    widths = {"shift": 2, "target": _LANDINGS, "share": _LANDINGS}
    return {name: np.zeros((count, width)) for name, width in widths.items()}


def outer_edge(area: np.ndarray) -> np.ndarray:
    """The pixels of a (y, x) bool area that lie on the convex hull of one of its parts.

    That is the frame's edge, or the rim of a `--roi`, but not the rim of a logo that is left out.
    """
    outlines, _ = cv2.findContours(area.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    edge = np.zeros(area.shape, np.uint8)
    cv2.polylines(edge, [cv2.convexHull(outline) for outline in outlines], True, [1])
    return area & (edge > 0)


def _squared(vectors: np.ndarray) -> np.ndarray:
    return vectors[0] * vectors[0] + vectors[1] * vectors[1]
