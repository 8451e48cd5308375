"""Mending a flaw in the labels: how far a click on it reaches, in its frame and in the next ones.

Only superpixels with the flawed label can change, and only those that hang together with the flaw.
"""

import numpy as np

from ..common.cues import Cues
from ..common.graph import length
from .judging import Judge, Question
from .nodes import Nodes, nearest

_SMOOTHNESS = 1.0
_CAUTION = 1.4
"""The log-odds that a change needs. A flaw that stays annoys less than a new one."""
_INSISTENCE = 12
_FADING, _FAINTEST = 0.9, 0.15
"""Of a flaw's trace: what outlasts a frame, and the least near which the flaw is looked for."""
_PATIENCE = 6
"""Frames without any change after which a flaw has ended."""
_MOST_GROWTH, _LEAST_LEFT = 2, 0.85
"""A flaw that grows by more, or leaves less of the selection, has slipped onto something else."""
_MOST_SAMPLES = 200


def flaw_at(nodes: Nodes, clicked: np.ndarray, labels: np.ndarray, judge: Judge) -> np.ndarray:
    """The superpixels that are wrong together with the `clicked` one."""
    adds = not labels[clicked].any()
    distance = nearest(nodes.centres, nodes.centres[clicked])
    asked = nodes.parts_with((labels != adds) & (nodes.areas > 0), clicked)
    asked &= distance < 6 + 1.5 * np.sqrt(nodes.area(labels))
    cues = _cues_of_click(nodes, clicked, labels, asked, distance)
    gains = _gains(judge, "add" if adds else "remove", cues, nodes, asked)
    gains[clicked] = np.inf
    return nodes.parts_with(nodes.cut(gains, _SMOOTHNESS), clicked)


def _cues_of_click(
    nodes: Nodes, clicked: np.ndarray, labels: np.ndarray, asked: np.ndarray, distance: np.ndarray
) -> Cues:
    """What is `right` has the label that the click asks for."""
    right = (labels != labels[clicked].any()) & (nodes.areas > 0)
    depth, click_depth = _depth(nodes, right, asked), _depth(nodes, right, clicked).mean()
    around, steps = nodes.grow(labels, 4), nodes.colour_rises + 0.3
    from_click = nodes.distance(
        clicked, np.where(right[:, None] | right[nodes.neighbours], np.inf, steps)
    )
    from_right = nodes.distance(right, steps)
    velocity = np.average(nodes.velocity, 0, nodes.grow(clicked) * nodes.areas)
    at_click = _cues_of_motion(nodes, labels, clicked)
    return {
        **_cues_of_motion(nodes, labels, asked),
        **{f"{name}_at_click": cue.mean() for name, cue in at_click.items()},
        "other_motion_than_click": np.log(length(nodes.velocity[asked] - velocity) + 0.02),
        "distance": np.log1p(distance[asked]),
        "depth": np.log1p(depth),
        "depth_at_click": np.log1p(click_depth),
        "deeper": np.clip(depth - click_depth, -4, 4),
        "size": np.log1p(np.sqrt(nodes.area(labels))),
        "share": np.log(nodes.area(asked) / (nodes.area(labels) + 1) + 0.01),
        "colour_from_click": np.log(from_click[asked] + 3),
        "colour_from_right": np.log(from_right[asked] + 3),
        "colour_from_right_at_click": np.log(from_right[clicked].mean() + 3),
        "unlike_click": _unlike(nodes, asked, nodes.traits[clicked]),
        "unlike_right": _unlike(nodes, asked, nodes.traits[around & right]),
        "unlike_far": _unlike(
            nodes, asked, nodes.traits[around & ~right & (distance > 2 * click_depth + 2)]
        ),
    }


