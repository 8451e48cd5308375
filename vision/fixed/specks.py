"""Small things on a plain ground, such as animals in an arena or cells on a slide."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from ..common import blobs
from ..common.boxes import parts_around
from .differences import distance

_WIDEST = 21
"""Pixels. The ground is the median over this distance."""
_LEAST_CONTRAST = 12
"""Grey levels, on top of a multiple of the noise."""
_LEAST_BARED = 0.25
"""The share of a speck that must once show the ground, for it to be no part of the scene."""
_LEAST_AREA = 12
_LEAST_OF_CHANGE = 0.6


class _Specks(NamedTuple):
    labels: np.ndarray
    """(y, x), from 1."""
    ground: np.ndarray
    """The picture without them."""
    plain: float
    """The most by which bare ground differs from that."""

    @classmethod
    def of(cls, picture: np.ndarray, noise: float) -> "_Specks":
        ground, plain = cv2.medianBlur(picture, _WIDEST), _LEAST_CONTRAST / 3 + 2 * noise
        contrast = distance(picture, ground)
        stands_out = contrast > _LEAST_CONTRAST + 3 * noise
        labels = blobs.label(stands_out)
        rims = cv2.dilate(labels.astype(np.float32), np.ones((9, 9))).astype(np.intp)
        rims *= ~blobs.grow(stands_out, 2)
        rough, whole = (
            np.bincount(each, minlength=labels.max() + 1)
            for each in (rims[contrast > plain], rims.ravel())
        )
        return cls(labels * (rough < 0.1 * whole)[labels], ground, plain)


def remove_specks(scene: np.ndarray, pictures: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Paint over those of the scene that bare the ground in some picture. Returns where, (y, x).

    One that moves by less than its length overlaps itself, so no outline tells.
    """
    labels, ground, plain = _Specks.of(scene, float(np.median(noise[::4, ::4])))
    inside = labels > 0
    own, count = labels[inside], labels.max() + 1
    bared = [np.bincount(own, distance(each, ground)[inside] < plain, count) for each in pictures]
    is_object = np.max(bared, axis=0) > _LEAST_BARED * np.bincount(own, minlength=count)
    replaced = blobs.grow(is_object[labels], 3)
    scene[replaced] = ground[replaced]
    return replaced


def mover_side(pictures: Sequence[np.ndarray]) -> float:
    """The root of their usual area, if specks are nearly all that changes in these. Else 0."""
    areas = []
    for first, second in pairwise(pictures):
        change = distance(first, second)
        noise = float(np.median(change[::4, ::4]))
        changed = cv2.blur(change, (2, 2)) > 2 * _LEAST_CONTRAST + 3 * noise
        sizes, explained = [], 0
        for part in parts_around(changed, _WIDEST):
            own = changed[part]
            before, after = (_Specks.of(each[part], noise).labels for each in (first, second))
            explained += np.count_nonzero(blobs.grow((before > 0) | (after > 0), 2) & own)
            sizes += blobs.sums(before)[np.unique(before[own & (before > 0)])].tolist()
        if explained < _LEAST_OF_CHANGE * np.count_nonzero(changed):
            return 0
        areas += [np.median(large)] if (large := [s for s in sizes if s >= _LEAST_AREA]) else []
    return float(np.sqrt(np.median(areas))) if 2 * len(areas) >= max(len(pictures), 1) else 0
