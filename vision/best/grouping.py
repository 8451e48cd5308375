"""Which of the chosen candidates are parts of one object."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..common.blobs import grow
from .candidates import Candidate, Keyframe, Proposal, name_of

Group = dict[int, list[Proposal]]
"""The parts of one object, by the index of each keyframe in which any is seen."""

_MOSTLY = 0.6
_ACCESSORY = 0.25
"""The most that something held out to the side has of its holder's area."""
_SAME_VELOCITY = 0.5
"""The most by which two parts of an object differ in velocity, as a share of their speed."""


def group(keyframes: Sequence[Keyframe], candidates: Iterable[Candidate]) -> list[list[Candidate]]:
    """Each joins one that is larger, so that a bag between two people does not make them one."""
    members: list[list[Candidate]] = []
    for candidate in sorted(candidates, key=_total_area, reverse=True):
        shares = [max(_share_joined(keyframes, candidate, m) for m in each) for each in members]
        joined: list[Candidate] = []
        for index in np.argsort(np.negative(shares), kind="stable"):
            # One object may be two candidates, one after the other.
            if shares[index] >= _MOSTLY and _seen_in(joined).isdisjoint(_seen_in(members[index])):
                joined += members[index]
                members[index] = []
        members = [*filter(None, members), [*joined, candidate]]
    return members


def by_keyframe(parts: Sequence[Candidate]) -> Group:
    return {i: [each[i] for each in parts if i in each] for i in sorted(_seen_in(parts))}


def move_alike(keyframe: Keyframe, first: np.ndarray, second: np.ndarray) -> bool:
    a, b = (np.median(keyframe.velocity[mask], axis=0) for mask in (first, second))
    return bool(np.hypot(*(a - b)) < _SAME_VELOCITY * max(np.hypot(*a), np.hypot(*b)) + 0.2)


def _total_area(candidate: Candidate) -> int:
    return sum(proposal.area for proposal in candidate.values())


def _seen_in(candidates: Sequence[Candidate]) -> set[int]:
    return {index for candidate in candidates for index in candidate}


def _share_joined(keyframes: Sequence[Keyframe], part: Candidate, host: Candidate) -> float:
    """Of the keyframes with both, those in which one holds the other, or carries it along.

    Two who walk or drive abreast stay two, and nobody is part of a neighbour's bag.
    """
    names = {name_of(part), name_of(host)}

    def are_joined(index: int) -> bool:
        small, large = sorted((part[index], host[index]), key=lambda each: each.area)
        if part[index].name and part[index].area > 2 * host[index].area:
            return False
        if (small.mask & large.mask).sum() > _MOSTLY * small.area:
            return True
        rides = large.box[0, 0] < small.box[:, 0].mean() < large.box[1, 0]
        is_carried = len(names) > 1 and (rides or small.area < _ACCESSORY * large.area)
        return bool(
            (is_carried or "" in names)
            and (grow(small.mask, 3) & large.mask).any()
            and move_alike(keyframes[index], small.mask, large.mask)
        )

    shared = part.keys() & host.keys()
    return sum(map(are_joined, shared)) / len(shared) if shared else 0
