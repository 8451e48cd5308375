"""The fitted score by which a candidate is kept or dropped."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .candidates import Candidate, Keyframe, link, name_of, propose_moving
from .grouping import group
from .records import CUES, make_records

_MINOR = 0.15
"""As a share of all that a corrected mask has."""

Weights = Mapping[str, Mapping[str, Mapping[str, float]]]
"""By `kind_of`: the "weight" of each cue and of the "bias", and each cue's "usual" value."""


class Choice(NamedTuple):
    records: np.ndarray
    scores: list[float]
    """These two are by candidate."""
    objects: list[list[Candidate]]
    """The parts of each that is kept."""


def choose(
    keyframes: Sequence[Keyframe],
    candidates: Sequence[Candidate],
    weights: Weights,
    bias: float = 0,
) -> Choice:
    records = make_records(keyframes, candidates)
    scores = [
        bias + log_odds(record, name_of(candidate), weights)
        for candidate, record in zip(candidates, records, strict=True)
    ]
    kept = (candidate for candidate, score in zip(candidates, scores, strict=True) if score > 0)
    return Choice(records, scores, group(keyframes, kept))


def kind_of(name: str) -> str:
    return "detected" if name else "blob"


def reasons(record: np.ndarray, name: str, weights: Weights) -> dict[str, float]:
    """What each cue adds to the log-odds that a candidate of this class, or of none, moves."""
    weight, usual = (weights[kind_of(name)][table] for table in ("weight", "usual"))
    return {cue: weight[cue] * (x - usual[cue]) for cue, x in zip(CUES, record, strict=True)}


def log_odds(record: np.ndarray, name: str, weights: Weights) -> float:
    return weights[kind_of(name)]["weight"]["bias"] + sum(reasons(record, name, weights).values())


def choose_covered(
    keyframes: Sequence[Keyframe], candidates: Sequence[Candidate]
) -> list[list[Candidate]]:
    """The objects in a corrected mask. The user has done the choosing, so no score counts."""

    def is_covered(candidate: Candidate) -> bool:
        found = [each.explains(keyframes[index].moving) for index, each in candidate.items()]
        return sum(found) >= max(len(found) / 2, min(2, len(keyframes)))

    kept = list(filter(is_covered, candidates))
    blobs = [
        propose_moving(keyframe.moving, [each[index] for each in kept if index in each])
        for index, keyframe in enumerate(keyframes)
    ]

    def is_major(blob: Candidate) -> bool:
        shares = [each.area / keyframes[index].moving.sum() for index, each in blob.items()]
        return bool(np.median(shares) >= _MINOR)

    return group(keyframes, [*kept, *filter(is_major, link(keyframes, blobs))])
