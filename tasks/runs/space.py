"""Estimating the room that a run needs in the store, and deciding what it keeps."""

import logging
import shlex
import shutil
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from math import inf, prod
from pathlib import Path

import numpy as np
from rich.filesize import decimal

from ...errors import InputError
from ...media.analysed import decode_analysed
from ...media.sources import Source, stated_length
from ...store.chunks import encode_chunk
from ...store.schema import Array
from ...urls import Location
from ..pipeline.steps import Pipeline
from .video import VideoRun

MARGIN = 1.15
"""The frames to come may take this much more room than the first."""

WORKING_FRAMES = 1000
"""About how many frames of its intermediates a run holds at once, if it drops them."""


@dataclass(frozen=True)
class Estimate:
    pipeline: Pipeline
    length: int
    frame_bytes: dict[str, float]
    """By stage."""
    stored: dict[str, int]
    """Frames, by stage."""

    def added(self, stages: Iterable[str], most_frames: float = inf) -> dict[str, float]:
        """The bytes that are still to come, by result."""
        missing = {name: max(0, self.length - self.stored.get(name, 0)) for name in stages}
        return {
            self.pipeline.steps[name].id: self.frame_bytes[name] * min(frames, most_frames)
            for name, frames in missing.items()
        }


def fit_into_store(runs: Sequence[VideoRun]) -> None:
    """Have the runs drop their own intermediates, if keeping them would pass the store's limit."""
    request, store = runs[0].request, runs[0].store
    limit = request.limit_of(store)
    computing = [run for run in runs if run.is_computing()]
    # Without a limit, a warning is not worth a request for each input in S3.
    sized = (run for run in computing if limit < inf or isinstance(run.source.path, Path))
    estimates = list(filter(None, map(_estimate, sized)))
    products = _total(each.added(each.pipeline.products) for each in estimates)
    intermediates = _total(each.added(each.pipeline.intermediates) for each in estimates)
    drops = all(run.drops for run in computing)
    if intermediates and limit < inf and not drops:
        drops = store.size(patience=inf)[0] + products + intermediates > limit
        if drops:
            _say(
                f"To keep {store.location} within {decimal(int(limit))}, this run keeps its masks "
                "and ids but not its intermediate results. The masks are the same. Raise "
                "--store-limit, or delete the intermediates of earlier runs:\n"
                + _prune_command(estimates[0].pipeline, store.location)
            )
    for run in computing:
        run.drops, run.batch = run.drops or drops, len(computing)
    if drops and not request.restore_intermediates:
        held = (each.added(each.pipeline.intermediates, WORKING_FRAMES) for each in estimates)
        intermediates = max((sum(each.values()) for each in held), default=0)
    _warn_of_full_disk(products + intermediates, store.location, dropping=drops)


def _prune_command(pipeline: Pipeline, store: Location) -> str:
    # `prune` knows a user's stage only while the store has a result of it.
    stages = [name for name in pipeline.intermediates if name not in pipeline.settings.user_stages]
    return shlex.join(
        ["motionmask", "cache", "prune", "--stage", ",".join(stages), "--store", str(store)]
    )


def _total(sizes: Iterable[dict[str, float]]) -> float:
    """Runs that share a result store it once."""
    return sum({key: size for each in sizes for key, size in each.items()}.values())


def _estimate(run: VideoRun) -> Estimate | None:
    pipeline = run.pipeline
    assert pipeline
    source, frames, size = pipeline.source, pipeline.frames, pipeline.working_size
    try:
        with closing(decode_analysed(source, 0, 1, size)) as decoded:
            first = _stored_size(next(decoded).image, frames.writes["image"])
        known = run.store.result(frames.id).length()
        length = known or len(range(_length(source))[slice(*pipeline.span, pipeline.taken.step)])
    except InputError:  # It will be reported when its turn comes.
        return None
    each = {name: prod(size) * step.bytes_per_pixel for name, step in pipeline.steps.items()}
    each[frames.name] = max(each[frames.name], MARGIN * first)
    return Estimate(pipeline, length, each, dict(run.tally.stored))


def _length(source: Source) -> int:
    """Some recorders state no duration. Packets are counted without decoding them."""
    from ...media.formats.container import open_container, read_packets, video_stream

    if stated := stated_length(source):
        return stated
    with open_container(source.path) as container:
        index = video_stream(container, source.path, source.stream).index
        return sum(packet.stream_index == index for packet in read_packets(container))


def _stored_size(image: np.ndarray, array: Array) -> int:
    chunk = image[np.newaxis]
    return len(encode_chunk(chunk, array.metadata(chunk.shape)))


def _warn_of_full_disk(needed: float, store: Location, *, dropping: bool) -> None:
    if isinstance(store, Path) and needed > (free := shutil.disk_usage(store).free):
        way_out = "" if dropping else " add --drop-intermediates,"
        _say(
            f"This run will not fit: it needs about {decimal(round(needed))}, and {store} "
            f"has {decimal(free)} free. Run `motionmask cache prune`,{way_out} or choose another "
            "--store. Whatever is finished when the disk fills up is kept. Idle frames, where the "
            "preset skips them, take next to no room."
        )


def _say(message: str) -> None:
    logging.getLogger("motionmask").warning(message)
