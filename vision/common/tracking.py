"""Telling the objects in a sequence of masks apart.

Each track keeps its object's shape from the last frame in which it touched no other, and predicts
its place at constant velocity. So an id survives contact, crossing and occlusion.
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

CONFIRMED_FRAMES = 3
SMALLEST_SHARE = 0.1
"""A track seen for fewer frames, or with less of the main one's area, gets none of its blob."""


@dataclass
class _Track:
    shape: np.ndarray
    """(pixel, 2) y and x: its last unoccluded shape, moved to its predicted place."""
    colours: np.ndarray
    velocity: np.ndarray
    seen: int = 1
    """Frames in which it touched no other object."""
    hidden: int = 0
    """Frames since it was last visible."""

    @property
    def size(self) -> float:
        return sqrt(len(self.shape))

    @property
    def is_confirmed(self) -> bool:
        return self.seen >= CONFIRMED_FRAMES

    def distances(self, frame_shape: tuple[int, ...]) -> np.ndarray:
        """From each pixel to the predicted shape."""
        points = np.rint(self.shape).astype(int)
        outside = np.ones(frame_shape, np.uint8)
        outside[*points[((points >= 0) & (points < frame_shape)).all(axis=1)].T] = 0
        return cv2.distanceTransform(outside, cv2.DIST_L2, 3).clip(max=1e6)


