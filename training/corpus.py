"""The folder of samples: `<kind>/<clip>/<number>.npz`, made once and then only read."""

import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .clips import UNLABELLED, Clip, find_clips
from .materials import Materials
from .samples import Sample, generated_sample, real_samples

GENERATED = "generated"
FEATURES, TEACHER = ".features.npy", ".teacher.npy"
"""The suffixes of the files beside a sample: DINOv2's features, and a teacher's labels."""

_PER_CLIP = {
    "davis": 100,
    "segtrack": 35,
    "objects": 50,
    "several": 50,
    "fixed": 30,
    "weather": 25,
    "still": 70,
    "scans": 40,
    UNLABELLED: 50,
}
_BETWEEN_LABELS = 20
"""Further samples, for the teacher to label, from a clip in which few frames are labelled."""


def make_generated(
    footage: Path,
    folder: Path,
    count: int,
    *,
    only_free: bool = False,
    without: Collection[str] = (),
) -> None:
    target = folder / GENERATED / "scenes"
    target.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        if not (path := target / f"{seed}.npz").exists():
            _save(path, generated_sample(seed, load_materials(footage, only_free), without))


def make_real(footage: Path, folder: Path) -> None:
    for clip in find_clips(footage):
        for kind, count in _parts(clip):
            target = folder / kind / clip.name
            if (target / f"{count - 1}.npz").exists():
                continue
            target.mkdir(parents=True, exist_ok=True)
            seed, materials = (
                zlib.crc32(f"{kind}/{clip.name}".encode()),
                load_materials(footage, False),
            )
            samples = real_samples(clip, seed, count, materials, labelled=kind != UNLABELLED)
            for number, sample in enumerate(samples):
                _save(target / f"{number}.npz", sample)


def _parts(clip: Clip) -> Iterator[tuple[str, int]]:
    yield clip.kind, _PER_CLIP[clip.kind]
    if clip.sequence and len(clip.sequence.labels) < len(clip.sequence.images) / 4:
        yield UNLABELLED, _BETWEEN_LABELS


@cache
def load_materials(footage: Path, only_free: bool) -> Materials:
    materials = Materials([])
    materials.add_photographs(footage / "photos", only_free=only_free)
    if not only_free:
        clips = (clip for clip in find_clips(footage) if clip.kind in ("davis", "still"))
        materials.add_clips(clip for clip in clips if not clip.is_set_aside)
    return materials


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """It appears whole or not at all, so that a killed run resumes."""
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        yield file
    partial.replace(path)


def _save(path: Path, sample: Sample) -> None:
    with whole_file(path) as file:
        np.savez(file, allow_pickle=False, **sample)


def save_array(path: Path, values: np.ndarray) -> None:
    with whole_file(path) as file:
        np.save(file, values)
