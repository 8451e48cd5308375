"""The stages of one video, each with its key."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal

import numpy as np

from ...configs.corrections import Correction, Mask
from ...errors import UsageError
from ...media.sources import OPEN_END, Size, Source
from ...store.keys import stage_of
from ...store.schema import Array
from ..model_settings import ModelSettings
from ..stage import Gate, Outputs
from ..stage_inputs import StageInputs
from ..stages.common.frames import Frames, working_size
from ..units import Piece, Timeline, Unit, Windows
from .corrections import (
    by_frame,
    lies_within,
    places_of,
)
from .settings import Settings

Span = tuple[int, int | None]
"""The first frame to take, and the one to stop at."""

ALL_FRAMES: Span = (0, None)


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
    reads: tuple[str, ...]
    """The stages whose pieces in its context must be stored before it runs."""
    skips_idle: bool = False
    decoded: bool = False
    timeline: str | None = None
    bytes_per_pixel: float = 0
    corrections: tuple[Correction, ...] = ()
    """Those on which its result depends, with their frames by index."""
    depends_on: Literal["shot", "earlier shots", "video"] = "video"
    """Where the corrections lie that can change one of its frames."""
    corrects: str | None = None
    """The stage whose arrays it repeats in a shot that has no corrections."""
    class_names: Mapping[int, str] = field(default_factory=dict)
    """What the numbers in its `category` stand for."""
    gate: Gate | None = None
    """With its `reads` by their stages' names."""

    def split(self, timeline: Timeline) -> list[Piece]:
        if not self.skips_idle:
            return self.unit.split(timeline)
        return [] if timeline.idle is None else self.unit.split_active(timeline)

    @property
    def idle_stride(self) -> int:
        """One in so many idle blocks is read. 0 if none is, or if it does not skip them."""
        return self.unit.idle_stride if self.skips_idle and isinstance(self.unit, Windows) else 0

    @property
    def description(self) -> dict[str, Any]:
        described = describe(self.name, self.version, self.settings, self.inputs, self.writes)
        if self.class_names:
            described["class_names"] = dict(self.class_names)
        return described | ({"skips": self.inputs["idle"]} if self.skips_idle else {})


@dataclass(frozen=True)
class Pipeline:
    source: Source
    footage: Sequence[str]
    """The key of its content, last. Before that, a joined recording's keys with fewer files."""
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
    products: Sequence[str]
    """The stages that every run completes and keeps. It computes others only for these."""
    steps_with: Callable[[Sequence[Correction], bool], Mapping[str, Step]]
    """The steps with only some of the corrections, and with whether those may skip idle frames."""
    steps_of_first: Callable[[int], Mapping[str, Step]]
    """The steps without corrections, were there only so many of its files."""
    corrections: tuple[Correction, ...] = ()
    """All of them in order, masks too, with their frames by index."""
    unskipped: "Pipeline | None" = None
    """With corrections that act in idle frames too. `settled` says when it takes over."""

    @property
    def video_key(self) -> str:
        """Its folder in the store, which a joined recording keeps as it grows."""
        return self.footage[0]

    @property
    def frames(self) -> Step:
        """The decoded frames, from which all other steps derive."""
        return self.steps["frames"]

    @property
    def masks(self) -> Step:
        return self.steps[stage_of(self.ids["masks"])]

    @property
    def working_size(self) -> Size:
        settings, source = Frames(**self.frames.settings), self.source
        return working_size(source.box.size, settings, source.survey.mover_side)

    @property
    def taken(self) -> range:
        """The source's number of each frame that is stored, were it long enough."""
        return range(self.span[0], OPEN_END, self.frames.settings["step"])

    @property
    def given_by_frame(self) -> dict[int, np.ndarray]:
        """The user's masks, by the source's frame numbers."""
        return {self.taken[offset]: mask for offset, mask in self.given.items()}

    @property
    def corrections_by_frame(self) -> list[Correction]:
        """Those that are no masks, by the source's frame numbers."""
        return [by_frame(e, self.taken) for e in self.corrections if not isinstance(e, Mask)]

    @property
    def intermediates(self) -> list[str]:
        return [name for name in self.steps if name not in self.products]

    @property
    def analysis(self) -> list[str]:
        """The stages before the first solver."""
        return list(takewhile(lambda name: self.settings.stages[name].role != "scores", self.steps))

    @property
    def gates(self) -> set[str]:
        """The stages that say where others are needed."""
        return {step.gate.stage for step in self.steps.values() if step.gate}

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
        steps = filter(None, map(self.steps.get, ("class_votes", "id_edits")))
        return [name for step in steps for name in step.class_names.values()]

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
