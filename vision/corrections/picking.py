"""The object, or the part of one, that a click or a box means in its own frame."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from ..common.cues import Cues, weighted_sum
from .nodes import Nodes, nearest

Prompt = Literal["moving", "still", "box"]
"""A click on something that the automatic result has, a click on anything else, or a box."""

WEIGHTS: dict[Prompt, tuple[dict[str, float], float]] = {
    "still": (
        {
            "blob": 0.0,
            "moving": 0.66,
            "belief": 0.01,
            "distance": -1.34,
            "distance_in_blob": 0.0,
            "distance_by_size": 0.12,
            "by_colour": -1.86,
            "by_colour_in_blob": 0.0,
            "from_outside": 0.87,
            "stands_out": 1.13,
            "stands_alone": -1.59,
            "still_and_alone": 1.23,
            "alone_by_colour": -0.11,
            "unlike_outside": 0.99,
            "by_motion_in_blob": 0.0,
            "like_motion": 3.28,
            "like_motion_on_way": 4.31,
            "other_motion": -0.57,
        },
        -0.94,
    ),
    "box": (
        {
            "blob": -0.1,
            "moving": -0.02,
            "belief": -0.3,
            "distance": -0.12,
            "distance_in_blob": 1.11,
            "distance_by_size": 0.34,
            "by_colour": -1.06,
            "by_colour_in_blob": -0.09,
            "from_outside": 0.86,
            "stands_out": -0.46,
            "stands_alone": 0.7,
            "still_and_alone": 0.95,
            "alone_by_colour": -0.21,
            "unlike_outside": 1.67,
            "by_motion_in_blob": 0.17,
            "like_motion": 7.16,
            "like_motion_on_way": -3.82,
            "other_motion": -0.06,
            "radius": -1.64,
        },
        -2.35,
    ),
    "moving": (
        {
            "blob": -0.63,
            "moving": 1.03,
            "belief": 0.27,
            "distance": -0.56,
            "distance_in_blob": 0.81,
            "distance_by_size": -1.01,
            "by_colour": -1.81,
            "by_colour_in_blob": 0.32,
            "from_outside": 0.56,
            "stands_out": 0.79,
            "stands_alone": -0.06,
            "still_and_alone": 0.54,
            "alone_by_colour": 0.15,
            "unlike_outside": 1.04,
            "by_motion_in_blob": -0.52,
            "like_motion": 0.91,
            "like_motion_on_way": 0.33,
            "other_motion": -1.2,
        },
        1.71,
    ),
}
"""With the bias. From `benchmarks/fit_corrections.py`."""

_STILL_PART = 4.5
"""Someone who stays in place may move only in part, which labelled clips rarely show. So what
stands out together with a slow object, and is slow too, gets these further log-odds."""
_SMOOTHNESS = 2.0
_SCRAP = 0.25
"""What is left beside an object, such as a hat, goes with it up to this share of its area."""


def log_odds(prompt: Prompt, cues: Cues) -> np.ndarray:
    return weighted_sum(cues, *WEIGHTS[prompt])


Judge = Callable[[Prompt, Cues], np.ndarray]


def object_at(nodes: Nodes, clicked: np.ndarray, judge: Judge = log_odds) -> np.ndarray:
    """The labels of the object that has the `clicked` superpixel."""
    is_moving = (clicked & nodes.moving).any()
    cues = _cues(nodes, clicked, outside=nodes.on_border & ~nodes.grow(clicked, 2))
    gains = judge("moving" if is_moving else "still", cues)
    gains += _STILL_PART * cues["stands_alone"] * nodes.slowness * nodes.slowness[clicked].mean()
    if is_moving and nodes.has_background:
        gains[~nodes.moving] = -np.inf
    gains[clicked] = np.inf
    found = nodes.parts_with(nodes.cut(gains, _SMOOTHNESS), clicked)
    return with_scraps(nodes, found, nodes.moving & is_moving, kept=np.zeros_like(found))


def object_in(nodes: Nodes, box: np.ndarray, judge: Judge = log_odds) -> np.ndarray:
    """The labels of the object that fills the superpixels of a `box`."""
    low, high = nodes.centres[box].min(axis=0) - 0.5, nodes.centres[box].max(axis=0) + 0.5
    radius = np.hypot(*((2 * nodes.centres - low - high) / (high - low)).T).clip(max=2)
    outside = ~box & (nodes.grow(box, 3) | nodes.on_border)
    # The middle of the box may be a gap, such as that between two legs.
    promise = nodes.moving - radius + 0.3 * np.log(nodes.distance(outside, nodes.colour_rises) + 3)
    core = np.arange(len(box)) == np.where(box, promise, -np.inf).argmax()
    gains = judge("box", _cues(nodes, core, outside) | {"radius": radius})
    if nodes.has_background and nodes.area(box & nodes.moving) > nodes.area(box) / 4:
        box = box & nodes.moving
    gains[~box], gains[core] = -np.inf, np.inf
    return nodes.parts_with(nodes.cut(gains, _SMOOTHNESS), core)


def with_scraps(
    nodes: Nodes, found: np.ndarray, labels: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    """Also the small pieces of the `labels` that are left beside it, unless they are `kept`."""
    left = labels & ~found
    parts = nodes.components(left)
    is_small = (np.bincount(parts, nodes.areas) < _SCRAP * nodes.area(found))[parts]
    scraps = nodes.parts_with(left, nodes.grow(found)) & is_small
    return found | (scraps & ~nodes.parts_with(left, kept, share=0.5))


def _cues(nodes: Nodes, inside: np.ndarray, outside: np.ndarray) -> Cues:
    """From a superpixel that is `inside` the object, and from those that are surely `outside`."""
    around = nodes.blur(inside[:, None], np.ones((1, 1)), times=2)[:, 0] * nodes.areas
    around += 1e-9 * inside
    blob = nodes.parts_with(nodes.moving, inside).astype(np.float32)
    distance = nearest(nodes.centres, nodes.centres[inside])
    by_colour = np.log(nodes.distance(inside, nodes.colour_rises + 0.3) + 5)
    from_outside = nodes.distance(outside, nodes.colour_rises)
    stands_out = nodes.bottlenecks(from_outside, inside)
    beyond = nodes.traits[outside]
    return {
        "blob": blob,
        "moving": nodes.moving.astype(np.float32),
        "belief": nodes.belief,
        "distance": np.log1p(distance),
        "distance_in_blob": blob * np.log1p(distance),
        "distance_by_size": np.minimum(distance / (np.sqrt(blob @ nodes.areas) + 3), 3),
        "by_colour": by_colour,
        "by_colour_in_blob": blob * by_colour,
        "from_outside": np.log(from_outside + 3),
        "stands_out": np.minimum(stands_out / 20, 1) * ~nodes.moving,
        "stands_alone": (alone := nodes.stands_alone(stands_out, distance < 12)),
        "still_and_alone": alone * ~nodes.moving,
        "alone_by_colour": alone * by_colour,
        "unlike_outside": np.log(nearest(nodes.traits, beyond[:: 1 + len(beyond) // 400]) + 2),
        **_cues_from_motion(nodes, inside, np.average(nodes.velocity, 0, around), blob),
    }


def _cues_from_motion(
    nodes: Nodes, inside: np.ndarray, velocity: np.ndarray, blob: np.ndarray
) -> Cues:
    """`velocity` is the object's."""
    speed, difference = np.hypot(*nodes.velocity.T), np.hypot(*(nodes.velocity - velocity).T)
    scale = np.hypot(*velocity) + 0.05
    by_motion = nodes.distance(inside, nodes.steps(nodes.velocity) / scale + 0.005)
    alike = ((speed + 0.02) / (speed + difference + 0.04)).astype(np.float32)
    return {
        "by_motion_in_blob": blob * np.log(by_motion + 0.2),
        "like_motion": alike,
        "like_motion_on_way": nodes.bottlenecks(alike, inside),
        "other_motion": nodes.moving * np.log1p(difference / scale),
    }
