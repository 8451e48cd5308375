"""The stages of one video, each with its key."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from math import gcd
from typing import Any

import numpy as np

from ...configs.corrections import Correction, Mask, as_entry
from ...errors import UsageError
from ...media.sources import OPEN_END, Size, Source
from ...store.keys import key_of, stage_of
from ...store.schema import Array
from ..model_settings import ModelSettings
from ..stage import Outputs
from ..stage_inputs import StageInputs
from ..units import Blocks, Piece, Timeline, Unit, Windows
from .corrections import (
    by_frame,
    lies_within,
    places_of,
)
from .settings import Settings

Span = tuple[int, int | None]
"""The first frame to take, and the one to stop at."""

ALL_FRAMES: Span = (0, None)
EXPORTED = ("shots", "masks", "objects", "class_votes", "id_edits")
"""The stages that the exports read, if there are such."""


@dataclass(frozen=True)
class Step:
    """A stage with the settings and inputs that fix its result. It pickles no user's code."""

    name: str
    id: str
    inputs: Mapping[str, str]
    """The id of each result that it reads, by the name under which it reads it."""
    version: int
    settings: dict[str, Any]
    writes: Mapping[str, Array]
    unit: Unit
    compute: Callable[[StageInputs], Outputs]
    gpu: bool
    reads_frames: bool
    """Whether it may read their pixels. Every step has them among its inputs, for their size."""
    skips_idle: bool = False
    corrections: tuple[Correction, ...] = ()
    """Those on which its result depends, with their frames by index."""
    uncorrected: str = ""
    """The id of the result that it repeats in the shots that have none."""
    family: str = ""
    """Shared by the results that differ only by corrections, if those act within their shots."""
    class_names: Mapping[int, str] = field(default_factory=dict)
    """What the numbers in its `category` stand for."""

    @cached_property
    def correction_keys(self) -> list[list[Any]]:
        return [[each.frame, key_of(as_entry(each))] for each in self.corrections]

    def split(self, timeline: Timeline) -> list[Piece]:
        if not self.skips_idle:
            return self.unit.split(timeline)
        return [] if timeline.idle is None else self.unit.split_active(timeline)

    @property
    def idle_stride(self) -> int:
        """One in so many idle blocks is read. 0 if none is, or if it does not skip them."""
        return self.unit.idle_stride if self.skips_idle and isinstance(self.unit, Windows) else 0

    @property
    def read_stages(self) -> list[str]:
        """Those of which its jobs wait for the frames of their context."""
        needs_frames = self.reads_frames or isinstance(self.unit, Blocks)
        stages = map(stage_of, self.inputs.values())
        known = ("given", "idle") if needs_frames else ("given", "idle", "frames")
        return [name for name in stages if name not in known]

    @property
    def description(self) -> dict[str, Any]:
        described = describe(self.name, self.version, self.settings, self.inputs, self.writes)
        if self.family:
            described |= {"family": self.family, "corrections": self.correction_keys}
        if self.class_names:
            described["class_names"] = dict(self.class_names)
        return described | ({"skips": self.inputs["idle"]} if self.skips_idle else {})


