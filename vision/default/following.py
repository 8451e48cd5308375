"""Following one object from frame to frame, by flow, by its looks and by the automatic result.

Rivals are the superpixels that move and are not the object's.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common.cues import Cues, weighted_sum
from .nodes import Nodes, nearest

BIAS = 0.0
WEIGHTS = {"flow": 1}
"""From `benchmarks/fit_corrections.py`."""

_SMOOTHNESS = 2.0
_PERSISTENCE = 0.8
"""The share of a superpixel's history that outlasts a frame."""
_SIGHTINGS, _SIGHTING_STRIDE = 8, 4
"""So many earlier frames are remembered, so many frames apart."""
_WHOLE, _PARTLY_HIDDEN, _LEAST_FOUND = 0.85, 0.7, 0.2
"""Shares of the object's size: from which it is remembered, below which the rest is searched
for, and that the search must find."""
_SHRINKING, _SHRINKING_HIDDEN = 0.93, 0.99
"""The least share of its size that is left after a frame: in the open, and behind something."""
_SEARCH_GROWTH, _WIDEST_SEARCH = 0.3, 5
"""The search's radius, by hidden frame and at most. For what moves it is three times as wide."""
_LEAST_LIKENESS = 0.3
_PATIENCE = 100
"""Frames for which an object that is out of sight is searched for."""
_GUESS_TRUST = 0.5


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


