"""Following one object from frame to frame, by flow, by its looks and by the automatic result.

Rivals are the superpixels that move and are not the object's.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common.cues import Cues, weighted_sum
from .following_weights import FROM_GUESS, FROM_MASK
from .nodes import Nodes, nearest

_SMOOTHNESS = 2.0
_PERSISTENCE = 0.8
"""The share of a superpixel's history that outlasts a frame."""
_STAYS_FOREIGN = 0.95
"""Likewise for what was foreign, in a frame in which the object has it."""
_SIGHTINGS, _SIGHTING_STRIDE = 8, 4
"""So many earlier frames are remembered, so many frames apart."""
_WHOLE, _PARTLY_HIDDEN, _LEAST_FOUND = 0.85, 0.7, 0.2
"""Shares of the object's size: from which it is remembered, below which the rest is searched
for, and that the search must find."""
_SHRINKING, _SHRINKING_HIDDEN = 0.93, 0.99
"""The least share of its size that is left after a frame: in the open, and behind something."""
_SEARCH_GROWTH, _WIDEST_SEARCH = 0.3, 5
"""The search's radius, by hidden frame and at most. For what moves it is three times as wide."""
_LEAST_LIKENESS, _LEAST_BLOB_LIKENESS = 0.3, -0.4
_INHERITED = 0.1
"""The share of a blob's history that must be the object's, for it to be searched there."""
_PATIENCE = 100
"""Frames for which an object that is out of sight is searched for."""
_GUESS_TRUST = 0.5
_STILL_PART, _SLOW = 1.8, 0.08
"""As in `picking`: further log-odds for the still parts of a clicked object below this speed."""


class Patch(NamedTuple):
    """Some superpixels of an earlier frame."""

    traits: np.ndarray
    places: np.ndarray
    """Less the path that the object, or for the scene the camera, had taken by then."""


class Sighting(NamedTuple):
    own: Patch
    scene: Patch
    """What lay around the object."""
    rivals: np.ndarray
    """Their traits."""
    rival_area: float


class History(NamedTuple):
    """How much of its recent path along the flow each superpixel has spent as what."""

    own: np.ndarray
    rival: np.ndarray
    missed: np.ndarray
    """The object's, though the automatic result lacks it."""
    foreign: np.ndarray
    """A rival from the start, or since it came into view. A part that was lost is none."""

    @classmethod
    def of(cls, nodes: Nodes, labels: np.ndarray) -> "History":
        rivals = nodes.moving & ~labels
        return cls(*np.array([labels, rivals, labels & ~nodes.moving, rivals], np.float32))


class Forecast(NamedTuple):
    """What the flow brings to a frame's superpixels from the frame before."""

    labels: np.ndarray
    history: History
    strangers: np.ndarray
    certainty: np.ndarray