class _CoarseFrame:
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
        """The ids that have a track."""
        return set(self._tracks)

    def label(self, mask: np.ndarray, image: np.ndarray, flow: np.ndarray) -> np.ndarray:
        """The object id at each pixel of the next frame's mask, (y, x) uint8; 0 elsewhere."""
        frame = _CoarseFrame(mask, image, flow)
        ids = self._assign_tracks(frame)
        for blob in frame.largest_first:
            if not ids[pixels := frame.blobs == blob].any():
                ids[pixels] = new_id = self._new_id(ids)
                self._attach_pieces(ids, frame.blobs, [new_id])
        ids = frame.enlarge(ids)
        self.remember(ids, image, flow)
        return ids

    def revise(
        self, ids: np.ndarray, image: np.ndarray, flow: np.ndarray, *, later_ids: Collection[int]
    ) -> np.ndarray:
        """One step back in time: split the objects with `later_ids` off from those in `ids`.

        Objects that touch from the start can only be told apart once they separate.
        """
        if self._tracks.keys() & later_ids:
            frame = _CoarseFrame(ids, image, flow)
            expected = frame.enlarge(self._assign_tracks(frame))
            ids = np.where(np.isin(expected, list(later_ids)), expected, ids)
        self.remember(ids, image, flow)
        return ids

    def remember(self, ids: np.ndarray, image: np.ndarray, flow: np.ndarray) -> None:
        """Update the tracks from a frame whose ids are final, and predict the next frame."""
        frame = _CoarseFrame(ids, image, flow)
        for track in self._tracks.values():
            track.hidden += 1
        for object_id in np.unique(frame.coarse[frame.coarse > 0]).tolist():
            self._update_track(object_id, frame)
        self._tracks = {i: t for i, t in self._tracks.items() if t.hidden <= self._memory}
        for track in self._tracks.values():
            track.shape = track.shape + track.velocity

    def _update_track(self, object_id: int, frame: _CoarseFrame) -> None:
        own = frame.coarse == object_id
        histogram = np.bincount(frame.colours[own], minlength=COLOUR_BINS) / own.sum()
        velocity = np.median(frame.shifts[:, own], axis=1)
        observed = _Track(np.argwhere(own) * 1.0, histogram, velocity)
        track = self._tracks.setdefault(object_id, observed)
        around = frame.coarse[cv2.dilate(own.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0]
        is_alone = np.isin(around, (0, object_id)).all()
        if is_alone:
            track.shape, track.colours = observed.shape, observed.colours
            track.seen += track is not observed
        if is_alone or len(observed.shape) > len(track.shape) / 2:
            track.velocity = velocity
        track.hidden = 0

    def _assign_tracks(self, frame: _CoarseFrame) -> np.ndarray:
        """The ids of the tracked objects on the coarse grid. Other blobs stay 0."""
        distances = {i: track.distances(frame.blobs.shape) for i, track in self._tracks.items()}
        candidates: dict[int, list[int]] = {}
        for object_id, distance in distances.items():
            near = frame.blobs[distance <= self._gap * self._tracks[object_id].size / 2]
            if near.any():
                blob = int(np.bincount(near[near > 0]).argmax())
                candidates.setdefault(blob, []).append(object_id)
        ids = np.zeros(frame.blobs.shape, np.uint8)
        for blob, object_ids in candidates.items():
            pixels = frame.blobs == blob
            ids[pixels] = self._split_blob(pixels, object_ids, distances, frame)
        self._attach_pieces(ids, frame.blobs)
        return ids

    def _split_blob(
        self,
        pixels: np.ndarray,
        object_ids: list[int],
        distances: dict[int, np.ndarray],
        frame: _CoarseFrame,
    ) -> np.ndarray:
        """Divide a blob among the objects expected in it, by place, colour and motion."""
        tracks = {i: self._tracks[i] for i in object_ids}
        main = max(tracks.values(), key=lambda t: (t.is_confirmed, not t.hidden, t.size))
        least = SMALLEST_SHARE * main.size**2
        eligible = [
            i for i, t in tracks.items() if t is main or (t.is_confirmed and t.size**2 >= least)
        ]

        def cost(i: int) -> np.ndarray:
            mismatch = -np.log(tracks[i].colours + 1 / COLOUR_BINS)[frame.colours]
            mismatch += np.log1p(np.hypot(*(frame.shifts - tracks[i].velocity[:, None, None])))
            costs = 10 * distances[i] / tracks[i].size + cv2.blur(mismatch * pixels, (5, 5))
            return costs[pixels]

        if len(eligible) == 1:
            return np.array(eligible)
        return np.take(eligible, np.argmin([cost(i) for i in eligible], axis=0))

    def _attach_pieces(
        self, ids: np.ndarray, blobs: np.ndarray, object_ids: list[int] | None = None
    ) -> None:
        """Give blobs that have no id yet to the object that they lie close to."""
        for object_id in object_ids or np.unique(ids[ids > 0]).tolist():
            unassigned = np.unique(blobs[(ids == 0) & (blobs > 0)])
            if len(unassigned):
                outside = (ids != object_id).astype(np.uint8)
                distance = cv2.distanceTransform(outside, cv2.DIST_L2, 3)
                reach = self._gap * sqrt(np.count_nonzero(ids == object_id))
                close = np.asarray(ndimage.minimum(distance, blobs, unassigned)) <= reach
                ids[np.isin(blobs, unassigned[close])] = object_id

    def _new_id(self, ids: np.ndarray) -> int:
        taken = self._tracks.keys() | np.unique(ids).tolist()
        upcoming = [(self.last_id + n) % HIGHEST_ID + 1 for n in range(HIGHEST_ID)]
        self.last_id = next((i for i in upcoming if i not in taken), upcoming[0])
        return self.last_id


def trace_back(
    ids: list[np.ndarray],
    earlier: Collection[int],
    read_frame: Callable[[int], Sequence[np.ndarray]],
    *,
    gap: float,
    memory: int,
) -> None:
    """Revise consecutive frames' ids in place, so that objects have theirs from the start.

    `earlier` are the ids known before them. `read_frame` gives a frame's image and backward flow.
    """
    first_frames: dict[int, int] = {}
    for frame, labels in enumerate(ids):
        for object_id in set(np.unique(labels[labels > 0]).tolist()).difference(earlier):
            first_frames.setdefault(object_id, frame)
    if latest := max(first_frames.values(), default=0):
        tracker = Tracker(gap=gap, memory=memory)
        for frame in reversed(range(min(latest + memory, len(ids)))):
            later_ids = [object_id for object_id, first in first_frames.items() if first > frame]
            ids[frame] = tracker.revise(ids[frame], *read_frame(frame), later_ids=later_ids)
