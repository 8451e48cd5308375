"""Motion saliency: how unlike the border's motion each pixel's is (Hu et al., section 3.1)."""

import cv2
import numpy as np

from ..common.flow import resize_flow
from ..common.regions import means
from .barrier import barrier_distance

_LEAST_BORDER_SHARE = 1 / 6
"""A motion on less of the border than this is taken for an object that touches it."""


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


def border_difference(flow: np.ndarray, *, clusters: int = 3) -> np.ndarray:
    """Distance in pixels from each shift to the nearest common one: the root of u⁽⁰⁾ (eq. 2)."""
    motions = border_motions(flow, clusters=clusters)
    return np.sqrt(np.square(flow - motions[:, :, None, None]).sum(axis=1).min(axis=0))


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
    # Flow has little detail finer than a third of a superpixel.
    step = max(1, round(np.sqrt(labels.size / count) / 3.5))
    terms = []
    for flow in flows:
        coarse = resize_flow(flow, (max(8, height // step), max(8, width // step)))
        coarse[0] *= width / coarse.shape[2]  # Back in the frame's own pixels.
        coarse[1] *= height / coarse.shape[1]
        pair = np.dstack([border_difference(coarse, clusters=clusters), barrier_distance(coarse)])
        terms.append(means(cv2.resize(pair, (width, height)), labels, count))
    lower = np.min(terms, axis=0)
    # A quantile, so one fast limb does not dim the body, unless the object is smaller still.
    top = np.maximum(np.quantile(lower, 0.98, axis=0), lower.max(axis=0) / 3)
    return np.minimum(lower / np.maximum(top, least_motion), 1).mean(axis=1, dtype=np.float32)
