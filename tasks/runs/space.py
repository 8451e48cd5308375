"""Estimating the room that a run needs in the store, and keeping it within `--store-limit`."""

import logging
import shutil
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from math import inf, prod
from pathlib import Path

import numpy as np
from rich.filesize import decimal

from ...errors import InputError, UsageError
from ...media.analysed import decode_analysed
from ...media.sources import Source, stated_length
from ...store.chunks import encode_chunk
from ...store.keys import stage_of
from ...urls import Location
from ..pipeline.steps import Pipeline
from ..scheduling.stretches import MARGIN, Allowance
from ..stages.common.frames import FRAMES_ARRAYS, Frames, working_size
from ..units import BLOCK, Windows
from .video import VideoRun

BYTES_PER_PIXEL = {
    "frames": 1.1,
    "flow": 0.6,
    "neighbours": 0.7,
    "edges": 0.4,
    "embeddings": 0.2,
    "snapshots": 0.07,
    "background": 0.03,
    "points": 0.02,
    **dict.fromkeys(("masks", "outline", "subtraction", "infill"), 0.05),
    "tracks": 0.01,
    **dict.fromkeys(("consensus", "objects"), 0.01),
    **dict.fromkeys(("idle", "shots"), 0.0001),
    **dict.fromkeys(("keyframes", "detections", "class_votes"), 0.002),
}
OTHER_STAGES = 0.15
"""Of a working frame, in real footage, after compression. Frames are measured too."""

RESERVE = 0.05
"""The share of the limit that runs leave free, for later runs to work in."""


@dataclass(frozen=True)
class Estimate:
    pipeline: Pipeline
    length: int
    frame_bytes: dict[str, float]
    """By stage."""
    stored: dict[str, int]
    """Frames, by stage."""

    def added(self, stages: Sequence[str]) -> dict[str, float]:
        """The bytes that are still to come, by result."""
        missing = {name: max(0, self.length - self.stored.get(name, 0)) for name in stages}
        return {self.pipeline.steps[n].id: self.frame_bytes[n] * missing[n] for n in stages}

    def per_idle_frame(self) -> float:
        """The bytes of the products that a frame will not take if it turns out to be idle."""
        steps = self.pipeline.steps
        skipping = (name for name in self.pipeline.products if steps[name].skips_idle)
        return 0 if self.stored.get("idle") else sum(self.frame_bytes[name] for name in skipping)

    def working_set(self) -> float:
        """The bytes of the intermediates that the windows need at once, and of a few frames."""
        steps, frames = self.pipeline.steps, dict.fromkeys(self.pipeline.intermediates, 4 * BLOCK)
        for step in steps.values():
            if isinstance(step.unit, Windows):
                for name in frames.keys() & {step.name, *map(stage_of, step.inputs.values())}:
                    if name != "frames" or step.reads_frames:
                        frames[name] += step.unit.length
        return sum(self.frame_bytes[name] * min(self.length, frames[name]) for name in frames)


def fit_into_store(runs: Sequence[VideoRun]) -> int | None:
    """Have the runs drop their own intermediates, if the store would pass its limit otherwise.

    Returns how many videos then have room at once.
    """
    request, store = runs[0].request, runs[0].store
    limit = request.limit_of(store)
    computing = [run for run in runs if run.is_computing()]
    # Without a limit, a warning is not worth a request for each input in S3.
    sized = (run for run in computing if limit < inf or isinstance(run.source.path, Path))
    estimates = {run: estimate for run in sized if (estimate := _estimate(run))}
    needed = _total(estimates, dropping=request.drop_intermediates)
    at_once = None
    if estimates and limit < inf:
        room = limit - store.size(patience=inf)[0]
        if request.restore_intermediates and needed > room:
            raise UsageError(
                f"A report needs every stage, about {decimal(round(needed))}, which would take "
                f"{store.location} past its limit of {decimal(int(limit))}. Take fewer --frames, "
                "run `motionmask cache prune`, or raise --store-limit."
            )
        if request.drop_intermediates or (
            needed > room - RESERVE * limit and not request.restore_intermediates
        ):
            at_once = _share_room(estimates, room, limit)
            needed = _total(estimates, dropping=True)
    _warn_of_full_disk(needed, store.location, dropping=request.drop_intermediates or bool(at_once))
    return at_once


def _share_room(estimates: dict[VideoRun, Estimate], room: float, limit: float) -> int:
    spare = room - _products(estimates)
    for run, estimate in estimates.items():
        # Object ids have the longest windows. They can wait until an export asks for them.
        if estimate.working_set() > spare and run.leave_out_objects():
            assert run.pipeline
            estimates[run] = replace(estimate, pipeline=run.pipeline)
    spare = room - _products(estimates)
    largest = max(estimate.working_set() for estimate in estimates.values())
    at_once = max(1, min(len(estimates), int(spare / max(2 * largest, 1))))
    for run, estimate in estimates.items():
        run.limit_to(
            Allowance(
                spare / at_once,
                per_idle_frame=estimate.per_idle_frame(),
                frame_bytes=estimate.frame_bytes,
            )
        )

    run = next(iter(estimates))
    if not run.request.drop_intermediates and any(each.is_computing() for each in estimates):
        _say(
            f"To keep {run.store.location} within {decimal(int(limit))}, this run keeps its masks "
            "but not its intermediate results. The masks are the same. "
            + (
                f"It still needs {decimal(round(largest))} at a time, and may exceed the limit. "
                if largest > spare
                else ""
            )
            + "`motionmask cache prune` or a higher --store-limit makes room."
        )
    return at_once


def _total(estimates: dict[VideoRun, Estimate], *, dropping: bool) -> float:
    if dropping:
        return _products(estimates) + max((e.working_set() for e in estimates.values()), default=0)
    return _sum_by_result(each.added(list(each.pipeline.steps)) for each in estimates.values())


def _products(estimates: dict[VideoRun, Estimate]) -> float:
    return _sum_by_result(each.added(each.pipeline.products) for each in estimates.values())


def _sum_by_result(sizes: Iterable[dict[str, float]]) -> float:
    """Runs that share a result store it once."""
    return sum({key: size for each in sizes for key, size in each.items()}.values())


def _estimate(run: VideoRun) -> Estimate | None:
    pipeline = run.pipeline
    assert pipeline
    source = pipeline.source
    try:
        settings = Frames(**pipeline.steps["frames"].settings)
        size = working_size(source.box.size, settings)
        with closing(decode_analysed(source, 0, 1, size)) as frames:
            first = _stored_size(next(frames).image)
        known = run.store.result(pipeline.ids["frames"]).length()
        length = known or len(range(_length(source))[slice(*pipeline.span, settings.step)])
    except InputError:  # It will be reported when its turn comes.
        return None
    each = {name: prod(size) * BYTES_PER_PIXEL.get(name, OTHER_STAGES) for name in pipeline.steps}
    each["frames"] = max(each["frames"], MARGIN * first)
    return Estimate(pipeline, length, each, dict(run.tally.stored))


def _length(source: Source) -> int:
    """Some recorders state no duration. Packets are counted without decoding them."""
    from ...media.formats.container import open_container, read_packets, video_stream

    if stated := stated_length(source):
        return stated
    with open_container(source.path) as container:
        index = video_stream(container, source.path).index
        return sum(packet.stream_index == index for packet in read_packets(container))


def _stored_size(image: np.ndarray) -> int:
    chunk = image[np.newaxis]
    return len(encode_chunk(chunk, FRAMES_ARRAYS["image"].metadata(chunk.shape)))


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
