"""Shots as `default` solves them, with each true object: `<name>.pickle`, made once."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from ...media.sources import Source
from ...scoring import truth
from ...scoring.dataset import VOID
from ...store.store import Store
from ...tasks.pipeline.keys import make_pipeline
from ...tasks.pipeline.settings import load_settings
from ...tasks.scheduling.loop import Loop
from ...tasks.scheduling.progress import read_whole
from ...tasks.stages.corrections.selection import ShotReader
from ...vision.corrections.nodes import Nodes
from ..clips import Clip, find_clips
from ..corpus import load_materials, whole_file
from ..scenes import Scene, draw_traits
from ..things import Dice

_REAL_FRAMES, _SCENE_FRAMES = 48, 28
_FIRST_SEED = 3_000_000
_SEVERAL_OBJECTS = ("objects", "several")
_LEFT_OUT = ("wide lens", "rolling shutter", "round picture", "panorama", "far apart", "tiny")

Footage = tuple[Sequence[np.ndarray], Mapping[int, np.ndarray]]
"""Frames, and the true ids of those that are labelled."""


@dataclass(frozen=True)
class Shot:
    is_real: bool
    is_set_aside: bool
    nodes: Sequence[Nodes]
    superpixels: Mapping[int, np.ndarray]
    ids: Mapping[int, np.ndarray]
    """These two are (y, x), by labelled frame."""


def make_shots(footage: Path, folder: Path, scenes: int, *, only_free: bool = False) -> None:
    """The network of motion has learned the real clips. Upside down, it errs as on new footage."""
    clips = [] if only_free else find_clips(footage)
    for clip in (each for each in clips if each.kind in ("davis", "segtrack", *_SEVERAL_OBJECTS)):
        for way in (-1, 1) if clip.kind in _SEVERAL_OBJECTS else (-1,):
            path = folder / f"{clip.name}{way:+}.pickle"
            _save(path, partial(_real, clip, way), is_real=True, is_set_aside=clip.is_set_aside)
    for seed in range(_FIRST_SEED, _FIRST_SEED + scenes):
        render = partial(_generated, seed, footage, only_free)
        _save(folder / f"{seed}.pickle", render, is_real=False, is_set_aside=False)


def read_shots(folder: Path) -> Iterator[Shot]:
    return (pickle.loads(path.read_bytes()) for path in sorted(folder.glob("*.pickle")))


def _real(clip: Clip, way: int) -> Footage:
    sequence = clip.sequence
    assert sequence
    frames = [np.ascontiguousarray(frame[::way]) for frame in clip.read()[:_REAL_FRAMES]]
    read = truth.object_ids
    if sequence.protocol == "regions" and sequence.truth_file:
        read = partial(truth.region_indices, values=truth.region_values(sequence.truth_file))
    ids = {t: read(paths[0])[::way] for t, paths in sequence.labels.items() if t < len(frames)}
    return frames, {t: _resized(np.where(e == VOID, 0, e), frames[0]) for t, e in ids.items()}


def _resized(ids: np.ndarray, like: np.ndarray) -> np.ndarray:
    size = like.shape[1::-1]
    return cv2.resize(ids.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)


def _generated(seed: int, footage: Path, only_free: bool) -> Footage:
    traits = draw_traits(seed, _LEFT_OUT) - {"subject", "orbit"} | {"movers"}
    if Dice([seed, 4]).chance(0.4):  # So that movers meet.
        traits = traits - {"close-up"} | {"crowd"}
    scene = Scene(seed, traits, load_materials(footage, only_free))
    times = range(-_SCENE_FRAMES // 2, _SCENE_FRAMES // 2)
    return [scene.render(time)[0] for time in times], dict(enumerate(map(scene.object_ids, times)))


def _save(path: Path, make: Callable[[], Footage], *, is_real: bool, is_set_aside: bool) -> None:
    if path.exists():
        return
    (frames, ids), store = make(), Store.in_memory()
    settings = load_settings(
        overrides={"idle.skip": False} | ({} if is_real else {"frames.enlarge": 1})
    )
    pipeline = make_pipeline(Source.of_arrays(frames), settings, store, outputs=["masks"])
    Loop(pipeline, store).complete(pipeline.products)
    inputs = read_whole(pipeline, store)
    superpixels = {t: inputs.read("superpixels.labels", t)[::2, ::2].copy() for t in ids}
    ids = {t: _resized(ids[t][inputs.source_box.slices], each) for t, each in superpixels.items()}
    nodes = list(map(ShotReader(inputs).nodes, inputs.frames))
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as file:
        pickle.dump(Shot(is_real, is_set_aside, nodes, superpixels, ids), file)
