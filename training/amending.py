"""Teaching a finished network further kinds of footage, while its answers on all else stay.

Plain further training also changes the masks of real clips that it has never seen, for no reason.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from math import ceil
from pathlib import Path

import torch

from .batches import Batch, draw_batch, is_portrait
from .corpus import GENERATED
from .network import Network
from .scenes import draw_traits
from .things import Dice
from .train import DEVICE, predict, train

NEW_TRAITS = {"lamps", "outlined", "scoreboard"}
NEW_CLIPS = {"figure-skater"}
"""Those that show a new trait, by name."""

_PORTRAIT_SHARE, _NEW_SHARE = 0.25, 0.25
_ENTROPY_ONLY = 1e9
"""A `slack`. The loss of overlap would sharpen the answers that are to stay."""


def amend(
    network: Network,
    samples: Mapping[str, Sequence[Path]],
    checkpoint: Path,
    steps: int,
    rate: float,
) -> None:
    """Portrait samples and those with new traits have their truth. The rest have its answers."""
    before, semantic = deepcopy(network).to(DEVICE).eval(), network.semantic
    new = {path for path in samples[GENERATED] if draw_traits(int(path.stem)) & NEW_TRAITS}
    new |= {path for paths in samples.values() for path in paths if path.parent.name in NEW_CLIPS}

    def chosen(*, portrait: bool, among_new: bool | None = None) -> dict[str, list[Path]]:
        found = {
            kind: [p for p in paths if is_portrait(p) == portrait and among_new in (None, p in new)]
            for kind, paths in samples.items()
        }
        return {kind: paths for kind, paths in found.items() if paths}

    upright, usual = chosen(portrait=True), chosen(portrait=False, among_new=False)
    further = chosen(portrait=False, among_new=True) or usual

    def draw(dice: Dice, size: int) -> Batch:
        if upright and dice.chance(_PORTRAIT_SHARE):
            return draw_batch(upright, dice, size, semantic=semantic)
        count = ceil(_NEW_SHARE * size)
        inputs, truth = draw_batch(further, dice, count, semantic=semantic)
        others, _ = draw_batch(usual, dice, size - count, semantic=semantic)
        with torch.no_grad():
            answers = 254 * predict(before, others).sigmoid().cpu()
        both = {name: torch.cat([inputs[name], others[name]]) for name in inputs}
        return both, torch.cat([truth, answers])

    train(network, draw, checkpoint, steps, rate, _ENTROPY_ONLY, keeps_norms=True)
