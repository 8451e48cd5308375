"""The share of `segment`'s CPU time that Prefect, Dask and Zarr take together.

The yardstick is the same stages and mask files in one process, on uncompressed arrays in memory.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from cost import flow_unit_of
from measuring import measure, warm_up

from motionmask.media.search import find_sources
from motionmask.scoring.layouts import open_dataset
from motionmask.store import group
from motionmask.store.store import Store
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.runs.request import Request
from motionmask.tasks.runs.video import VideoRun
from motionmask.tasks.runs.videos import run_inline


@contextmanager
def unpacked_chunks() -> Iterator[None]:
    """Within it, a chunk stays the array that it is, and the store holds only its number."""
    chunks: list[np.ndarray] = []

    def encode(values: np.ndarray, _metadata: object) -> bytes:
        chunks.append(values)
        return b"%d" % (len(chunks) - 1)

    def decode(number: bytes, _layout: object) -> np.ndarray:
        return chunks[int(number)]

    with patch.multiple(group, encode_chunk=encode, decode_chunk=decode):
        yield


def in_memory(videos: list[Path], preset: str, out: Path) -> float:
    """CPU seconds."""
    started = time.process_time()
    for video in videos:
        request = Request([str(video)], out=str(out))
        run = VideoRun(*find_sources([video]), request, Store.in_memory())
        with unpacked_chunks():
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
