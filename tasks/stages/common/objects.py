"""Object ids, as one scan along the video."""

from itertools import pairwise

import numpy as np
from pydantic import Field, field_validator

from ....configs.corrections import picks
from ....media.area import MAX_REGIONS
from ....store.schema import Array
from ....vision import tracking
from ...stage import Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ...units import Windows, overlap
from .counts import Arena, count_animals
from .gate import flow_of_mask, only_where_needed

_LONG_PAUSE, _PAUSE_INTERVALS = 60, 10
"""No id outlasts a pause in the recording of so many seconds, and so many usual intervals."""


class Objects(StageSettings):
    """An id for each separate moving object, from when it comes into view until it leaves."""

    gap: float = Field(default=0.3, ge=0, le=10)
    """A piece this close to an object, as a share of the object's size, may be part of it."""

    memory: int = Field(default=100, ge=1, le=2500)
    """Frames for which a hidden object keeps its id. At most a quarter of the window is used."""

    window: int = Field(default=480, ge=8, le=10_000)
    """Most frames linked together. The first and the last quarter are only looked at."""

    arenas: tuple[Arena, ...] = Field(default=(), max_length=MAX_REGIONS)
    """Where the number of animals is known, such as [{count = 3}]. Each may have a `region`."""

    @field_validator("arenas")
    @classmethod
    def _are_distinct(cls, arenas: tuple[Arena, ...]) -> tuple[Arena, ...]:
        regions = {each.region for each in arenas}
        if len(regions) < len(arenas) or (None in regions and len(arenas) > 1):
            raise ValueError("give one count for the whole picture, or one for each zone")
        return arenas


def _pin_arenas(settings: Objects) -> Objects:
    return settings.model_copy(update={"arenas": tuple(each.pinned() for each in settings.arenas)})


def follow_objects(inputs: StageInputs, settings: Objects) -> Outputs:
    before = [frame for frame in inputs.carried if not inputs.is_idle(frame)]
    last_id = int(inputs.read("objects.last_id", before[-1])) if before else 0
    linked = _link(inputs, settings, last_id)
    blank = np.zeros(inputs.read("masks.mask", inputs.frames.start).shape, np.uint32)
    for frame in inputs.frames:
        painted = blank
        if frame in linked:
            cells, ids = linked[frame]
            painted = tracking.cells.paint(inputs.read("masks.mask", frame), cells, ids)
            last_id = max(last_id, int(ids.max()))
        yield {"id": painted, "last_id": last_id}


def _link(
    inputs: StageInputs, settings: Objects, last_id: int
) -> dict[int, tuple["tracking.cells.Cells", np.ndarray]]:
    """The cells and their ids, of the frames that have any id."""
    cells = {frame: _read_cells(inputs, frame) for frame in inputs.frames}
    if not any(cells.values()):
        return {}
    memory = min(settings.memory, settings.window // 4)
    past = overlap(inputs.carried, inputs.context)[-memory - 1 :]
    frames = range(inputs.frames.start - len(past), inputs.context.stop)
    cells = {f: cells[f] if f in cells else _read_cells(inputs, f) for f in frames}
    if settings.arenas:
        earlier = [_stored_ids(inputs, f, cells[f]) for f in past]
        ids = count_animals(inputs, settings.arenas, list(cells.values()), earlier)
        return {f: (cells[f], each) for f, each in zip(frames, ids, strict=True) if each.any()}
    intervals = np.diff(inputs.stack("shots.time", frames))
    interval = float(np.median(intervals)) if len(intervals) else 0
    pauses = np.flatnonzero(intervals > max(_LONG_PAUSE, _PAUSE_INTERVALS * interval)) + 1
    picked = [each.frame for each in inputs.corrections() if picks(each)]
    linked = {}
    for first, stop in pairwise([0, *pauses.tolist(), len(frames)]):
        part = frames[first:stop]
        ids = tracking.linking.link(
            [cells[f] for f in part],
            [_stored_ids(inputs, f, cells[f]) for f in overlap(past, part)],
            gap=settings.gap,
            memory=memory,
            interval=interval,
            last_id=last_id,
            given=[frame - part.start for frame in picked],
        )
        linked |= {f: (cells[f], each) for f, each in zip(part, ids, strict=True) if each.any()}
        last_id = max(last_id, *(int(each.max(initial=0)) for each in ids))
    return linked


def _stored_ids(inputs: StageInputs, frame: int, cells: "tracking.cells.Cells") -> np.ndarray:
    return cells.sample(inputs.read("objects.id", frame)) if cells else np.empty(0, np.uint32)


def _read_cells(inputs: StageInputs, frame: int) -> "tracking.cells.Cells":
    if inputs.is_idle(frame) or not (mask := inputs.read("masks.mask", frame)).any():
        return tracking.cells.Cells.none()
    image, flow = inputs.read("frames.image", frame), flow_of_mask(inputs, frame, frame + 1, mask)
    numbers = filter(inputs.has, ("touch_up.number", "infill.number"))
    instances = next((inputs.read(name, frame) for name in numbers), None)
    return tracking.cells.Cells.of(mask, image, flow, instances)


STAGES = [
    Stage(
        name="objects",
        version=6,
        settings=Objects,
        reads=("frames", "flow", "masks", "given"),
        may_read=("infill", "touch_up", "probes"),
        gate=only_where_needed("flow"),
        writes={
            "id": Array(("y", "x"), "uint32", "The object at each pixel, from 1, or 0 for none"),
            "last_id": Array((), "uint32", "The highest id so far, or 0 in an idle frame"),
        },
        compute=follow_objects,
        product=True,
        within_shot=True,
        bytes_per_pixel=0.01,
        skips_idle=True,
        unit=lambda settings: Windows(
            settings.window, settings.window // 4, chain="forward", anchored=True
        ),
        pin=_pin_arenas,
    )
]