@dataclass(frozen=True)
class Pipeline:
    source: Source
    video_key: str
    span: Span
    given: Mapping[int, np.ndarray]
    """The user's masks at the source's size, by their index among the frames taken."""
    settings: Settings
    steps: Mapping[str, Step]
    """In the order in which they run."""
    ids: Mapping[str, str]
    """The result that each name and role stands for, after the last stage."""
    settings_key: str
    """Of the video and all stages with their settings, whichever frames and masks are taken."""
    corrections: tuple[Correction, ...] = ()
    """All of them in order, masks too, with their frames by index."""
    unskipped: "Pipeline | None" = None
    """With corrections that act in idle frames too. `settled` says when it takes over."""

    @property
    def taken(self) -> range:
        """The source's number of each frame that is stored, were it long enough."""
        return range(self.span[0], OPEN_END, self.steps["frames"].settings["step"])

    @property
    def given_by_frame(self) -> dict[int, np.ndarray]:
        """The user's masks, by the source's frame numbers."""
        return {self.taken[offset]: mask for offset, mask in self.given.items()}

    @property
    def corrections_by_frame(self) -> list[Correction]:
        """Those that are no masks, by the source's frame numbers."""
        return [by_frame(e, self.taken) for e in self.corrections if not isinstance(e, Mask)]

    @property
    def exported(self) -> list[str]:
        return [stage_of(self.ids[name]) for name in EXPORTED if name in self.ids]

    @property
    def products(self) -> list[str]:
        """The stages that the exports read, and those of the user's that nothing else reads."""
        read = {result_id for step in self.steps.values() for result_id in step.inputs.values()}
        kept = [*self.exported, "idle"]
        return [n for n, step in self.steps.items() if n in kept or step.id not in read]

    @cached_property
    def on_demand(self) -> dict[str, int]:
        """The stages that are read only where something happens, each with its readers' stride.

        They are computed for the active frames, and for what is read around those.
        """
        strides: dict[str, int] = {}
        products = self.products
        for name, step in reversed(list(self.steps.items())):
            readers = [each for each in self.steps.values() if name in each.read_stages]
            is_sparse = all(each.skips_idle or each.name in strides for each in readers)
            if "idle" in self.steps and is_sparse and name not in products and not step.skips_idle:
                strides[name] = gcd(*(reader.idle_stride for reader in readers))
        return strides

    @cached_property
    def samplers(self) -> dict[str, int]:
        """Those of them that the decoder computes in idle blocks, so that it stores no frames."""
        return {
            name: stride
            for name, stride in self.on_demand.items()
            if stride and "frames" in self.on_demand and name not in self.settings.user_stages
        }

    @property
    def intermediates(self) -> list[str]:
        products = self.products
        return [name for name in self.steps if name not in products]

    @property
    def analysis(self) -> list[str]:
        """The stages before the first solver."""
        return list(takewhile(lambda name: self.settings.stages[name].role != "scores", self.steps))

    @property
    def model_devices(self) -> set[tuple[str, str]]:
        """The kind of device and the precision of each pretrained model that runs."""
        sections = self.settings.sections
        steps = (self.steps[n] for n in self.steps if isinstance(sections.get(n), ModelSettings))
        return {(step.settings["device"], step.settings["precision"]) for step in steps}

    @property
    def wants_gpu(self) -> bool:
        """Not for models on the processor, which every worker can then run."""
        is_users = any(self.steps[name].gpu for name in self.settings.user_stages)
        return is_users or any(device == "cuda" for device, _ in self.model_devices)

    @property
    def class_names(self) -> list[str]:
        """Those that its objects may have."""
        step = self.steps.get("class_votes")
        return list(step.class_names.values()) if step else []

    def check_given(self, size: Size) -> None:
        """Refuse masks and corrections that fit neither the source nor the frames taken."""
        name, (start, stop) = self.source.name, self.span
        stop = min(filter(None, (stop, self.source.length)), default=None)
        for each in places_of(self.corrections):
            frame = start + each.frame * self.taken.step
            what = "a mask" if isinstance(each, Mask) else "a correction"
            if each.frame < 0 or (stop and frame >= stop):
                taken = f"{start} to {stop - 1}" if stop else f"from {start} on"
                raise UsageError(f"Frame {frame} has {what}, but the frames of {name} run {taken}.")
            if not lies_within(each, size):
                raise UsageError(
                    f"Frame {frame} has a correction outside the picture: {name} is "
                    f"{size[0]}×{size[1]}. Give X and Y in its own pixels."
                )
        for frame, mask in self.given_by_frame.items():
            if mask.shape != size[::-1]:
                raise UsageError(
                    f"The mask of frame {frame} is {mask.shape[1]}×{mask.shape[0]}, but {name} "
                    f"is {size[0]}×{size[1]}. Save the mask at the video's size."
                )


def describe(
    stage: str,
    version: int,
    settings: Mapping[str, Any],
    inputs: Mapping[str, str],
    arrays: Iterable[str],
) -> dict[str, Any]:
    """The attributes of a stored result: all that is needed to open it by its id alone."""
    return {
        "stage": stage,
        "version": version,
        "settings": dict(settings),
        "inputs": dict(inputs),
        "arrays": list(arrays),
    }
