"""Telling the objects in a sequence of masks apart.

Each object is remembered as it was last seen alone, and moved on at its own speed. So it keeps
its id while it touches, crosses or hides behind another.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from math import sqrt

import cv2
import numpy as np
from scipy import ndimage

HIGHEST_ID = 254
"""Palette images hold no more, and DAVIS keeps 255 for "unknown". Later objects reuse free ids."""

GRID = 240
"""Objects are followed on a coarse copy of the frame, of about this size squared."""

COLOUR_BINS = 8**3

SETTLED_FRAMES = 3
SMALLEST_RIVAL = 0.1
"""An object seen for fewer frames, or this much smaller, gets no share of another's blob."""


@dataclass
class _Track:
    shape: np.ndarray
    """(pixel, 2) y and x: its last clear view, moved to where it should be now."""
    colours: np.ndarray
    velocity: np.ndarray
    seen: int = 1
    hidden: int = 0

    @property
    def size(self) -> float:
        return sqrt(len(self.shape))

    def distances(self, frame_shape: tuple[int, ...]) -> np.ndarray:
        """From each pixel to where it should be."""
        points = np.rint(self.shape).astype(int)
        outside = np.ones(frame_shape, np.uint8)
        outside[*points[((points >= 0) & (points < frame_shape)).all(axis=1)].T] = 0
        return cv2.distanceTransform(outside, cv2.DIST_L2, 3).clip(max=1e6)


class _View:
    """A frame on the coarse grid."""

    def __init__(self, mask: np.ndarray, image: np.ndarray, flow: np.ndarray) -> None:
        self._mask = mask
        self._step = step = max(1, round(sqrt(mask.size) / GRID))
        cell = np.ones((step, step), np.uint8)
        self.coarse = cv2.dilate(mask.astype(np.uint8), cell, anchor=(0, 0))[::step, ::step]
        self.colours = (image[::step, ::step] >> 5) @ np.array([64, 8, 1])
        self.shifts = flow[::-1, ::step, ::step] / step
        self.blobs = cv2.connectedComponents(self.coarse)[1]

    @property
    def largest_first(self) -> np.ndarray:
        return 1 + np.argsort(-np.bincount(self.blobs.ravel())[1:], kind="stable")

    def enlarge(self, ids: np.ndarray) -> np.ndarray:
        fine = ids.repeat(self._step, axis=0).repeat(self._step, axis=1)
        return fine[: self._mask.shape[0], : self._mask.shape[1]] * (self._mask > 0)


