"""One record of evidence for each candidate, from its whole life."""

from collections.abc import Sequence

import numpy as np

from ..common.blobs import grow, touched
from ..common.geometry import iou
from .candidates import Candidate, Keyframe, Proposal, union
from .carrying import carry
from .grouping import move_alike

CUES = {
    "belief": ("not believed to move", "believed to move"),
    "best belief": ("never sure to move", "sure to move for a while"),
    "confidence": ("doubted by the model", "clear to the model"),
    "size": ("small", "large"),
    "share of motion": ("little of all motion", "much of all motion"),
    "limb": ("holds no blob of motion", "holds a blob of motion"),
    "own speed": ("moves as its surroundings", "moves against its surroundings"),
    "outline follows": ("outline stays in place", "outline goes with its flow"),
    "edge": ("away from the edge", "along the picture's edge"),
    "company": ("alone", "beside other movers"),
    "joined": ("joined to no mover", "joined to a mover"),
    "trailing": ("trails no mover", "trails a mover"),
}
"""In a record's order, each with what a low and a high value say. All lie between 0 and 1."""

_WHILE = 3
"""Keyframes."""
_SLOW = 0.5
"""Pixels a frame."""


def make_records(keyframes: Sequence[Keyframe], candidates: Sequence[Candidate]) -> np.ndarray:
    """(candidate, cue)."""
    hosts: list[list[Proposal]] = [[] for _ in keyframes]
    for index, proposal in (each for candidate in candidates for each in candidate.items()):
        if proposal.explains(keyframes[index].moving):
            hosts[index].append(proposal)
    records = (_record(keyframes, candidate, hosts) for candidate in candidates)
    return np.array([[each[cue] for cue in CUES] for each in records]).reshape(-1, len(CUES))


def _record(
    keyframes: Sequence[Keyframe], candidate: Candidate, hosts: Sequence[Sequence[Proposal]]
) -> dict[str, float]:
    sightings = [_sighting(keyframes[i], each, hosts[i]) for i, each in candidate.items()]
    series = {cue: np.array([each[cue] for each in sightings]) for cue in sightings[0]}
    span = min(_WHILE, len(keyframes))

    def at_best(cue: str) -> float:
        """So that one who walks and then waits stays in."""
        return np.convolve(series[cue], np.ones(span) / span).max()

    steps = [_follows_flow(keyframes[i], candidate, i) for i in candidate if i + 1 in candidate]
    return {cue: values.mean() for cue, values in series.items()} | {
        "best belief": at_best("belief"),
        "limb": at_best("limb"),
        "outline follows": float(np.mean(steps or 0.5)),
    }


def _sighting(
    keyframe: Keyframe, proposal: Proposal, hosts: Sequence[Proposal]
) -> dict[str, float]:
    mask, moving = proposal.mask, keyframe.moving
    others = [host for host in hosts if host is not proposal]
    near, all_motion = grow(mask, 2), max(moving.sum(), 1)
    alike = [move_alike(keyframe, mask, host.mask) for host in others if (near & host.mask).any()]
    blobs = touched(moving & ~grow(union(others, mask.shape), 2), mask)
    own, around = (blobs & mask).sum(), grow(near, 4) & ~near
    inside, outside = (
        np.median(keyframe.velocity[m if m.any() else mask], 0) for m in (mask, around)
    )
    speed, on_edge = np.hypot(*(inside - outside)), near.sum() - near[1:-1, 1:-1].sum()
    return {
        "belief": (keyframe.belief[mask].mean() + 1) / 2,
        "confidence": proposal.confidence,
        "size": mask.mean() ** 0.25,
        "share of motion": np.sqrt((mask & moving).sum() / all_motion),
        "limb": own / max(blobs.sum(), 1) * min(3 * own / all_motion, 1),
        "own speed": speed / (speed + _SLOW),
        "edge": min(on_edge / np.ptp(proposal.box, axis=0).sum(), 1),
        "company": bool(others),
        "joined": any(alike),
        "trailing": bool(alike) and not any(alike),
    }


def _follows_flow(keyframe: Keyframe, candidate: Candidate, index: int) -> float:
    """An object's outline goes with its flow. That of a river or a fountain stays in the scene."""
    mask, later = candidate[index].mask, candidate[index + 1].mask
    scenery = grow(mask, len(mask) // 8) & ~keyframe.moving & ~mask
    own, still = (iou(carry(mask, keyframe.flows, by=by), later) for by in (mask, scenery))
    return (own + 0.05) / (own + still + 0.1)
