"""Motion saliency: how unlike the border's motion each pixel's is (Hu et al., section 3.1)."""

import cv2
import numpy as np

from .barrier import barrier_distance


def border_motions(flow: np.ndarray, *, clusters: int = 3, share: float = 1 / 6) -> np.ndarray:
    """The common shifts on the border of a (2, y, x) flow, (n, 2), by k-means (eq. 1).

    Of the K = `clusters` centres, those with more than `share` of the border remain, or the largest.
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
    return centres[(sizes > share * len(border)) | (sizes == sizes.max())]


def border_difference(flow: np.ndarray, *, clusters: int = 3) -> np.ndarray:
    """Distance in pixels from each shift to the nearest common one: the root of u⁽⁰⁾ (eq. 2)."""
    motions = border_motions(flow, clusters=clusters)
    return np.sqrt(np.square(flow - motions[:, :, None, None]).sum(axis=1).min(axis=0))


def motion_saliency(
    flows: list[np.ndarray], *, clusters: int = 3, noise: float = 0.5
) -> np.ndarray:
    """Saliency u in 0–1, (y, x), from a frame's flows to one or both of its neighbours."""
    differences = np.min([border_difference(flow, clusters=clusters) for flow in flows], axis=0)
    barriers = np.min([barrier_distance(flow) for flow in flows], axis=0)
    return sum(term / max(term.max(), noise) for term in (differences, barriers)) / 2
