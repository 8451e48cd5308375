"""Motion saliency: how unlike the border's motion each pixel's is (Hu et al., section 3.1)."""

import cv2
import numpy as np

from ..common.regions import areas, means
from .barrier import barrier_distance

_LEAST_BORDER_SHARE = 1 / 6
"""A motion on less of the border than this is taken for an object that touches it."""
_REPEATED = 0.2
"""A flow whose fastest shift is below this share of the other's leads to a repeated frame."""


def border_motions(flow: np.ndarray, *, clusters: int = 3) -> np.ndarray:
    """The common shifts on the border of a (2, y, x) flow, (n, 2), by k-means (eq. 1).

    Of K = `clusters` centres, the largest remains, and any that holds enough of the border.
    """
    border = np.concatenate([flow[:, 0], flow[:, -1], flow[:, 1:-1, 0], flow[:, 1:-1, -1]], 1).T
    # Starting from equal parts along the axis of most spread needs no random choice.
    in_order = border[np.argsort(border[:, border.var(axis=0).argmax()], kind="stable")]
    parts = (np.arange(len(border)) * clusters // len(border)).astype(np.int32)
    stop = (cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 20, 1e-3)
    _, members, centres = cv2.kmeans(
        in_order, clusters, parts[:, None], stop, 1, cv2.KMEANS_USE_INITIAL_LABELS
    )
    sizes = np.bincount(members.ravel(), minlength=clusters)
    return centres[(sizes > _LEAST_BORDER_SHARE * len(border)) | (sizes == sizes.max())]


def distance_to(motions: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """From each of the (2, n) shifts to the nearest of (m, 2) motions: the root of u⁽⁰⁾ (eq. 2)."""
    return np.linalg.norm(shifts - motions[:, :, None], axis=1).min(axis=0)


def motion_saliency(
    flows: list[np.ndarray],
    labels: np.ndarray,
    count: int,
    *,
    clusters: int = 3,
    least_motion: float = 0.5,
) -> np.ndarray:
    """The initial saliency v⁰ of each superpixel, (count,) in 0–1.

    `flows` lead to the next frame, the previous one or both, each (2, y, x). Each of the two terms
    takes its smaller value, since what is hidden in one direction has false flow only there.
    Differences below `least_motion` pixels stay small, so a still scene has no salient part.
    """
    if not flows:
        return np.zeros(count, np.float32)
    height, width = labels.shape
    # At one cell a superpixel, a blurred outline in the flow is still one step, and so a barrier.
    side = np.sqrt(labels.size / count)
    grid = max(8, int(width / side)), max(8, int(height / side))
    coarse = [
        np.array([cv2.resize(plane, grid, interpolation=cv2.INTER_AREA) for plane in flow])
        for flow in flows
    ]
    fastest = [np.hypot(*flow).max() for flow in coarse]
    terms = []
    for flow, cells, speed in zip(flows, coarse, fastest, strict=True):
        if speed >= _REPEATED * max(fastest):
            shifts = np.array([means(plane, labels, count) for plane in flow])
            difference = distance_to(border_motions(cells, clusters=clusters), shifts)
            barrier = means(cv2.resize(barrier_distance(cells), (width, height)), labels, count)
            terms.append(np.column_stack([difference, barrier]))
    lower = np.min(terms, axis=0) * (areas(labels, count) > 0)[:, None]
    return _to_unit_range(lower, least_motion).mean(axis=1, dtype=np.float32)


def _to_unit_range(terms: np.ndarray, least: float) -> np.ndarray:
    """Scale each column so that the scene's own level is 0 and the object's is 1."""
    median, high, peak = np.quantile(terms, [0.5, 0.92, 1], axis=0)
    # A quantile, so one fast limb does not dim the body, unless the object is smaller still.
    # The cap on the scene's level is for an object that fills half of the frame.
    scene = np.minimum(2 * median, np.maximum(high, peak / 7) / 4)
    span = np.maximum(high - scene, (peak - scene) / 7)
    return ((terms - scene) / np.maximum(span, least)).clip(0, 1)
