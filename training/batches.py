"""Reading samples for training, each changed at random."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from ..vision.default.network import network_inputs
from .clips import SET_ASIDE, UNLABELLED
from .corpus import FEATURES, GENERATED, TEACHER
from .network import CHANNELS
from .samples import Sample
from .things import Dice

RARE = "rare"
"""The generated scenes that are unlike all real clips, as a kind of their own."""

SHARES: Mapping[str, float] = {
    GENERATED: 0.44,
    "davis": 0.22,
    "segtrack": 0.045,
    "objects": 0.06,
    "several": 0.04,
    "fixed": 0.025,
    "weather": 0.03,
    "still": 0.035,
    "scans": 0.03,
    UNLABELLED: 0.095,
    RARE: 0.25,
}
"""How often each kind is drawn."""

_CROP = (128, 224)
_REVERSED = [1, 0, 3, 2]

Batch = tuple[dict[str, Tensor], Tensor]
"""The network's inputs by name, and the truth."""


def list_samples(
    folder: Path, *, semantic: bool, set_aside: Collection[bool]
) -> dict[str, list[Path]]:
    """By kind, those that have all that this network needs."""
    aside = {name for names in SET_ASIDE.values() for name in names}

    def is_ready(path: Path, kind: str) -> bool:
        needs = [FEATURES] * semantic + [TEACHER] * (kind == UNLABELLED)
        return all(path.with_suffix(suffix).exists() for suffix in needs)

    found = {
        kind: [
            path
            for path in sorted((folder / kind).glob("*/*.npz"))
            if (path.parent.name in aside) in set_aside and is_ready(path, kind)
        ]
        for kind in SHARES
    }
    return {kind: paths for kind, paths in found.items() if paths}


def read_sample(path: Path, semantic: bool) -> Sample:
    with np.load(path) as stored:
        sample = {name: stored[name] for name in stored if name != "image"}
    if path.with_suffix(TEACHER).exists():
        sample["truth"] = np.load(path.with_suffix(TEACHER))
    return sample | ({"features": np.load(path.with_suffix(FEATURES))} if semantic else {})


def draw_batch(
    samples: Mapping[str, Sequence[Path]], dice: Dice, size: int, *, semantic: bool
) -> Batch:
    """Its samples are all landscape, or all portrait."""
    shares = np.array([SHARES[kind] for kind in samples])

    def draw() -> Path:
        return dice.pick(samples[dice.generator.choice(list(samples), p=shares / shares.sum())])

    wanted = is_portrait(draw())
    paths = (path for path in iter(draw, None) if is_portrait(path) == wanted)
    return stack([_vary(dice, read_sample(path, semantic)) for path in islice(paths, size)])


@cache
def is_portrait(path: Path) -> bool:
    with np.load(path) as stored:
        height, width = stored["truth"].shape
    return height > width


def stack(samples: Sequence[Sample]) -> Batch:
    inputs = [network_inputs(**{k: v for k, v in each.items() if k != "truth"}) for each in samples]
    tensors = {
        name: torch.from_numpy(np.stack([each[name] for each in inputs])) for name in inputs[0]
    }
    truth = torch.from_numpy(np.stack([each["truth"] for each in samples]))[:, None]
    return {k: v.contiguous(memory_format=torch.channels_last) for k, v in tensors.items()}, truth


def _vary(dice: Dice, sample: Sample) -> Sample:
    """Cropped, and perhaps mirrored, reversed in time and in other colours."""
    sample = {**sample, "picture": _recolour(dice, sample["picture"]).transpose(2, 0, 1)}
    shape = sample["truth"].shape
    height, width = _CROP if shape[0] < shape[1] else _CROP[::-1]
    spare = np.subtract(shape, (height, width)) // 8
    (top, left), way = 8 * dice.generator.integers(spare + 1), dice.pick([-1, 1])
    for name, values in sample.items():
        k = CHANNELS[name][1] if name in CHANNELS else 1
        rows, columns = (
            slice(top // k, (top + height) // k),
            slice(left // k, (left + width) // k),
        )
        sample[name] = values[..., rows, columns][..., ::way]
    order = _REVERSED if dice.chance(0.5) else sorted(_REVERSED)
    sample["motion"], sample["errors"] = sample["motion"][order], sample["errors"][order]
    sample["motion"][:, 0] *= way
    return sample | {"picture": sample["picture"].transpose(1, 2, 0)}


def _recolour(dice: Dice, picture: np.ndarray) -> np.ndarray:
    saturation = dice.pick([0, *dice.uniform(0.4, 1.5, 7)])
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    if dice.chance(0.35):
        mix = dice.generator.permutation(mix)
    contrast = dice.uniform(0.6, 1.3)
    shift = 110 * (1 - contrast) + dice.normal(0, 14) + dice.normal(0, 5, 3)
    return cv2.transform(picture, np.column_stack([contrast * mix, shift]))