class Tracker:
    """Takes the frames of one shot in order. `last_id` is the id that was handed out last.

    `image` is (y, x, 3) uint8, `flow` is (2, y, x) to the next frame, x first.
    """

    def __init__(self, *, gap: float, memory: int, last_id: int = 0) -> None:
        self.last_id = last_id
        self._gap = gap
        self._memory = memory
        self._tracks: dict[int, _Track] = {}

    @property
    def known(self) -> set[int]:
        return set(self._tracks)

    def label(self, mask: np.ndarray, image: np.ndarray, flow: np.ndarray) -> np.ndarray:
        """The object id at each pixel of the next frame's mask, (y, x) uint8; 0 elsewhere."""
        view = _View(mask, image, flow)
        ids = self._expected(view)
        for blob in view.largest_first:
            if not ids[pixels := view.blobs == blob].any():
                ids[pixels] = new_id = self._new_id(ids)
                self._attach_pieces(ids, view.blobs, [new_id])
        ids = view.enlarge(ids)
        self.remember(ids, image, flow)
        return ids

    def revise(
        self, ids: np.ndarray, image: np.ndarray, flow: np.ndarray, *, unborn: Collection[int]
    ) -> np.ndarray:
        """Going back in time: give the objects that got their ids later their share of `ids`.

        Objects that touch from the start can only be told apart once they part.
        """
        if self._tracks.keys() & unborn:
            view = _View(ids, image, flow)
            expected = view.enlarge(self._expected(view))
            ids = np.where(np.isin(expected, list(unborn)), expected, ids)
        self.remember(ids, image, flow)
        return ids

    def remember(self, ids: np.ndarray, image: np.ndarray, flow: np.ndarray) -> None:
        """Take in a frame whose ids are settled, and predict the next one."""
        frame = _View(ids, image, flow)
        ids, colours, shifts = frame.coarse, frame.colours, frame.shifts
        for track in self._tracks.values():
            track.hidden += 1
        for object_id in np.unique(ids[ids > 0]).tolist():
            own = ids == object_id
            histogram = np.bincount(colours[own], minlength=COLOUR_BINS) / own.sum()
            view = _Track(np.argwhere(own) * 1.0, histogram, np.median(shifts[:, own], axis=1))
            track = self._tracks.setdefault(object_id, view)
            around = ids[cv2.dilate(own.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0]
            if np.isin(around, (0, object_id)).all():
                track.shape, track.colours = view.shape, view.colours
                track.velocity = view.velocity
                track.seen += track is not view
            elif len(view.shape) > len(track.shape) / 2:
                track.velocity = view.velocity
            track.hidden = 0
        self._tracks = {i: t for i, t in self._tracks.items() if t.hidden <= self._memory}
        for track in self._tracks.values():
            track.shape = track.shape + track.velocity

    def _expected(self, view: _View) -> np.ndarray:
        """The ids of the known objects on the coarse grid. Other blobs stay 0."""
        distances = {i: track.distances(view.blobs.shape) for i, track in self._tracks.items()}
        claims: dict[int, list[int]] = {}
        for object_id, distance in distances.items():
            near = view.blobs[distance <= self._gap * self._tracks[object_id].size / 2]
            if near.any():
                claims.setdefault(int(np.bincount(near[near > 0]).argmax()), []).append(object_id)
        ids = np.zeros(view.blobs.shape, np.uint8)
        for blob, claimants in claims.items():
            pixels = view.blobs == blob
            ids[pixels] = self._share(pixels, claimants, distances, view)
        self._attach_pieces(ids, view.blobs)
        return ids

    def _share(
        self,
        pixels: np.ndarray,
        claimants: list[int],
        distances: dict[int, np.ndarray],
        view: _View,
    ) -> np.ndarray:
        """Divide a blob among the objects expected in it, by place, colour and motion."""
        tracks = {i: self._tracks[i] for i in claimants}
        main = max(tracks.values(), key=lambda t: (t.seen >= SETTLED_FRAMES, not t.hidden, t.size))
        rivals = [
            i
            for i, track in tracks.items()
            if track is main
            or (track.seen >= SETTLED_FRAMES and track.size**2 >= SMALLEST_RIVAL * main.size**2)
        ]

        def cost(i: int) -> np.ndarray:
            surprise = -np.log(tracks[i].colours + 1 / COLOUR_BINS)[view.colours]
            surprise += np.log1p(np.hypot(*(view.shifts - tracks[i].velocity[:, None, None])))
            return (10 * distances[i] / tracks[i].size + cv2.blur(surprise * pixels, (5, 5)))[
                pixels
            ]

        if len(rivals) == 1:
            return np.array(rivals)
        return np.take(rivals, np.argmin([cost(i) for i in rivals], axis=0))

    def _attach_pieces(
        self, ids: np.ndarray, blobs: np.ndarray, hosts: list[int] | None = None
    ) -> None:
        """Give blobs that have no id yet to the object that they lie close to."""
        for host in hosts or np.unique(ids[ids > 0]).tolist():
            loose = np.unique(blobs[(ids == 0) & (blobs > 0)])
            if len(loose):
                distance = cv2.distanceTransform((ids != host).astype(np.uint8), cv2.DIST_L2, 3)
                reach = self._gap * sqrt(np.count_nonzero(ids == host))
                close = np.asarray(ndimage.minimum(distance, blobs, loose)) <= reach
                ids[np.isin(blobs, loose[close])] = host

    def _new_id(self, ids: np.ndarray) -> int:
        taken = self._tracks.keys() | np.unique(ids).tolist()
        upcoming = [(self.last_id + n) % HIGHEST_ID + 1 for n in range(HIGHEST_ID)]
        self.last_id = next((i for i in upcoming if i not in taken), upcoming[0])
        return self.last_id


def trace_back(
    ids: list[np.ndarray],
    earlier: Collection[int],
    footage: Callable[[int], Sequence[np.ndarray]],
    *,
    gap: float,
    memory: int,
) -> None:
    """Revise consecutive frames' ids in place, so that objects have theirs from the start.

    `earlier` are the ids known before them. `footage` gives a frame's image and backward flow.
    """
    births: dict[int, int] = {}
    for frame, labels in enumerate(ids):
        for object_id in set(np.unique(labels[labels > 0]).tolist()).difference(earlier):
            births.setdefault(object_id, frame)
    if latest := max(births.values(), default=0):
        tracker = Tracker(gap=gap, memory=memory)
        for frame in reversed(range(min(latest + memory, len(ids)))):
            unborn = [object_id for object_id, birth in births.items() if birth > frame]
            ids[frame] = tracker.revise(ids[frame], *footage(frame), unborn=unborn)
