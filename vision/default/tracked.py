"""What the point tracks of a window say about its superpixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from ..camera.points import values_at
from ..camera.quadratic import camera_shifts
from .rigidity import Camera, Rigidity, classify_camera, is_fixed, measure_rigidity
from .spacetime import SuperpixelGraph, apply

_UNDECIDED = 0.6
"""The independent motion that neither a still point nor a moving one usually has."""
_MOVING = 0.85
"""An object's points must average this much independent motion at some time."""
_MOVING_AMID_PARALLAX = 0.45
_SCATTER_AMID_PARALLAX = 2.8
"""Edges that cross at different depths make corners that seem to move. So an object's average
must pass the former by this much, over the root of its number of points."""
_SPAN = 24
"""The frames over which that average is taken."""
_PRIOR_POINTS = 1.5
"""A few points prove little, so each object is given this many more in every frame."""


class Bundle(NamedTuple):
    """The tracks that start in one frame. Frames are counted within the window."""

    tracks: np.ndarray
    """(frame, point, 2) from `follow_points`, for the frames `spanned`."""
    spanned: range
    anchor: int
    frames: range
    """Those for which it speaks."""
    gap: int = 1
    """In slow motion, each step of the tracks is this many frames."""

    def points_in(self, frame: int) -> np.ndarray:
        return self.tracks[
            self.spanned.index(self.anchor + round((frame - self.anchor) / self.gap))
        ]


@dataclass(frozen=True)
class TrackEvidence:
    """Each array but `camera` is a (frame, superpixel) sum over the points in the superpixel."""

    count: np.ndarray
    moving: np.ndarray
    """Points that last, go somewhere, and do not fit a rigid scene."""
    still: np.ndarray
    """Points that last, and fit one."""
    parallax: np.ndarray
    """Those of the still points that stand out from the scene's main plane."""
    weight: np.ndarray
    """Points that could be tested, each weighted by how long it lasts."""
    motion: np.ndarray
    """Their independent motion, so weighted. Swaying to and fro does not count."""
    camera: np.ndarray
    """(frame,): a `Camera`."""


def weigh_tracks(
    bundles: Sequence[Bundle],
    claimed: np.ndarray,
    maps: np.ndarray,
    cameras: np.ndarray,
    size: tuple[int, int],
) -> TrackEvidence:
    """Test the tracks against the scene outside the superpixels that are `claimed` as objects.

    `maps` and `cameras` are as for `sample_background`. `size` is that of the tracks' pictures.
    """
    sums: np.ndarray = np.zeros((6, *claimed.shape), np.float32)
    kinds = np.full(len(claimed), Camera.FIXED, np.uint8)
    to_map = np.divide(maps.shape[:0:-1], size)

    def superpixels(bundle: Bundle, frame: int) -> np.ndarray:
        return values_at(maps[frame], (bundle.points_in(frame) + 0.5) * to_map - 0.5)

    for bundle in bundles:
        tracks, anchor = bundle.tracks, bundle.spanned.index(bundle.anchor)
        alive = np.isfinite(tracks[..., 0])
        on_object = claimed[bundle.anchor, superpixels(bundle, bundle.anchor)]
        background = tracks[:, alive[anchor] & ~on_object]
        # On a bare road the corners are mostly noise, and the dense flow knows better.
        fixed = cameras[bundle.spanned].any(axis=(2, 3)).mean() < 0.5 or is_fixed(background)
        rigidity = measure_rigidity(tracks, anchor, on_object, size, fixed=fixed)
        if not fixed:
            kinds[bundle.frames] = classify_camera(background, has_depth=rigidity.has_depth)
        paths = _paths(tracks, cameras[bundle.spanned, 0] * (0 if fixed else bundle.gap), size)
        values = _point_values(rigidity, *paths)
        for frame in bundle.frames:
            here = np.isfinite(bundle.points_in(frame)[:, 0])
            nodes = superpixels(bundle, frame)[here]
            sums[:, frame] = [np.bincount(nodes, each[here], claimed.shape[1]) for each in values]
    return TrackEvidence(*sums, camera=_most_common(kinds))


