"""Which candidates move, each judged by its whole life, and which of them move as one."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from ..common.blobs import grow, touched
from ..common.geometry import iou
from .candidates import Candidate, Keyframe, Proposal
from .carrying import carry, pixels_of

Group = dict[int, list[Proposal]]
"""The parts of one object, by the index of each keyframe in which any is seen."""

ANIMALS = {"bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"}
LIVING = {"person", *ANIMALS}
"""These may move a limb and otherwise stay in place."""
WORN = {"backpack", "handbag", "tie", "cell phone"}
"""These are no objects by themselves."""
SCREENS = {"tv", "laptop"}
ROAD_VEHICLES = {"car", "truck", "bus"}

LASTING = 3
"""Keyframes in a row."""
_COVERED, _PARTLY_COVERED = 0.5, 0.15
"""Shares of a candidate that the moving mask has."""
_SURE_BELIEF = 0.3
_SURE, _SURE_AT_A_GLANCE = 0.8, 0.95
"""The detector's confidence."""
_MINOR = 0.15
"""As a share of all that moves. Less beside an object is mostly its shadow, dust or spray."""
_MOSTLY = 0.6
_ON_EDGE = 0.2
_SAME_VELOCITY = 0.5
"""The most by which two parts of an object differ in velocity, as a share of their speed."""


def choose_detected(
    keyframes: Sequence[Keyframe],
    candidates: Sequence[Candidate],
    always: Collection[str] = (),
    *,
    only_covered: bool,
) -> list[Group]:
    """The objects among detected candidates, the largest first.

    After a correction, they are `only_covered` ones: what the moving mask lacks was left out.
    The classes in `always` are taken in any case.
    """
    chosen = [c for c in candidates if name_of(c) in always]
    rest = [c for c in candidates if name_of(c) not in always]
    if only_covered:
        return _grouped(keyframes, chosen + [c for c in rest if _is_covered(keyframes, c)], always)
    candidates = [c for c in rest if not is_on_screen(c, candidates)]
    chosen += [c for c in candidates if _moves(keyframes, c)]
    for test in (_moves_a_limb, _is_carried):
        others = [c for c in candidates if all(c is not each for each in chosen)]
        chosen += [c for c in others if test(keyframes, c, chosen)]
    return _grouped(keyframes, chosen, always)


def choose_unnamed(
    keyframes: Sequence[Keyframe], candidates: Sequence[Candidate], found: Sequence[np.ndarray]
) -> list[Group]:
    """The objects among the blobs that move beside what is `found` in each keyframe."""

    def is_object(candidate: Candidate) -> bool:
        beside = [index for index in candidate if found[index].any()]
        belief = _beliefs(keyframes, candidate).mean()
        if len(beside) < _MOSTLY * len(candidate):
            is_sure = belief > (0 if len(candidate) >= LASTING else _SURE_BELIEF)
            return len(candidate) >= min(2, len(keyframes)) and (is_sure or not np.any(found))
        if len(candidate) < min(LASTING, len(keyframes)) or belief < _SURE_BELIEF:
            return False
        if all(map(_is_unbounded, candidate.values())) or _flows_through(keyframes, candidate):
            return False
        hosts = {i: touched(found[i], grow(candidate[i].mask, 2)) for i in beside}
        hosts = {index: host for index, host in hosts.items() if host.any()}
        if len(hosts) < _MOSTLY * len(candidate):
            return True
        share = np.median([candidate[index].area / host.sum() for index, host in hosts.items()])
        alike = [_move_alike(keyframes[i], candidate[i].mask, host) for i, host in hosts.items()]
        return bool(share >= _MINOR and np.mean(alike) >= _MOSTLY)

    return _grouped(keyframes, list(filter(is_object, candidates)))


def is_doubtful(group: Group) -> bool:
    """In a thing that it does not know, the detector sees bits of others, weakly or briefly."""
    confidence = np.mean([max(part.confidence for part in parts) for parts in group.values()])
    return bool(confidence < (_SURE if len(group) >= LASTING else _SURE_AT_A_GLANCE))


def is_on_screen(candidate: Candidate, detected: Sequence[Candidate]) -> bool:
    """Whether it never leaves a screen's picture."""

    def is_within(index: int, box: np.ndarray) -> bool:
        cells = pixels_of(candidate[index].mask)
        return bool(((cells > box[0]) & (cells < box[1])).all(axis=1).mean() > 0.95)

    return name_of(candidate) not in SCREENS and any(
        all(index in screen and is_within(index, screen[index].box) for index in candidate)
        for screen in detected
        if name_of(screen) in SCREENS
    )


def name_of(candidate: Candidate) -> str:
    return Counter(proposal.name for proposal in candidate.values()).most_common(1)[0][0]


def _moves(keyframes: Sequence[Keyframe], candidate: Candidate) -> bool:
    """At any time, so that one who walks and then waits stays in."""
    covers, beliefs = _covers(keyframes, candidate), _beliefs(keyframes, candidate)
    if len(candidate) < min(LASTING, len(keyframes)):
        return bool(covers.mean() >= _COVERED and beliefs.mean() >= _SURE_BELIEF)
    for_a_while = (_running_mean(covers) >= _COVERED) & (_running_mean(beliefs) > 0)
    return bool(covers.mean() >= _COVERED or for_a_while.any())


