"""TurboPixels (Levinshtein et al., 2009): seeds grow, slowly across edges, until they meet."""

import cv2
import numpy as np
from numba import njit

from .slic import seed_grid

_FAINT_EDGE = 2.0
"""The paper's γ, in grey levels per pixel: gradients well below it never count as edges."""
_EDGE_SCALE = 0.5
"""The paper's ν: the edge strength at which a front slows by a factor of e."""
_SLOWEST = 30.0
"""No pixel takes more than this many times as long to cross as a flat one."""
_TICKS = 4
"""Buckets of the queue per unit of time, which is what a front needs for one flat pixel."""


def turbopixels(image: np.ndarray, *, size: float) -> np.ndarray:
    """Label a (y, x, 3) uint8 RGB image with superpixels: (y, x) uint16 in [0, K).

    K is that of `seed_grid`. Every superpixel is 4-connected, and none is empty.
    """
    rows, columns = seed_grid(image.shape, size=size)
    smooth = cv2.GaussianBlur(image, (0, 0), 0.8)
    derivatives = (
        cv2.Sobel(smooth, cv2.CV_32F, *order, ksize=1, scale=0.5) for order in [(1, 0), (0, 1)]
    )
    red, green, blue = cv2.split(np.hypot(*derivatives))
    gradient = np.maximum(np.maximum(red, green), blue)
    # Each edge is measured against the texture around it.
    side = image.shape[0] // rows | 1
    edges = gradient / (cv2.blur(gradient, (side, side)) + np.float32(_FAINT_EDGE))
    slowness = np.exp(edges / np.float32(_EDGE_SCALE)).clip(max=_SLOWEST)
    return _grow(slowness, _place_seeds(gradient, rows, columns))


def _place_seeds(gradient: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The (K, 2) y and x of the flattest pixel near the middle of each cell of the grid."""
    height, width = gradient.shape
    middles = (np.indices((rows, columns)).reshape(2, -1).T * 2 + 1) * gradient.shape
    middles //= (2 * rows, 2 * columns)
    reach = min(height // rows, width // columns) // 4
    moves = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    moves = moves[np.argsort(np.hypot(*moves.T), kind="stable")]
    places = middles[:, None] + moves
    return middles + moves[gradient[places[..., 0], places[..., 1]].argmin(axis=1)]


@njit(cache=True, nogil=True)
def _grow(slowness: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Fast marching: each pixel joins the front that reaches it first."""
    height, width = slowness.shape
    stride = width + 2
    # A border of pixels that count as taken makes bounds checks unnecessary.
    padded = np.zeros((height + 2, stride), np.float32)
    padded[1:-1, 1:-1] = slowness
    delay = padded.ravel()  # Zero once a pixel is taken.
    arrival = np.full(delay.size, np.float32(np.inf))
    labels = np.zeros(delay.size, np.uint16)

    # A circular bucket queue: a linked list of pixels for each tick of arrival time.
    buckets = int(_SLOWEST * _TICKS) + 2
    heads = np.full(buckets, -1, np.int32)
    entries = np.empty((2 * delay.size + len(seeds), 2), np.int32)
    queued = done = tick = 0
    for label, (y, x) in enumerate(seeds):
        pixel = (y + 1) * stride + x + 1
        arrival[pixel], labels[pixel] = 0, label
        entries[queued, 0], entries[queued, 1] = pixel, heads[0]
        heads[0], queued = queued, queued + 1

    while done < queued:
        entry = heads[tick % buckets]
        if entry < 0:
            tick += 1
            continue
        pixel, heads[tick % buckets] = entries[entry, 0], entries[entry, 1]
        done += 1
        if delay[pixel] == 0:
            continue
        delay[pixel] = 0
        for step, across in ((1, stride), (-1, stride), (stride, 1), (-stride, 1)):
            other = pixel + step
            if delay[other] == 0:
                continue
            beside = min(arrival[other - across], arrival[other + across])
            time = _front_time(arrival[pixel], beside, delay[other])
            if time < arrival[other]:
                if arrival[pixel] <= beside or arrival[other] == np.inf:
                    labels[other] = labels[pixel]
                arrival[other] = time
                slot = max(tick, int(time * _TICKS)) % buckets
                entries[queued, 0], entries[queued, 1] = other, heads[slot]
                heads[slot], queued = queued, queued + 1
    return labels.reshape(height + 2, stride)[1:-1, 1:-1].copy()


@njit(cache=True, nogil=True)
def _front_time(behind: float, beside: float, delay: float) -> float:
    """When a front reaches a pixel, given when it reached two neighbours at right angles."""
    if beside - behind >= delay:
        return behind + delay
    if behind - beside >= delay:
        return beside + delay
    return (behind + beside + np.sqrt(2 * delay * delay - (behind - beside) ** 2)) / 2
