"""A weighted sum of cues, fitted for its overlap with the truth.

Logistic regression would spend itself on the many easy samples of background.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

Weights = dict[str, float]
"""By cue, and "bias"."""


@dataclass(frozen=True)
class Samples:
    """Pixels. Every array is (sample,)."""

    cues: dict[str, np.ndarray]
    truth: np.ndarray
    """The share of each that is object."""
    area: np.ndarray
    """That for which it stands."""
    group: np.ndarray
    """The overlap is taken within each group, and then averaged."""

    @classmethod
    def draw(
        cls,
        cues: Mapping[str, np.ndarray],
        truth: np.ndarray,
        area: np.ndarray,
        in_doubt: np.ndarray,
        count: int,
        group: int,
    ) -> Self:
        """About `count` of a frame's, mostly from those `in_doubt`."""
        chance = np.where(in_doubt, 1, 0.04) * (area > 0)
        chance = np.minimum(count * chance / chance.sum(), 1)
        taken = np.random.default_rng(group).random(chance.shape) < chance
        values = {name: cue[taken].astype(np.float32) for name, cue in cues.items()}
        groups = np.full(taken.sum(), group)
        return cls(values, truth[taken].astype(np.float32), area[taken] / chance[taken], groups)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        cues = {name: np.concatenate([p.cues[name] for p in parts]) for name in parts[0].cues}
        arrays = zip(*((part.truth, part.area, part.group) for part in parts), strict=True)
        truth, area, group = map(np.concatenate, arrays)
        return cls(cues, truth, area, np.unique(group, return_inverse=True)[1])


def overlap(samples: Samples, weights: Weights) -> float:
    """Intersection over union of the truth and of where the weighted sum is positive."""
    total = sum(samples.cues.get(name, 1) * weight for name, weight in weights.items())
    both, either = _sums(samples, total > 0)
    return float(np.mean(both / either))


def fit_weights(
    clips: Sequence[Samples], cues: list[str], *, start: Weights, ridge: float
) -> Weights:
    """Every clip counts alike."""
    apart = [Samples(c.cues, c.truth, c.area, c.group + (i << 20)) for i, c in enumerate(clips)]
    samples = Samples.join(apart)
    importance = np.concatenate([[1 / (c.group.max() + 1)] * (c.group.max() + 1) for c in clips])
    importance /= len(clips)
    table = np.column_stack([samples.cues[name] for name in cues])
    mean, deviation = table.mean(axis=0), table.std(axis=0) + 1e-6
    table = np.column_stack([(table - mean) / deviation, np.ones(len(table), np.float32)])
    first = np.array([start.get(name, 0) for name in cues])
    first = np.append(first * deviation, start.get("bias", 0) + first @ mean)
    penalty = ridge * (np.arange(len(first)) < len(cues))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chance = expit(table @ weights.astype(np.float32))
        both, either = _sums(samples, chance)
        gain, cost = (
            x[samples.group] for x in (importance / either, importance * both / either**2)
        )
        slope = (samples.truth * gain - (1 - samples.truth) * cost) * samples.area
        gradient = (slope * chance * (1 - chance)).astype(np.float32) @ table
        value = penalty @ weights**2 - importance @ (both / either)
        return value, 2 * penalty * weights - gradient

    *found, bias = minimize(loss, first, jac=True, method="L-BFGS-B", options={"maxiter": 30}).x
    weights = np.array(found) / deviation
    return dict(zip(cues, weights.tolist(), strict=True)) | {"bias": float(bias - weights @ mean)}


def _sums(samples: Samples, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    both = samples.truth * chance
    either = samples.truth + chance - both
    sums = [np.bincount(samples.group, samples.area * x) for x in (both, either, samples.truth, 1)]
    # Where nothing is to be found, false masks count against a small object that was.
    allowance = (sums[2] == 0) * sums[3] / 200
    return sums[0] + allowance, sums[1] + allowance
