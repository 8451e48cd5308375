"""A preset applied to one video: its stages, each with a key."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from ..configs.footage import Frames
from ..configs.schema import Settings
from ..configs.section import Section
from ..errors import UsageError
from ..store.keys import key_of, key_of_array
from .footage import Footage
from .stage import Stage
from .stages import STAGES
from .stages.footage import FRAMES_ARRAYS, FRAMES_VERSION
from .units import Windows


@dataclass(frozen=True)
class Step:
    """A stage with its settings and inputs, which fix its result."""

    stage: Stage[Any]
    settings: Section
    inputs: Mapping[str, str]
    """The id of each result that it reads, by the name under which it reads it."""
    id: str

    @property
    def name(self) -> str:
        return self.stage.name

    @property
    def attributes(self) -> dict[str, Any]:
        return describe(
            self.name, self.stage.version, self.settings, self.inputs, self.stage.writes
        )


@dataclass(frozen=True)
class Recipe:
    footage: Footage
    frames_settings: Frames
    given: Mapping[int, np.ndarray]
    """The user's masks at the source's size, by frame counted from the first one taken."""
    steps: Mapping[str, Step]
    """The stages after `frames`, in order."""
    ids: Mapping[str, str]
    """The id of every result, by stage name and by role."""

    @property
    def stage_names(self) -> list[str]:
        return ["frames", *self.steps]

    @property
    def attributes(self) -> dict[str, dict[str, Any]]:
        """What each stage's result says about itself."""
        frames = describe("frames", FRAMES_VERSION, self.frames_settings, {}, FRAMES_ARRAYS)
        return {"frames": frames} | {name: step.attributes for name, step in self.steps.items()}

    @property
    def products(self) -> list[str]:
        """The stages that exports read."""
        return [name for name in ("shots", "masks", "objects") if name in self.steps]

    @property
    def intermediates(self) -> list[str]:
        return [name for name in self.stage_names if name not in self.products]

    @property
    def analysis(self) -> list[str]:
        """The stages before the first solver."""
        early = takewhile(lambda step: step.stage.role != "scores", self.steps.values())
        return ["frames", *(step.name for step in early)]

    @property
    def wants_gpu(self) -> bool:
        return any(step.stage.gpu for step in self.steps.values())

    def check_given(self, size: tuple[int, int], source_length: int | None) -> None:
        """Refuse masks of another size than the source, or of frames that are not taken."""
        name, (start, stop) = self.footage.name, self.footage.span
        stop = min(filter(None, (stop, source_length)), default=None)
        for offset, mask in self.given.items():
            frame = start + offset
            if offset < 0 or (stop and frame >= stop):
                taken = f"{start} to {stop - 1}" if stop else f"from {start} on"
                raise UsageError(f"Frame {frame} has a mask, but the frames of {name} run {taken}.")
            if mask.shape != size[::-1]:
                raise UsageError(
                    f"The mask of frame {frame} is {mask.shape[1]}×{mask.shape[0]}, but {name} "
                    f"is {size[0]}×{size[1]}. Save the mask at the video's size."
                )


def make_recipe(
    footage: Footage,
    settings: Settings,
    *,
    given: Mapping[int, np.ndarray] | None = None,
    replacements: Mapping[str, tuple[Stage[Any], str]] | None = None,
    until: str | None = None,
) -> Recipe:
    """Work out every key.

    `given` has the user's masks by source frame. `replacements` has stages that bring their data
    from outside, each with that data's key. Stages after `until` are left out.
    """
    video = footage.key

    def identify(name: str, *parts: Any) -> str:
        return f"{video}/{name}-{key_of(video, name, *parts)}"

    sections = dict(settings.sections)
    frames_settings = sections.pop("frames")
    assert isinstance(frames_settings, Frames)
    ids = {"frames": identify("frames", FRAMES_VERSION, frames_settings.model_dump(), footage.span)}
    masks = {frame - footage.span[0]: mask for frame, mask in sorted((given or {}).items())}
    if masks:
        keys = [(frame, key_of_array(mask)) for frame, mask in masks.items()]
        ids["given"] = identify("given", ids["frames"], keys)

    steps = {}
    for name, section in sections.items():
        if until in ids:
            break
        stage, outside_key = (replacements or {}).get(name, (STAGES[name], None))
        section = stage.pin(section)
        inputs = {read: ids[read] for read in stage.reads if read != "given" or masks}
        # The frames fix the length and size of every result, and the cuts fix its windows.
        inputs["frames"] = ids["frames"]
        if isinstance(stage.unit(section), Windows):
            inputs["shots"] = ids["shots"]
        content = outside_key or section.model_dump(mode="json")
        steps[name] = Step(stage, section, inputs, identify(name, stage.version, content, inputs))
        ids[name] = ids[stage.role or name] = steps[name].id
    return Recipe(footage, frames_settings, masks, steps, ids)


def describe(
    stage: str,
    version: int,
    settings: Section | None,
    inputs: Mapping[str, str],
    arrays: Iterable[str],
) -> dict[str, Any]:
    """The attributes of a stored result: all that is needed to open it by its id alone."""
    values = settings.model_dump(mode="json") if settings else {}
    return {
        "stage": stage,
        "version": version,
        "settings": values,
        "inputs": dict(inputs),
        "arrays": list(arrays),
    }