def _is_covered(keyframes: Sequence[Keyframe], candidate: Candidate) -> bool:
    return bool(_covers(keyframes, candidate).mean() >= _COVERED)


def _is_unbounded(blob: Proposal) -> bool:
    """Water, smoke and foliage go on beyond the picture, whose edge is much of their outline."""
    near = grow(blob.mask, 2)
    on_edge = near.sum() - near[1:-1, 1:-1].sum()
    return bool(on_edge > _ON_EDGE * 2 * np.ptp(blob.box, axis=0).sum())


def _flows_through(keyframes: Sequence[Keyframe], candidate: Candidate) -> bool:
    """An object's outline goes with its flow. That of a river or a fountain stays in the scene."""

    def stays(index: int) -> bool:
        keyframe, mask, later = keyframes[index], candidate[index].mask, candidate[index + 1].mask
        scenery = grow(mask, len(mask) // 8) & ~keyframe.moving
        with_scene = carry(mask, keyframe.flows, by=scenery)
        return iou(with_scene, later) > iou(carry(mask, keyframe.flows), later)

    steps = [stays(index) for index in candidate if index + 1 in candidate]
    return len(steps) >= LASTING - 1 and all(steps)


def _moves_a_limb(
    keyframes: Sequence[Keyframe], candidate: Candidate, chosen: Sequence[Candidate]
) -> bool:
    """Whether motion that nothing `chosen` explains stays on it. One of a crowd has too little."""

    def has_blob(index: int) -> bool:
        moving, mask = keyframes[index].moving, candidate[index].mask
        others = np.any([np.zeros_like(mask), *(c[index].mask for c in chosen if index in c)], 0)
        blobs = touched(moving & ~grow(others, 2), mask)
        return (blobs & mask).sum() > max(_COVERED * blobs.sum(), 2 * _MINOR * moving.sum())

    if name_of(candidate) not in LIVING:
        return False
    needed = min(LASTING, len(keyframes))
    return len(candidate) >= needed and _running_mean(list(map(has_blob, candidate))).max() > 0.99


def _is_carried(
    keyframes: Sequence[Keyframe], candidate: Candidate, chosen: Sequence[Candidate]
) -> bool:
    """Such as a bag or a bicycle that the moving mask lacks."""
    return (
        len(candidate) >= LASTING
        and _covers(keyframes, candidate).mean() >= _PARTLY_COVERED
        and any(_share_joined(keyframes, candidate, host) >= _MOSTLY for host in chosen)
    )


def _grouped(
    keyframes: Sequence[Keyframe], candidates: Sequence[Candidate], always: Collection[str] = ()
) -> list[Group]:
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
        if joined or name_of(candidate) not in WORN.difference(always):
            members = [*filter(None, members), [*joined, candidate]]
    members.sort(key=lambda each: sum(map(_total_area, each)), reverse=True)
    return [{i: [c[i] for c in each if i in c] for i in sorted(_seen_in(each))} for each in members]


def _total_area(candidate: Candidate) -> int:
    return sum(proposal.area for proposal in candidate.values())


def _seen_in(candidates: Sequence[Candidate]) -> set[int]:
    return {index for candidate in candidates for index in candidate}


def _share_joined(keyframes: Sequence[Keyframe], part: Candidate, host: Candidate) -> float:
    """Of the keyframes with both, those in which they touch and move alike.

    Two who walk or drive abreast stay two, and nobody is part of a neighbour's bag.
    """
    names = {name_of(part), name_of(host)}
    are_peers = names <= LIVING or names <= ROAD_VEHICLES or (len(names) == 1 and "" not in names)
    may_ride = "person" in names and bool(names & ANIMALS)

    def are_joined(index: int) -> bool:
        small, large = sorted((part[index], host[index]), key=lambda each: each.area)
        if name_of(part) in LIVING and part[index].area > 2 * host[index].area:
            return False
        if (small.mask & large.mask).sum() > _MOSTLY * small.area:
            return True
        (left, _), (right, bottom) = large.box
        rides = may_ride and left < small.box[:, 0].mean() < right
        rides = rides and small.box[1, 1] < bottom - 0.15 * np.ptp(large.box[:, 1])
        return bool(
            (rides or not are_peers)
            and (grow(small.mask, 3) & large.mask).any()
            and _move_alike(keyframes[index], small.mask, large.mask)
        )

    shared = part.keys() & host.keys()
    return sum(map(are_joined, shared)) / len(shared) if shared else 0


def _move_alike(keyframe: Keyframe, first: np.ndarray, second: np.ndarray) -> bool:
    a, b = (np.median(keyframe.velocity[mask], axis=0) for mask in (first, second))
    return bool(np.hypot(*(a - b)) < _SAME_VELOCITY * max(np.hypot(*a), np.hypot(*b)) + 0.2)


def _covers(keyframes: Sequence[Keyframe], candidate: Candidate) -> np.ndarray:
    return np.array([keyframes[i].moving[each.mask].mean() for i, each in candidate.items()])


def _beliefs(keyframes: Sequence[Keyframe], candidate: Candidate) -> np.ndarray:
    return np.array([keyframes[i].belief[each.mask].mean() for i, each in candidate.items()])


def _running_mean(values: Sequence[float] | np.ndarray) -> np.ndarray:
    length = min(LASTING, len(values))
    return np.convolve(values, np.ones(length) / length, "valid")