class History(NamedTuple):
    """How much of its recent path along the flow each superpixel has spent as what."""

    own: np.ndarray
    rival: np.ndarray
    missed: np.ndarray
    """The object's, though the automatic result lacks it."""

    @classmethod
    def of(cls, nodes: Nodes, labels: np.ndarray) -> "History":
        kinds = labels, nodes.moving & ~labels, labels & ~nodes.moving
        return cls(*np.array(kinds, np.float32))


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
        near &= (nodes.areas > 0) & (self._frames_gone == 0)
        gains = np.full(len(near), -10, np.float32)
        if near.any():
            gains[near] = self.log_odds(self._cues(nodes, near, forecast, gap), near)
        labels, history = nodes.cut(gains, _SMOOTHNESS), forecast.history
        strangers = self._find_strangers(nodes, labels, forecast, gap)
        if nodes.area(labels) < _PARTLY_HIDDEN * self._size:
            found = self._search(nodes, labels, gap, strangers)
            labels |= found
            history = History(history.own * ~found + found, history.rival * ~found, history.missed)
        if nodes.has_background and nodes.area(labels & nodes.moving) > nodes.area(labels) / 2:
            labels &= nodes.moving | (history.missed > 0.4)  # The background knows better.
        self._strangers = strangers
        self._remember(nodes, labels, history)
        return labels

    def log_odds(self, cues: Cues, near: np.ndarray) -> np.ndarray:
        """Of the superpixels that are `near` the object."""
        return weighted_sum(cues, WEIGHTS, BIAS)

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
        return {
            "flow": (2 * forecast.labels[near] - 1) * sure,
            "history": (2 * history.own - 1) * sure,
            "gap": np.log1p(gap[near]),
            "moving": moving,
            "moving_at_first": (2 * moving - 1) * self._recall,
            "moving_after_guess": (2 * moving - 1) * (not self._exact),
            "guess": np.full_like(moving, not self._exact),
            "rival": moving * history.rival,
            "rival_blob": moving * rival_share,
            "missed": (1 - moving) * history.missed,
            "belief": nodes.belief[near],
            "stands_out": np.minimum(nodes.border_distance[near] / 20, 1)
            * (1 - moving)
            * (not self._exact),
            "other_motion": self._other_motion(nodes, near),
            **self._cues_from_looks(nodes, near),
        }

    def _other_motion(self, nodes: Nodes, near: np.ndarray) -> np.ndarray:
        """The difference from the object's motion, over how much its own parts differ."""
        parts = self._nodes.residual[self._direction, self._labels] - self._shift
        spread = np.median(np.hypot(*parts.T)) if len(parts) else 0.2
        difference = np.hypot(*(nodes.residual[1 - self._direction, near] + self._shift).T)
        return np.log1p(difference / (spread + 0.03))

    def _cues_from_looks(self, nodes: Nodes, near: np.ndarray) -> Cues:
        traits, centres = nodes.traits[near], nodes.centres[near]

        def unlike(patches: Sequence[Patch], path: np.ndarray, place_weight: float) -> np.ndarray:
            """The log of the distance to the best match, in looks and in place."""
            looks, places = map(np.vstack, zip(*patches, strict=True))
            remembered = np.hstack([looks, place_weight * (places + path)])
            return np.log(nearest(np.hstack([traits, place_weight * centres]), remembered) + 2)

        own, scene, rivals = zip(*self._sightings, self._latest, strict=True)
        unlike_own = unlike(own, self._path, 1.5)
        unlike_rivals = np.log(nearest(traits, np.vstack(rivals[::2])) + 4)
        like_first = unlike([self._first.scene], self._camera_path, 0.3)
        like_first -= unlike([self._first.own], self._path, 1.5)
        unchanged = np.maximum(2.2 - unlike([self._first.own, *own[::2]], self._path, 6), 0)
        return {
            "unlike_own": unlike_own,
            "unlike_scene": unlike(scene, self._camera_path, 1.5),
            "like_rival": nodes.moving[near] * np.clip(unlike_own - unlike_rivals, 0, 1),
            "like_first": like_first,
            "like_exact_first": like_first * self._exact,
            "unchanged": unchanged,
            "unchanged_and_still": unchanged * (1 - self._recall),
        }

    def _find_strangers(
        self, nodes: Nodes, labels: np.ndarray, forecast: Forecast, gap: np.ndarray
    ) -> np.ndarray:
        if not self._frames_hidden:
            met = nodes.grow(labels | (gap < 1))
        else:
            known = nodes.blob_mean(forecast.strangers) > 0.5
            from_hiding = (forecast.history.rival > 0.5) | (gap < self._search_radius)
            met = nodes.grow(labels) | (from_hiding & ~known)
        return nodes.moving & (nodes.blob_mean(met) == 0)

    @property
    def _search_radius(self) -> float:
        return 1 + min(_SEARCH_GROWTH * self._frames_hidden, _WIDEST_SEARCH)

    def _search(
        self, nodes: Nodes, labels: np.ndarray, gap: np.ndarray, strangers: np.ndarray
    ) -> np.ndarray:
        """The largest further region nearby that looks more like the object than like all else."""
        radius = 1 + (self._search_radius - 1) * (1 + 2 * nodes.moving)
        near = (gap < radius) & (nodes.areas > 0) & ~strangers
        own, scene, rivals = zip(
            self._first, self._latest, *list(self._sightings)[::3], strict=True
        )
        to_own = nearest(nodes.traits[near], np.vstack([patch.traits for patch in own]))
        to_others = nearest(nodes.traits[near], np.vstack([*(p.traits for p in scene), *rivals]))
        likeness = np.full(len(near), -0.5, np.float32)
        likeness[near] = np.log((to_others + 2) / (to_own + 2)).clip(-1, 1)
        likeness[near] -= np.maximum(to_own / 8 - 1, 0)
        likeness += 0.1 * (2 * nodes.moving - 1) + 0.2 * (gap < 1)
        found = nodes.cut(6 * (likeness - _LEAST_LIKENESS), _SMOOTHNESS) & ~labels
        parts = nodes.components(found)
        found &= parts == np.bincount(parts, nodes.areas * found).argmax()
        if nodes.area(found) < _LEAST_FOUND * self._size:
            return np.zeros_like(found)
        if nodes.area(labels) < _LEAST_FOUND * self._size and np.median(gap[found]) > 1:
            self._path = nodes.centres[found].mean(axis=0) - self._latest.own.places.mean(axis=0)
        return found

    def _remember(self, nodes: Nodes, labels: np.ndarray, history: History) -> None:
        """Looks are learned only while the whole object shows, so not those of what hides it."""
        self._nodes, self._labels, self._age = nodes, labels, self._age + 1
        now = np.array(History.of(nodes, labels))
        self._history = History(*(_PERSISTENCE * np.array(history) + (1 - _PERSISTENCE) * now))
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
        rivals = nodes.traits[nodes.moving & ~nodes.grow(labels)]
        return Sighting(
            Patch(nodes.traits[labels], nodes.centres[labels] - self._path),
            Patch(nodes.traits[around], nodes.centres[around] - self._camera_path),
            rivals[:: 1 + len(rivals) // 150],
        )