class Flaw:
    """Starts from the superpixels that were `changed` one way, to give a frame these `labels`.

    A change that the user has drawn is `exact`. It goes along the flow, however unlikely it is.
    """

    def __init__(
        self,
        nodes: Nodes,
        labels: np.ndarray,
        changed: np.ndarray,
        direction: int,
        judge: Judge,
        *,
        exact: bool,
    ) -> None:
        self._nodes, self._labels, self._direction, self._judge = nodes, labels, direction, judge
        self._adds, self._exact = bool(labels[changed].any()), exact
        self._size, self._selected = nodes.area(changed), nodes.area(labels)
        self._layers = np.column_stack([changed] * 3)
        """What was changed in the last frame, the trace of all changes, and the first change."""
        spared = nodes.grow(changed, 5) & (labels != self._adds) & (nodes.areas > 0)
        self._traits = nodes.traits[changed], nodes.traits[spared]
        at_first = _cues_of_motion(nodes, labels, changed)
        self._first: Cues = {
            **{f"{name}_at_first": cue.mean() for name, cue in at_first.items()},
            "size": np.log(self._size + 0.1),
            "share_at_first": np.divide(self._size, nodes.area(labels | changed)),
        }
        self._age = self._frames_unchanged = 0
        self.has_ended = False

    def step(self, nodes: Nodes, labels: np.ndarray) -> np.ndarray:
        """The next frame's `labels`, mended."""
        self._age += 1
        layers = np.column_stack([self._layers, self._labels])
        carried, sure = nodes.carry(self._nodes, self._direction, layers)
        known = sure[:, None]
        carried = known * carried + (1 - known) * nodes.blur(carried, known, times=2)
        changed, trace, first, _ = carried.T
        flawed = (labels != self._adds) & (nodes.areas > 0)
        found = asked = flawed & nodes.grow(trace > _FAINTEST, 2)
        if asked.any():
            cues = self._cues(nodes, labels, asked, carried) | {"sure": sure[asked]}
            question = "keep adding" if self._adds else "keep removing"
            gains = _gains(self._judge, question, cues, nodes, asked)
            if self._exact:
                gains[asked] = np.maximum(gains, _INSISTENCE * (first - 0.6))[asked]
            found = nodes.cut(gains, _SMOOTHNESS)
        least_left = _LEAST_LEFT * min(self._selected, nodes.area(labels))
        self._frames_unchanged = 0 if found.any() else self._frames_unchanged + 1
        self.has_ended = (
            self._frames_unchanged > _PATIENCE
            or nodes.area(found) > _MOST_GROWTH * self._size + 3
            or nodes.area(labels ^ found) < least_left
        )
        changed = np.where(flawed, found, changed)
        self._nodes, self._labels = nodes, labels if self.has_ended else labels ^ found
        self._layers = np.column_stack([changed, np.maximum(changed, _FADING * trace), first])
        return self._labels

    def _cues(
        self, nodes: Nodes, labels: np.ndarray, asked: np.ndarray, carried: np.ndarray
    ) -> Cues:
        changed, trace, first, selected = carried.T
        own, spared = (_unlike(nodes, asked, traits) for traits in self._traits)
        size, area = nodes.areas @ changed, nodes.area(labels)
        return {
            **self._first,
            **_cues_of_motion(nodes, labels, asked),
            "changed": changed[asked],
            "changed_nearby": nodes.blur(changed[:, None], np.ones((1, 1)), times=2)[asked, 0],
            "trace": trace[asked],
            "first": first[asked],
            "selected_before": selected[asked],
            "age": np.log(self._age),
            "depth": np.log1p(_depth(nodes, labels == self._adds, asked)),
            "unlike_own": own,
            "all_unlike_own": np.average(own, weights=changed[asked] + 1e-3),
            "unlike_spared": spared,
            "growth": np.log((size + 1) / (nodes.areas @ first + 1)),
            "share": size / (area + nodes.areas @ (changed * ~labels) + 1),
            "growth_of_selection": np.log((area + 1) / (self._nodes.area(self._labels) + 1)),
        }


def _gains(
    judge: Judge, question: Question, cues: Cues, nodes: Nodes, asked: np.ndarray
) -> np.ndarray:
    gains = np.full(len(asked), -np.inf, np.float32)
    gains[asked] = judge.log_odds(question, cues, nodes, asked) - _CAUTION
    return gains


def _cues_of_motion(nodes: Nodes, labels: np.ndarray, asked: np.ndarray) -> Cues:
    usual = np.median(nodes.velocity[labels], axis=0) if labels.any() else np.zeros(2)
    return {
        "belief": nodes.belief[asked],
        "moving": nodes.moving[asked].astype(np.float32),
        "speed": np.log(length(nodes.velocity[asked]) + 0.02),
        "other_motion": np.log(length(nodes.velocity[asked] - usual) + 0.02),
    }


def _depth(nodes: Nodes, outside: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """The distance of the `asked` superpixels from those `outside`."""
    edge = outside & nodes.grow(~outside)
    return np.minimum(nearest(nodes.centres[asked], nodes.centres[edge]), 30)


def _unlike(nodes: Nodes, asked: np.ndarray, traits: np.ndarray) -> np.ndarray:
    return np.log(nearest(nodes.traits[asked], traits[:: 1 + len(traits) // _MOST_SAMPLES]) + 2)
