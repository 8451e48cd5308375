"""Fitting the score: a logistic regression, with each candidate weighed by what it does to J."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from ...scoring.dataset import VOID
from ...store.store import Store
from ...vision.best.candidates import Candidate, name_of
from ...vision.best.choosing import Weights, kind_of
from ...vision.best.records import CUES, make_records
from ...vision.best.views import as_square
from ..clips import UNLABELLED, find_clips
from .cases import Case, Excerpt

_EVIDENCE_WEIGHTS = {"own": 2, "upside down": 3}
"""Against 1 for evidence that was spoiled on purpose."""
_LEAST_EFFECT = 0.02
"""A small thing does little to J, but is an object to whoever counts."""
_RIDGE = 2e-4
_AGAINST = {"edge", "company", "trailing"}
_EITHER_WAY = {"size", "joined"}
"""All other cues can only speak for a candidate."""


class Row(NamedTuple):
    kind: str
    record: np.ndarray
    moves: bool
    weight: float


def train(footage: Path, store: Store, path: Path) -> None:
    clips = (clip for clip in find_clips(footage) if clip.kind != UNLABELLED)
    excerpts = (Excerpt(clip, store) for clip in clips)
    rows = [row for each in excerpts for case in each.cases() for row in rows_of(case, each.truths)]
    path.write_text(json.dumps(fit(rows), indent=2) + "\n", "utf-8")


def rows_of(case: Case, truths: Mapping[int, np.ndarray]) -> Iterator[Row]:
    """Of the candidates that are seen in a labelled keyframe."""
    cells = len(case.keyframes[0].moving)
    shares = {
        index: [as_square(each.astype(np.float32), cells) for each in (truth == 1, truth != VOID)]
        for index, truth in truths.items()
    }

    def effect(candidate: Candidate) -> float:
        """Roughly what keeping it adds to J, or takes from it."""
        total = 0.0
        for index in candidate.keys() & shares.keys():
            true, known = shares[index]
            right, area = (each[candidate[index].mask].sum() for each in (true, known))
            total += (2 * right - area) / (true.sum() + area - right + 1)
        return total / len(shares)

    records = make_records(case.keyframes, case.candidates)
    for candidate, record in zip(case.candidates, records, strict=True):
        if gain := effect(candidate):
            least = _LEAST_EFFECT * len(candidate) / len(case.keyframes)
            weight = (abs(gain) + least) * _EVIDENCE_WEIGHTS.get(case.evidence, 1)
            yield Row(kind_of(name_of(candidate)), record, gain > 0, weight)


def fit(rows: Sequence[Row]) -> Weights:
    kinds = sorted({row.kind for row in rows})
    return {kind: _fit_kind([row for row in rows if row.kind == kind]) for kind in kinds}


def _fit_kind(rows: Sequence[Row]) -> dict[str, dict[str, float]]:
    _, records, moves, weights = map(np.array, zip(*rows, strict=True))
    weights, signs = weights / weights.sum(), np.where(moves, 1, -1)
    usual = np.mean([np.average(records[m], 0, weights[m]) for m in (moves, ~moves)], axis=0)
    table = np.column_stack([records - usual, np.ones(len(rows))])

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signs * (table @ values)
        slope = -(weights * signs * expit(-margins)) @ table + 2 * _RIDGE * values
        return _RIDGE * values @ values - weights @ log_expit(margins), slope

    names = [*CUES, "bias"]
    bounds = [
        (None, None) if n in {*_EITHER_WAY, "bias"} else (None, 0) if n in _AGAINST else (0, None)
        for n in names
    ]
    found = minimize(loss, np.zeros(len(names)), jac=True, bounds=bounds).x
    return {
        "weight": dict(zip(names, found.round(2).tolist(), strict=True)),
        "usual": dict(zip(CUES, usual.round(2).tolist(), strict=True)),
    }
