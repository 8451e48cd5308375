"""How well one mask matches the truth, and DAVIS's statistics over a sequence of such scores.

Masks are boolean arrays of one shape, (y, x). The definitions are those of Perazzi et al. (2016).
"""

from collections.abc import Iterable, Sequence
from math import ceil, hypot
from typing import NamedTuple

import cv2
import numpy as np

from ..vision.common.geometry import iou

BOUNDARY_TOLERANCE = 0.008
"""How far apart two boundaries may lie and still match, as a share of the frame's diagonal."""

CHANGE_DETECTION = ("recall", "specificity", "FPR", "FNR", "PWC", "precision", "F-measure")


class Counts(NamedTuple):
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int


def region_similarity(mask: np.ndarray, truth: np.ndarray) -> float:
    """J: intersection over union, and 1 when both masks are empty."""
    return iou(mask, truth)


def contour_accuracy(mask: np.ndarray, truth: np.ndarray) -> float:
    """F: the harmonic mean of the boundaries' precision and recall, and 1 when both are empty."""
    radius = ceil(BOUNDARY_TOLERANCE * hypot(*mask.shape))
    left, top, width, height = cv2.boundingRect((mask | truth).view(np.uint8))
    box = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
    found, wanted = _boundary(mask[box]), _boundary(truth[box])
    if not (found.any() and wanted.any()):
        return float(found.any() == wanted.any())
    return harmonic_mean(_share_near(found, wanted, radius), _share_near(wanted, found, radius))


def harmonic_mean(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def wrong_pixels(mask: np.ndarray, truth: np.ndarray) -> int:
    """SegTrack's error: how many pixels bear the wrong label."""
    return int(np.count_nonzero(mask != truth))


def count_pixels(mask: np.ndarray, truth: np.ndarray, scored: np.ndarray) -> Counts:
    found, marked, wanted = (
        np.count_nonzero(each & scored) for each in (mask & truth, mask, truth)
    )
    rest = np.count_nonzero(scored) - marked - wanted + found
    return Counts(int(found), int(marked - found), int(wanted - found), int(rest))


def change_detection(frames: Iterable[Counts]) -> dict[str, float | None]:
    """CDnet's seven measures (Goyette et al., 2012), over all of a video's scored pixels."""
    found, extra, missed, rest = np.sum([Counts(0, 0, 0, 0), *frames], axis=0).tolist()
    ratios = [
        (found, found + missed),
        (rest, rest + extra),
        (extra, rest + extra),
        (missed, found + missed),
        (100 * (extra + missed), found + extra + missed + rest),
        (found, found + extra),
        (2 * found, 2 * found + extra + missed),
    ]
    values = (part / whole if whole else None for part, whole in ratios)
    return dict(zip(CHANGE_DETECTION, values, strict=True))


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that exist, and None where none does."""
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def recall(scores: Sequence[float]) -> float:
    """The share of frames that score above 0.5."""
    return float(np.mean(np.greater(scores, 0.5)))


def decay(scores: Sequence[float]) -> float:
    """The mean score of the first quarter of the frames, less that of the last."""
    # Halves round up, as in the official code. NumPy would round them to even.
    edges = np.floor(np.linspace(0, len(scores) - 1, 5) + 0.5).astype(int)
    return float(np.mean(scores[: edges[1] + 1]) - np.mean(scores[edges[3] :]))


def _boundary(mask: np.ndarray) -> np.ndarray:
    """The pixels that differ from their right, lower or lower-right neighbour."""
    padded = np.pad(mask, (0, 1), mode="edge")
    return (mask != padded[:-1, 1:]) | (mask != padded[1:, :-1]) | (mask != padded[1:, 1:])


def _share_near(pixels: np.ndarray, others: np.ndarray, radius: int) -> float:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disk = x**2 + y**2 <= radius**2
    near = cv2.dilate(others.view(np.uint8), disk.view(np.uint8))
    return float(near[pixels].mean())