def spread(graph: SuperpixelGraph, tracks: TrackEvidence) -> dict[str, np.ndarray]:
    """The share of each kind of point around every superpixel, and along its path."""
    kinds = {name: getattr(tracks, name) for name in ("moving", "still", "parallax")}
    near = apply(graph.similar_mean, np.dstack([*kinds.values(), tracks.count]), times=12)
    along = graph.smooth_in_time(near, steps=30)
    shares = np.mean([sums[..., :-1] / (sums[..., -1:] + 0.08) for sums in (near, along)], axis=0)
    return dict(zip(kinds, np.moveaxis(shares, -1, 0), strict=True))


def without_scenery(
    graph: SuperpixelGraph, labels: np.ndarray, tracks: TrackEvidence
) -> np.ndarray:
    """Drop each object, followed through the window, whose points never move on their own."""
    nodes = np.flatnonzero(labels)
    if not len(nodes):
        return labels
    links = sparse.csr_array(graph.touching[nodes] + graph.temporal[nodes])[:, nodes]
    count, objects = csgraph.connected_components(links > 0.05, directed=False)
    frames = nodes // labels.shape[1]

    def over_time(values: np.ndarray) -> np.ndarray:
        sums = sparse.coo_array((values.ravel()[nodes], (objects, frames)), (count, len(labels)))
        return ndimage.uniform_filter1d(sums.toarray(), _SPAN, axis=1, mode="constant")

    presence, motion, weight = map(over_time, (graph.areas, tracks.motion, tracks.weight))
    is_whole = presence > presence.max(axis=1, keepdims=True) / 3

    def passes(prior: float) -> np.ndarray:
        average = (motion + _PRIOR_POINTS * prior) / (weight + _PRIOR_POINTS)
        return (is_whole & (average > _MOVING)).any(axis=1)

    if np.mean(tracks.camera == Camera.TRAVELLING) > 0.25:
        least = _MOVING_AMID_PARALLAX * weight + _SCATTER_AMID_PARALLAX * np.sqrt(weight.clip(1))
        moves = (is_whole & (motion > least)).any(axis=1)
    else:
        # What is blurred has no points, so it gets the benefit of the doubt, unless it is a speck
        # beside scenery.
        moves, may_move = passes(prior=0), passes(prior=2 * _MOVING)
        volumes = presence.sum(axis=1)
        is_speck = volumes < volumes[~may_move].max(initial=0) / 3
        moves |= may_move & (~is_speck | (volumes[moves].sum() > volumes.sum() / 2))
    kept = labels.copy()
    kept.ravel()[nodes] = moves[objects]
    return kept


def _paths(
    tracks: np.ndarray, cameras: np.ndarray, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The share of the frames for which each point lasts, and how straight it goes, both in 0–1."""
    shifts = [camera_shifts(*each, size) for each in zip(cameras, tracks, strict=True)]
    steps = np.diff(tracks, axis=0) - np.array(shifts)[:-1]
    taken = np.isfinite(steps[..., 0])
    net = np.linalg.norm(np.nansum(steps, axis=0), axis=-1)
    path = np.nansum(np.linalg.norm(steps, axis=-1), axis=0)
    return taken.sum(axis=0) / max(taken.any(axis=1).sum(), 1), (net + 1) / (path + 1)


def _point_values(
    rigidity: Rigidity, life: np.ndarray, straightness: np.ndarray
) -> list[np.ndarray]:
    """What each point adds to the sums of `TrackEvidence`."""
    weight = np.isfinite(rigidity.independent) * (life + 0.1) * rigidity.is_solid
    independent, off_plane = np.nan_to_num(rigidity[:2], nan=_UNDECIDED)
    lasts = np.interp(life, (0.4, 0.8), (0, 1))
    moving = (
        lasts
        * np.clip(independent - _UNDECIDED, 0, 1)
        * np.interp(straightness, (0.5, 0.8), (0, 1))
    )
    still = lasts * np.interp(independent, (0, _UNDECIDED), (1, 0))
    parallax = still * np.clip(off_plane - _UNDECIDED, 0, 1)
    motion = np.minimum(independent, 3) * np.interp(straightness, (0.25, 0.6), (0, 1))
    return [np.ones_like(life), moving, still, parallax, weight, weight * motion]


def _most_common(kinds: np.ndarray) -> np.ndarray:
    """Over a second or so around each frame."""
    votes = (kinds[:, None] == list(Camera)).astype(np.float32)
    return ndimage.gaussian_filter1d(votes, 12, axis=0).argmax(axis=1).astype(np.uint8)
