"""Batches of cropped samples, each with a mask from motion that errs as real ones do.

Those masks are made up from the truth. The networks of `evidence` have seen the training clips,
and are too good on them.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from ...scoring.dataset import VOID
from ...vision.common import blobs
from ...vision.fixed.subtraction import network_inputs
from ..batches import RARE, Batch
from ..corpus import GENERATED
from ..things import Dice

SHARES: Mapping[str, float] = {
    GENERATED: 0.42,
    RARE: 0.28,
    "fixed": 0.17,
    "weather": 0.07,
    "objects": 0.04,
    "segtrack": 0.02,
}
"""How often each kind is drawn."""

_CROPS = [(128, 160)] * 3 + [(96, 80), (64, 64)]
"""The stage shows the network only the parts around what changes."""
_NOISE, _DISTANCE = 6, 9
"""The maps of the usual difference, and of the frame's own."""


def draw_batch(samples: Mapping[str, Sequence[Path]], dice: Dice, size: int) -> Batch:
    shares = np.array([SHARES[kind] for kind in samples])
    shape = np.array(dice.pick(_CROPS))
    size *= _CROPS[0][0] // shape[0]
    kinds = dice.generator.choice(list(samples), size, p=shares / shares.sum())
    crops = [_vary(dice, np.load(dice.pick(samples[kind]), "r"), shape) for kind in kinds]
    maps = np.stack([network_inputs(each[:-2], *_claims(dice, each))["maps"] for each in crops])
    truth = torch.from_numpy(np.stack([each[-1:] for each in crops]))
    return {"maps": torch.from_numpy(maps).contiguous(memory_format=torch.channels_last)}, truth


def _vary(dice: Dice, sample: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Cropped, mostly around a mover, and perhaps mirrored, reversed and in other colours."""
    spare = sample.shape[1:] - shape
    corner, places = dice.uniform(0, spare + 1), 2 * np.argwhere(sample[-1, ::2, ::2] == 254)
    if len(places) and dice.chance(0.5):
        corner = dice.pick(places.tolist()) - dice.uniform(0, shape)
    (top, left), (height, width) = corner.clip(0, spare).astype(int), shape
    colours = dice.generator.permutation(3) if dice.chance(0.3) else np.arange(3)
    order = [*colours, *colours + 3, 6, 7, *[8, 9, 10][:: dice.pick([-1, 1])], 11, 12]
    crop = sample[order, top : top + height, left : left + width][..., :: dice.pick([-1, 1])]
    if dice.chance(0.15):  # Few photographs are as bright as a sky or a lit arena.
        crop[:6] += 255 - crop[:6].max()
    if dice.chance(0.15):  # In a time-lapse, the frames around have their movers elsewhere.
        before, after = dice.generator.integers(-80, 80, (2, 2)) // [3, 1]
        for index, shift in ((_DISTANCE - 1, before), (_DISTANCE + 1, dice.pick([before, after]))):
            crop[index] = np.roll(crop[_DISTANCE], shift, axis=(0, 1))
    return crop


def _claims(dice: Dice, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mask from motion and its mean over time, each (y, x) float32."""
    truth = (sample[-1] > 127) & (sample[-1] != VOID)
    nothing, size = np.zeros(truth.shape, np.float32), truth.shape[::-1]
    if dice.chance(0.45):
        return nothing, nothing

    def field(cells: float) -> np.ndarray:
        return dice.noise(cells, size)[..., 0]

    regions = blobs.label(truth)
    areas = blobs.sums(regions)
    is_found = dice.uniform(0, 1, len(areas)) < 0.93 * areas / (areas + 60)
    found = (truth & is_found[regions]).astype(np.float32)
    if dice.chance(0.18):  # Only a part of it moves.
        found *= field(5) < dice.uniform(0, 1.2)
    false = nothing
    if dice.chance(0.27):  # Shadows, lights, leaves and waves.
        stirring = cv2.blur(sample[dice.pick([_NOISE, _DISTANCE, _DISTANCE])] * ~truth, (7, 7))
        is_stirring = stirring > max(np.quantile(stirring[::4, ::4], dice.uniform(0.5, 0.98)), 70)
        false = (is_stirring & (field(5) > dice.uniform(-0.3, 1.2))).astype(np.float32)
    elif dice.chance(0.07):  # The cut has spread over a road or a wall.
        false = (field(3) > dice.uniform(0, 0.8)).astype(np.float32)
    blurred = cv2.GaussianBlur(np.maximum(found, false), (0, 0), dice.log_uniform(0.5, 3))
    level = dice.uniform(0.35, 0.55) + dice.uniform(0, 0.17) * field(dice.uniform(6, 24))
    claimed = (0.5 + 5 * (blurred - level.clip(0.12, 0.88))).clip(0, 1)
    lingering = (
        sample[-2] / np.float32(254) * dice.uniform(0.7, 1) * (found.any() or not truth.any())
    )
    lingering = np.maximum(lingering, false * dice.uniform(0, 0.8) ** 2, dtype=np.float32)
    return claimed, cv2.blur(lingering, (5, 5))
