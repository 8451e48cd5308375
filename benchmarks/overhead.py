"""The share of `segment`'s CPU time that Prefect, Dask and Zarr take together.

The yardstick is the same stages and mask files in one process, on uncompressed arrays in memory.
"""

import argparse
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from cost import flow_unit_of
from measuring import measure, warm_up
from obstore.store import ObjectStore

from motionmask.media.search import find_sources
from motionmask.scoring.layouts import open_dataset
from motionmask.store.result import Result
from motionmask.store.schema import Array
from motionmask.store.store import Store
from motionmask.tasks.request import Request
from motionmask.tasks.settings import load_settings
from motionmask.tasks.stage import Entry
from motionmask.tasks.video import VideoRun
from motionmask.tasks.videos import run_inline


class Arrays(Result):
    """Values are rounded as the store rounds them, so the stages do the very same work."""

    def __init__(self, objects: ObjectStore, result_id: str) -> None:
        super().__init__(objects, result_id)
        self._schemas: Mapping[str, Array] = {}
        self._values: dict[int, dict[str, np.ndarray]] = {}

    def write(
        self, frames: range, entries: Iterable[Entry], arrays: Mapping[str, Array], length: object
    ) -> float:
        self._schemas = arrays
        for frame, entry in zip(frames, entries, strict=True):
            self._values[frame] = {name: arrays[name].encode(entry[name]) for name in arrays}
        return super().write(frames, [{}] * len(frames), {}, None)  # Only the marker.

    def read(self, name: str, frames: Sequence[int]) -> np.ndarray:
        values = np.stack([self._values[frame][name] for frame in frames])
        scale = self._schemas[name].scale
        return values * np.float32(scale) if scale else values


def in_memory(videos: list[Path], preset: str, out: Path) -> float:
    """CPU seconds."""
    started = time.process_time()
    for video in videos:
        store = Store.in_memory()
        store.result = cache(partial(Arrays, store.objects))
        run = VideoRun(*find_sources([video]), Request([str(video)], str(out)), store)
        run.prepare(load_settings(preset), {}, out)
        run_inline(run)
        if run.error:
            raise run.error
    return time.process_time() - started


def masks_in(out: Path) -> dict[Path, bytes]:
    return {path.relative_to(out): path.read_bytes() for path in out.glob("masks/*/*.png")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--sequences", type=lambda names: names.split(","))
    options = parser.parse_args()

    dataset = open_dataset(options.dataset, None, options.sequences)
    videos = [sequence.images[0].parent for sequence in dataset.sequences]
    frames = sum(len(sequence.images) for sequence in dataset.sequences)
    with tempfile.TemporaryDirectory() as scratch:
        store, out, plain = (Path(scratch, name) for name in ("store", "out", "plain"))
        warm_up(Path(scratch), "--preset", options.preset)
        before = flow_unit_of(dataset)
        whole = measure("segment", *videos, "--preset", options.preset, "--store", store, "-o", out)
        between = flow_unit_of(dataset)
        bare = in_memory(videos, options.preset, plain)
        after = flow_unit_of(dataset)
        if masks_in(out) != masks_in(plain):
            raise SystemExit("The two runs gave different masks.")

    # Each by the flow unit of its own time, since the machine's speed drifts.
    units = whole.cpu / frames / ((before + between) / 2), bare / frames / ((between + after) / 2)
    print(f"{options.preset} on {frames} frames")
    print(f"the command: {whole.cpu:.0f} CPU s, {units[0]:.2f} flow units")
    print(f"in memory: {bare:.0f} CPU s, {units[1]:.2f} flow units")
    print(
        f"Prefect, Dask and Zarr: {1 - bare / whole.cpu:.1%} of the command in CPU seconds, "
        f"{1 - units[1] / units[0]:.1%} in flow units"
    )


if __name__ == "__main__":
    main()
