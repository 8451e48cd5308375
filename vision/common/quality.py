"""The overlap with the truth that a mask can be expected to have, from signs of error in it.

Each sign is measured for the whole frame and for each object. An object's part of the picture is
what lies nearer to it than to any other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from .blobs import grow

SIGNS = (
    "agreement",
    "sureness",
    "steadiness",
    "compactness",
    "size",
    "sharpness",
    "motion",
    "edges",
)
"""Of a mask. Each is the log of a ratio."""
EMPTY_SIGNS = ("highest chance", "chances", "masks nearby")
"""Of a frame that has none."""

_FAINT = 0.05
_LONG_BORDER = 1
"""In the sizes of the smaller object."""
_SLOWEST = 0.1
_BESIDE = 8
"""Pixels."""
_REACH = 1.0
"""In an object's own sizes. What the network sees further away does not count against it."""

Weights = Mapping[str, Sequence[float]]
"""Under "mask": a bias, a weight for each sign, and one for each sign's mean over the frames
around. Under "empty": likewise, without those means."""


@dataclass(frozen=True)
class View:
    """One frame. All arrays are (y, x) and of one size."""

    score: np.ndarray
    ids: np.ndarray
    chances: np.ndarray
    """The network's, or where there is none the score itself."""
    carried: np.ndarray
    """The next frame's score, brought here along the flow."""
    motion: np.ndarray
    """How far each pixel's flow departs from the picture's usual one."""
    slope: np.ndarray
    """Of the picture's colours."""


@dataclass(frozen=True)
class Signs:
    ids: np.ndarray
    overlaps: np.ndarray
    """For each object, the id of another with which it shares a long border, or 0."""
    areas: np.ndarray
    """As shares of the picture: the whole mask's, and then each object's."""
    values: np.ndarray
    """(1 + object, sign), likewise. Without a mask, the first two `EMPTY_SIGNS`."""

    @property
    def is_empty(self) -> bool:
        return not self.areas[0]


def measure(view: View, *, only_near: bool = False) -> Signs:
    """With `only_near`, other things may move, since the user has chosen among them."""
    mask = view.score > 0.5
    if not mask.any():
        chances = view.chances * (not only_near)
        values = [_log_odds(chances.max()), np.log(chances.mean() + 1e-4)]
        return Signs(
            np.empty(0, np.uint32), np.empty(0, np.uint32), np.zeros(1), np.array([values])
        )
    beside = grow(mask, _BESIDE) & ~mask
    is_faint = np.maximum(view.score, np.maximum(view.chances, view.carried)) > _FAINT
    places = np.flatnonzero(is_faint | beside)
    is_beside = beside.take(places)
    ids, owners, is_near = _owners(view.ids, mask, places)
    rim = mask & (cv2.erode(mask.view(np.uint8), None) == 0)  # pyright: ignore[reportCallIssue, reportArgumentType]
    own, score, chance, carried, edge, motion, slope = (
        each.take(places)
        for each in (mask, view.score, view.chances, view.carried, rim, view.motion, view.slope)
    )
    pace = motion[own].mean() + _SLOWEST
    stirs = np.minimum(motion / pace, 1)
    amounts = [
        *(np.minimum(own, chance), np.maximum(own, chance), np.minimum(chance, 1 - chance)),
        *(np.minimum(own, carried), np.maximum(own, carried), np.minimum(score, 1 - score)),
        *(own, edge, stirs * own, stirs * is_beside, is_beside, slope * edge, slope * is_beside),
    ]
    counted = is_near | (not only_near)
    shared, either, unsure, kept, swept, soft, area, outline, *rest = (
        np.append(
            each @ counted.astype(float), np.bincount(owners, each * is_near, len(ids) + 1)[1:]
        )
        + 1e-3
        for each in amounts
    )
    shares = [shared / either, area / (area + unsure), kept / swept, 1 - outline / area]
    size, sharpness = np.log(area / mask.size), _log_odds(area / (area + soft))
    inner, outer, band, steep, usual = rest
    moves = np.log((inner / area + 0.05) / (outer / band + 0.05))
    edges = np.log((steep / outline + 1) / (usual / band + 1))
    values = np.column_stack([*map(_log_odds, shares), size, sharpness, moves, edges])
    return Signs(ids, _overlaps(view.ids * mask, ids, area[1:]), area / mask.size, values)


def own_motion(flow: np.ndarray) -> np.ndarray:
    """The (y, x) length of a (2, y, x) flow, less its median."""
    x, y = flow - np.median(flow[:, ::8, ::8], axis=(1, 2), keepdims=True)
    return np.sqrt(x * x + y * y)


def slope_of(image: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(
        cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, np.ones((3, 3))
    )


def features(signs: Signs, around: Sequence[Signs]) -> np.ndarray:
    """A row for the frame and for each object. `around` are the frames near it, itself included."""
    masked = [each.values[0] for each in around if not each.is_empty]
    context = [len(masked) / len(around)] if signs.is_empty else np.mean(masked, axis=0)
    rows = len(signs.values)
    return np.column_stack([np.ones(rows), signs.values, np.tile(context, (rows, 1))])


def expected_overlap(signs: Signs, around: Sequence[Signs], weights: Weights) -> np.ndarray:
    """The frame's, and then each object's. An empty mask has 1 if it is right, and else 0."""
    return expit(features(signs, around) @ weights["empty" if signs.is_empty else "mask"])


def true_overlap(view: View, truth: np.ndarray) -> np.ndarray:
    """What `expected_overlap` estimates, given the (y, x) bool truth."""
    mask = view.score > 0.5
    if not mask.any():
        return np.array([float(not truth.any())])
    places = np.flatnonzero(mask | truth)
    ids, owners, is_near = _owners(view.ids, mask, places)
    both = (mask & truth).take(places)
    shared, either = (np.bincount(owners, each, len(ids) + 1)[1:] for each in (both, is_near))
    return np.append(both.mean(), shared / np.maximum(either, 1))


def _overlaps(picture: np.ndarray, ids: np.ndarray, areas: np.ndarray) -> np.ndarray:
    found = np.zeros(len(ids), np.uint32)
    if len(ids) > 1:
        sides = [(picture[1:], picture[:-1]), (picture[:, 1:], picture[:, :-1])]
        pairs = np.hstack(
            [[a[at], b[at]] for a, b in sides for at in [(a != b) & (np.minimum(a, b) > 0)]]
        )
        pairs, lengths = np.unique(np.hstack([pairs, pairs[::-1]]), return_counts=True, axis=1)
        own, other = pairs[:, (order := np.argsort(lengths, kind="stable"))]
        rows = np.searchsorted(ids, own)
        is_long = lengths[order] >= _LONG_BORDER * np.sqrt(areas[rows])
        found[rows[is_long]] = other[is_long]
    return found


def _owners(
    ids: np.ndarray, mask: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The objects' ids. For each place: its nearest object from 1, or 0, and whether it is near."""
    distances, nearest = cv2.distanceTransformWithLabels(
        (~mask).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    # OpenCV numbers the mask's pixels from 1, row by row.
    found, numbers, areas = np.unique(np.append(0, ids[mask]), False, True, True)
    owners = numbers[nearest.take(places).astype(np.intp)]
    return found[1:], owners, distances.take(places) <= _REACH * np.sqrt(areas[owners])


def _log_odds(shares: np.ndarray) -> np.ndarray:
    shares = np.clip(shares, 0.02, 0.995)
    return np.log(shares / (1 - shares))
