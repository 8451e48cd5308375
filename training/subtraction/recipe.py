"""Making the samples, `<kind>/<clip>/<number>.npy`, and training on them in two rounds."""

import zlib
from collections.abc import Collection, Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import torch

from ..batches import RARE
from ..clips import SET_ASIDE, find_clips
from ..corpus import GENERATED, load_materials, save_array
from ..network import export
from ..train import train
from .batches import SHARES, draw_batch
from .network import SubtractionNetwork
from .samples import Sample, fixed_traits, generated_samples, rare_traits, real_samples

TRIAL, FINAL = "subtraction-trial", "subtraction"
_ROUNDS = {TRIAL: (24_000, 3e-3), FINAL: (8000, 1.2e-3)}
"""Steps and rate. Only the last learns from the set-aside clips."""
_PER_CLIP = {"fixed": 160, "weather": 50, "objects": 30, "segtrack": 30}
_SLACK = 6
"""Small, since an object may have a few pixels."""
_SCENES_PER_FOLDER = 50
_SERIES = 100_000
"""Seeds. The first so many are those of the other networks."""


def make_generated(
    footage: Path,
    folder: Path,
    count: int,
    *,
    only_free: bool = False,
    without: Collection[str] = (),
) -> None:
    """So many scenes, and half as many of rare kinds."""
    kinds = [(GENERATED, fixed_traits, 1, count), (RARE, rare_traits, 2, count // 2)]
    for kind, traits, series, scenes in kinds:
        seeds = range(series * _SERIES, series * _SERIES + scenes)
        for first in range(0, scenes, _SCENES_PER_FOLDER):
            samples = (
                generated_samples(seed, traits(seed, without), load_materials(footage, only_free))
                for seed in seeds[first : first + _SCENES_PER_FOLDER]
            )
            _save(folder / kind / str(first), chain.from_iterable(samples))


def make_real(footage: Path, folder: Path) -> None:
    for clip in find_clips(footage):
        if count := _PER_CLIP.get(clip.kind):
            seed, materials = zlib.crc32(clip.name.encode()), load_materials(footage, False)
            _save(folder / clip.kind / clip.name, real_samples(clip, seed, count, materials))


def _save(folder: Path, samples: Iterable[Sample]) -> None:
    """Unless an earlier run has finished the folder."""
    if not (done := folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for number, sample in enumerate(samples):
            save_array(folder / f"{number}.npy", sample)
        done.touch()


def train_until(last: str, samples: Path, work: Path, effort: float = 1) -> SubtractionNetwork:
    """Each round leaves its checkpoint and its ONNX file in `work`."""
    torch.manual_seed(0)
    network = SubtractionNetwork()
    for name, (steps, rate) in _ROUNDS.items():
        found = {
            kind: [
                path
                for path in sorted((samples / kind).glob("*/*.npy"))
                if name == FINAL or path.parent.name not in SET_ASIDE.get(kind, ())
            ]
            for kind in SHARES
        }
        draw = partial(draw_batch, {kind: paths for kind, paths in found.items() if paths})
        train(network, draw, work / f"{name}.pt", max(1, round(steps * effort)), rate, _SLACK)
        export(network, network.example(), work / f"{name}.onnx")
        if name == last:
            break
    return network