class Follower:
    """Starts from an object's labels in one frame. They are `exact` unless guessed from a click."""

    def __init__(self, nodes: Nodes, labels: np.ndarray, direction: int, *, exact: bool) -> None:
        self._nodes, self._labels, self._direction, self._exact = nodes, labels, direction, exact
        self._path, self._camera_path = np.zeros((2, 2), np.float32)
        self._shift = self._usual_shift = np.median(nodes.residual[direction, labels], axis=0)
        own, *others = History.of(nodes, labels)
        self._history = History(own, *np.array(others) * (1 if exact else _GUESS_TRUST))
        self._strangers = nodes.moving & ~nodes.parts_with(nodes.moving, nodes.grow(labels))
        """Rivals from behind which the object cannot come, since they never met it."""
        self._first = self._latest = self._sighting()
        self._sightings = deque([self._first], _SIGHTINGS)
        self._size = nodes.area(labels) + 1e-6
        self._recall = nodes.area(labels & nodes.moving) / self._size
        """The share of the object that the automatic result had at first."""
        blobs = nodes.parts_with(nodes.moving, labels)
        self._agreement = nodes.area(labels & blobs) / (nodes.area(labels | blobs) + 1e-6)
        """Its intersection over union with what moved there."""
        self._age = self._frames_hidden = self._frames_gone = 0

    @property
    def has_given_up(self) -> bool:
        return self._frames_gone > _PATIENCE

    def step(self, nodes: Nodes) -> np.ndarray:
        """The object's labels in the next frame."""
        self._advance_paths()
        forecast = self._forecast(nodes)
        gap = nearest(nodes.centres, self._latest.own.places + self._path)
        near = nodes.grow(forecast.labels > 0.3, 3) | (gap < 3 + np.hypot(*self._shift))
        near |= nodes.blob_mean(near) > 0.3
        near &= (nodes.areas > 0) & (self._frames_gone == 0)
        gains = np.full(len(near), -10, np.float32)
        if near.any():
            gains[near] = self.log_odds(self._cues(nodes, near, forecast, gap), near)
        if self._frames_hidden:  # Or scenery of its colours would stand in for what is hidden.
            gains -= 4 * self._recall**2 * ~nodes.moving * (1 - forecast.history.own)
        labels, history = nodes.cut(gains, _SMOOTHNESS), forecast.history
        strangers = self._find_strangers(nodes, labels, forecast, gap)
        if nodes.area(labels) < _PARTLY_HIDDEN * self._size:
            # After a jerk of the camera, the flow knows better where it went than its path does.
            inherits = nodes.moving & (nodes.blob_mean(history.own - history.foreign) > _INHERITED)
            strangers &= ~inherits
            found = self._search(nodes, labels, gap * ~inherits, strangers)
            is_lost = nodes.area(labels) < _LEAST_FOUND * self._size
            if is_lost and found.any() and np.median(gap[found]) > 1:
                self._path = nodes.centres[found].mean(axis=0) - self._latest.own.places.mean(
                    axis=0
                )
            labels |= found
            history = history._replace(
                own=history.own * ~found + found, rival=history.rival * ~found
            )
        if nodes.has_background and nodes.area(labels & nodes.moving) > nodes.area(labels) / 2:
            # The background knows the outline better.
            labels |= nodes.parts_with(nodes.moving & (history.rival < 0.6), labels, share=0.6)
            labels &= nodes.moving | (history.missed > 0.4)
        self._strangers = strangers
        self._remember(nodes, labels, history)
        return labels

    def log_odds(self, cues: Cues, near: np.ndarray) -> np.ndarray:
        """Of the superpixels that are `near` the object."""
        if self._exact:
            return weighted_sum(cues, *FROM_MASK)
        stays = np.exp(-np.hypot(*self._usual_shift) / _SLOW)
        return weighted_sum(cues, *FROM_GUESS) + _STILL_PART * stays * cues["still_part"]

    def _advance_paths(self) -> None:
        """The less of the object shows, the more it is taken to go on as it did."""
        nodes, labels, way = self._nodes, self._labels, self._direction
        seen = min(1, nodes.area(labels) / self._size / _WHOLE) ** 2
        self._shift = (1 - seen) * self._usual_shift
        if labels.any():
            self._shift += seen * np.median(nodes.residual[way, labels], axis=0)
        self._usual_shift = self._usual_shift + 0.3 * seen * (self._shift - self._usual_shift)
        camera = np.median(nodes.camera[way, labels if labels.any() else slice(None)], axis=0)
        self._camera_path = self._camera_path + camera
        self._path = self._path + camera + self._shift

    def _forecast(self, nodes: Nodes) -> Forecast:
        """Where no flow arrives, the history is that of like colours nearby."""
        layers = np.column_stack([self._labels, self._strangers, *self._history])
        carried, certainty = nodes.carry(self._nodes, self._direction, layers)
        history, sure = carried[:, 2:], certainty[:, None]
        history = sure * history + (1 - sure) * nodes.blur(history, sure, times=3)
        return Forecast(carried[:, 0], History(*history.T), carried[:, 1], certainty)

    def _cues(self, nodes: Nodes, near: np.ndarray, forecast: Forecast, gap: np.ndarray) -> Cues:
        """`gap` is the distance from where the object is expected."""
        history, sure = History(*np.array(forecast.history)[:, near]), forecast.certainty[near]
        moving, blobs = nodes.moving[near].astype(np.float32), nodes.blobs
        rival_area = np.bincount(blobs, nodes.areas * forecast.history.rival)
        rival_share = (rival_area / (np.bincount(blobs, nodes.areas) + 1e-6))[blobs[near]]
        own_share = nodes.blob_mean(forecast.history.own)[near]
        own_blob = moving * own_share / (own_share + 2 * rival_share + 0.02)
        rivals = max(each.rival_area for each in (*self._sightings, self._latest))
        crowding = 1 - np.exp(-3 * rivals / self._size)
        own_blob *= 1 - crowding
        still_part = np.zeros_like(moving)
        if not self._exact:
            contrast = nodes.bottlenecks(nodes.border_distance, forecast.labels > 0.7)
            still_part = nodes.stands_alone(contrast, gap < 8)[near] * (1 - moving)
        other_motion = self._other_motion(nodes, near)
        return {
            "flow": (2 * forecast.labels[near] - 1) * sure,
            "history": (2 * history.own - 1) * sure,
            "gap": np.log1p(gap[near]),
            "moving": moving,
            "moving_at_first": (2 * moving - 1) * self._recall,
            "own_blob": own_blob,
            "own_blob_agreed": own_blob * self._agreement**3,
            "own_blob_gap": own_blob * np.log1p(gap[near]),
            "own_blob_motion": own_blob * other_motion,
            "belief_agreed": nodes.belief[near] * self._agreement**3,
            "moving_agreed": (2 * moving - 1) * self._agreement**3,
            "moving_nearby": nodes.blur(nodes.moving[:, None], np.ones((1, 1)), times=2)[near, 0],
            "foreign": moving * history.foreign,
            "rival": moving * history.rival,
            "rival_blob": moving * rival_share,
            "missed": (1 - moving) * history.missed,
            "belief": nodes.belief[near] * self._recall,  # It says nothing of a still object.
            "still_part": still_part,
            "other_motion": other_motion,
            "left_behind": moving * self._left_behind(nodes, near) * crowding,
            **self._cues_from_looks(nodes, near),
        }

    def _other_motion(self, nodes: Nodes, near: np.ndarray) -> np.ndarray:
        """The difference from the object's motion, over how much its own parts differ."""
        parts = self._nodes.residual[self._direction, self._labels] - self._shift
        spread = np.median(np.hypot(*parts.T)) if len(parts) else 0.2
        difference = np.hypot(*(nodes.residual[1 - self._direction, near] + self._shift).T)
        return np.log1p(difference / (spread + 0.03))

    def _left_behind(self, nodes: Nodes, near: np.ndarray) -> np.ndarray:
        """From 0 to 1: how much less it moves along the object's way than the object."""
        along = -nodes.residual[1 - self._direction, near] @ self._shift
        squared = self._shift @ self._shift
        return np.clip((squared - along) / (squared + 0.01), 0, 1)

    def _cues_from_looks(self, nodes: Nodes, near: np.ndarray) -> Cues:
        traits, centres = nodes.traits[near], nodes.centres[near]

        def unlike(patches: Sequence[Patch], path: np.ndarray, place_weight: float) -> np.ndarray:
            """The log of the distance to the best match, in looks and in place."""
            looks, places = map(np.vstack, zip(*patches, strict=True))
            remembered = np.hstack([looks, place_weight * (places + path)])
            return np.log(nearest(np.hstack([traits, place_weight * centres]), remembered) + 2)

        own, scene, *_ = zip(*self._sightings, self._latest, strict=True)
        like_first = unlike([self._first.scene], self._camera_path, 0.3)
        like_first -= unlike([self._first.own], self._path, 1.5)
        unchanged = np.maximum(2.2 - unlike([self._first.own, *own[::2]], self._path, 6), 0)
        return {
            "unlike_own": unlike(own, self._path, 1.5),
            "unlike_scene": unlike(scene, self._camera_path, 1.5),
            "like_first": like_first,
            "unchanged": unchanged,
            "unchanged_and_still": unchanged * (1 - self._recall),
        }

    def _find_strangers(
        self, nodes: Nodes, labels: np.ndarray, forecast: Forecast, gap: np.ndarray
    ) -> np.ndarray:
        met = nodes.grow(labels | (gap < 1) if self._frames_gone < 2 else labels)
        if self._frames_hidden:
            enters = (nodes.blob_mean(nodes.on_border) > 0) & (forecast.history.rival < 0.5)
            is_known = nodes.blob_mean(forecast.strangers) > 0.5
            met |= ~is_known & ~(enters & (gap > self._search_radius))
        return nodes.moving & (nodes.blob_mean(met & nodes.moving) == 0)

    @property
    def _search_radius(self) -> float:
        return 1 + min(_SEARCH_GROWTH * self._frames_hidden, _WIDEST_SEARCH)

    def _search(
        self, nodes: Nodes, labels: np.ndarray, gap: np.ndarray, strangers: np.ndarray
    ) -> np.ndarray:
        """More of the object: what is near and looks like it, or a whole blob that does."""
        radius = 1 + (self._search_radius - 1) * (1 + 2 * nodes.moving)
        movers, near = nodes.moving & ~strangers, (gap < radius) & (nodes.areas > 0) & ~strangers
        likeness = self._likeness(nodes, near | movers)
        gains = np.where(near, likeness, -0.5) + 0.1 * (2 * nodes.moving - 1) + 0.2 * (gap < 1)
        gains -= 0.5 * self._recall**2 * ~nodes.moving
        found = nodes.cut(6 * (gains - _LEAST_LIKENESS), _SMOOTHNESS) & ~labels
        parts = nodes.components(found)
        found &= parts == np.bincount(parts, nodes.areas * found).argmax()
        is_lost = nodes.area(labels) < _LEAST_FOUND * self._size
        if is_lost and (blob := self._likeliest_blob(nodes, movers, likeness, gap)).any():
            found = blob
        return found & (nodes.area(found) >= _LEAST_FOUND * self._size)

    def _likeness(self, nodes: Nodes, near: np.ndarray) -> np.ndarray:
        """Positive where a superpixel looks more like the object than like all else."""
        sightings = self._first, self._latest, *list(self._sightings)[::3]
        own, scene, rivals, _ = zip(*sightings, strict=True)
        to_own = nearest(nodes.traits[near], np.vstack([patch.traits for patch in own]))
        to_others = nearest(nodes.traits[near], np.vstack([*(p.traits for p in scene), *rivals]))
        likeness = np.zeros(len(near), np.float32)
        likeness[near] = np.log((to_others + 2) / (to_own + 2)).clip(-1, 1)
        likeness[near] -= np.maximum(to_own / 8 - 1, 0)
        return likeness

    def _likeliest_blob(
        self, nodes: Nodes, movers: np.ndarray, likeness: np.ndarray, gap: np.ndarray
    ) -> np.ndarray:
        """One that the object could have become and reached, or nothing."""
        growth = np.abs(np.log(np.bincount(nodes.blobs, nodes.areas) / self._size + 1e-6))
        is_within_reach = nodes.blob_mean(gap) < 2 + self._frames_hidden
        fits = movers & (growth[nodes.blobs] < np.log(3)) & is_within_reach
        merits = np.where(fits, nodes.blob_mean(likeness), -np.inf)
        return (nodes.blobs == nodes.blobs[merits.argmax()]) & (merits > _LEAST_BLOB_LIKENESS)

    def _remember(self, nodes: Nodes, labels: np.ndarray, history: History) -> None:
        """Looks are learned only while the whole object shows, so not those of what hides it."""
        self._nodes, self._labels, self._age = nodes, labels, self._age + 1
        now = np.array(History.of(nodes, labels))
        recent = History(*(_PERSISTENCE * np.array(history) + (1 - _PERSISTENCE) * now))
        enters = nodes.moving & (nodes.blob_mean(nodes.on_border) > 0)
        enters &= nodes.blob_mean(labels) == 0
        foreign = np.where(enters, (history.foreign + 1) / 2, history.foreign)
        self._history = recent._replace(foreign=foreign * np.where(labels, _STAYS_FOREIGN, 1))
        area = nodes.area(labels)
        beside = nodes.area(nodes.grow(labels, 2) & nodes.moving & ~labels)
        is_covered = beside > 0.3 * area or area < 0.4 * self._size
        self._size = max(area, self._size * (_SHRINKING_HIDDEN if is_covered else _SHRINKING))
        self._frames_gone = 0 if labels.any() else self._frames_gone + 1
        self._frames_hidden = 0 if area > _WHOLE * self._size else self._frames_hidden + 1
        if not self._frames_hidden:
            self._latest = self._sighting()
            if self._age % _SIGHTING_STRIDE == 0:
                self._sightings.append(self._latest)

    def _sighting(self) -> Sighting:
        nodes, labels = self._nodes, self._labels
        around = nodes.grow(labels, 5) & ~labels & (nodes.areas > 0)
        rivals = nodes.moving & ~nodes.grow(labels)
        return Sighting(
            Patch(nodes.traits[labels], nodes.centres[labels] - self._path),
            Patch(nodes.traits[around], nodes.centres[around] - self._camera_path),
            nodes.traits[rivals][:: 1 + rivals.sum() // 150],
            nodes.area(rivals),
        )
