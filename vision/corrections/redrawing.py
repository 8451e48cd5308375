"""From corrected superpixels to pixels, keeping what the automatic result drew well."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import cv2
import numpy as np

from ..common import regions
from ..common.flow import chain_flows
from ..common.geometry import padded_box
from ..common.steadying import Neighbour, steady

_STEADIED_MARGIN = 12
_CHANGE_REACH = 1.5
"""How far the outline is redrawn around a changed superpixel, in sides of one."""


def covered_superpixels(mask: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Those that a (y, x) bool mask mostly covers. Even the smallest piece of it gets one."""
    shares = regions.means(mask, labels, count)
    covered = shares > 0.5
    pieces, numbers = cv2.connectedComponents(mask.view(np.uint8))
    numbers, under = np.asarray(numbers, np.int32)[mask], labels[mask]
    best = np.zeros(pieces, np.float32)
    np.maximum.at(best, numbers, shares[under])
    covered[under[shares[under] == best[numbers]]] = True
    return covered


def redraw(
    automatic: np.ndarray,
    labels: np.ndarray,
    moving: np.ndarray,
    selected: np.ndarray,
    refine: Callable[[np.ndarray], np.ndarray],
    *,
    picked: bool,
    is_sharp: bool,
) -> np.ndarray:
    """The (y, x) score of the `selected` superpixels, where the `moving` ones have `automatic`.

    `refine` turns a coarse (y, x) mask into a score. Unless something is `picked`, all that lies
    away from the changes keeps its score. So does all that stays of an outline which `is_sharp`.
    """
    reach = _CHANGE_REACH * np.sqrt(labels.size / len(moving))
    added, removed = selected & ~moving, moving & ~selected
    if not (picked or added.any() or removed.any()):
        return automatic
    if not is_sharp:
        score = refine(selected[labels])
        return (
            score
            if picked
            else np.where(_distance((added | removed)[labels]) < reach, score, automatic)
        )
    # Each pixel goes with the nearer of what stays and what goes, so thin limbs stay too.
    to_kept, to_removed = _distance((selected & moving)[labels]), _distance(removed[labels])
    score = automatic * (to_kept < to_removed)
    if added.any():
        score = np.maximum(score, refine(selected[labels]) * (_distance(added[labels]) < reach / 2))
    return score


def stroke_mask(path: np.ndarray, radius: float, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels within `radius` of a line through (point, 2) x and y."""
    mask, points = np.zeros(shape, np.uint8), np.floor(np.vstack([path, path[-1]]))
    cv2.polylines(mask, [points.astype(np.int32)], False, [1], int(np.clip(2 * radius, 1, 32767)))
    return mask > 0


def _distance(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def steady_outline(
    score: np.ndarray, image: np.ndarray, paths: Iterable[Iterable[Neighbour]]
) -> np.ndarray:
    """A frame's (y, x) score, averaged with the frames on `paths` where they show the same.

    Each flow on a path leads to its frame from the one before.
    """
    if (box := padded_box(score > 0.5, _STEADIED_MARGIN)) is None:
        return score
    corner = np.array([box[1].start, box[0].start], np.float32).reshape(2, 1, 1)

    def from_box(path: Iterable[Neighbour]) -> Iterator[Neighbour]:
        total = None
        for flow, *seen in path:
            total = flow[:, *box] + corner if total is None else chain_flows([total, flow])
            yield Neighbour(total, *seen)

    steadied = score.copy()
    steadied[box] = steady(score[box], image[box], chain.from_iterable(map(from_box, paths)))
    return steadied
