"""What a stage is. Keys, planning, resume, the report and the xarray view all derive from this."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import UnionType
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field

from ..store.schema import Array
from .stage_inputs import StageInputs
from .units import Blocks, Unit


class StageSettings(BaseModel):
    """The settings of one stage. The docstring under a field is its meaning, as users read it."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        # So that a default typed as 1 and a user's 1.0 give the same key.
        validate_default=True,
    )


class WindowSettings(StageSettings):
    """The settings of a stage that solves many frames at once."""

    window: int = Field(default=120, ge=8, le=1000)
    """Most frames solved together, margins included. Memory grows with it."""

    margin: int = Field(default=20, ge=1, le=250)
    """Frames read on either side of those solved. At most a quarter of the window is used."""


S = TypeVar("S", bound=StageSettings)

Entry = Mapping[str, ArrayLike]
"""One frame of every array that a stage writes."""

Outputs = Iterable[Entry]
"""An entry for each frame of `StageInputs.frames`, in order."""


class Gate(NamedTuple):
    """Says which of a stage's reads it can do without in some frames."""

    array: str
    """Named as for `StageInputs.read`, with one value for all frames of a piece."""
    reads: Sequence[str]
    """It reads these only where that value is not 0, and so they are computed only there."""

    @property
    def stage(self) -> str:
        return self.array.partition(".")[0]


@dataclass(frozen=True, kw_only=True)
class Stage(Generic[S]):
    name: str
    """Also the name of its section of the settings."""
    version: int = 1
    """Part of the key. Raise it whenever the output changes."""
    settings: type[S] | type[Any] = StageSettings
    reads: Sequence[str]
    """Earlier stages by name or by role, and "given" for the user's masks."""
    may_read: Sequence[str] = ()
    """Earlier stages that it reads if there are such. `StageInputs.has` tells."""
    gate: Gate | None = None
    """It counts if the stage also reads that array's stage."""
    writes: Mapping[str, Array]
    compute: Callable[[StageInputs, S], Outputs]
    unit: Unit | Callable[[S], Unit] = field(default_factory=Blocks)
    """How its work is cut into pieces, which may depend on its settings."""
    role: str | None = None
    """A second name. Later stages and the exports read the latest stage that bears it."""
    pin: Callable[[S], S] = lambda settings: settings
    """Settles what the settings leave open, such as a model's revision, before they are keyed."""
    class_names: Callable[[S], Mapping[int, str]] | None = None
    """Of a detector: what the numbers in its `category` stand for, given its pinned settings."""
    gpu: bool = False
    """Whether it belongs on a worker with a GPU, where there is one."""
    skips_idle: bool = False
    """Whether it holds zeros in idle frames, which are then neither computed nor stored."""
    product: bool = False
    """Whether runs always compute it and never drop it, as they do a stage that nothing reads."""
    within_shot: bool = False
    """Whether no correction in another shot changes it, except through a forward chain."""
    decoded: bool = False
    """Whether it reads only the frames of its own block, so that the decoder can feed it."""
    timeline: Literal["cuts", "idle"] | None = None
    """What the planner learns from it: the cuts from its `shot`, or the idle frames from `idle`."""
    bytes_per_pixel: float = 0.15
    """What it stores for each pixel of a working frame, compressed. For estimates only."""
    locates_change: bool = False
    """Whether it asks for `StageInputs.changed_box`."""
    takes: type | UnionType | None = None
    """The kinds of correction that it applies. Without any, it is left out."""
    corrects: str | None = None
    """The stage whose arrays it repeats in a shot that has none."""

    def __post_init__(self) -> None:
        # These become folders in the store, and parts of names such as "flow.forward".
        for name in (self.name, *self.writes):
            if not re.fullmatch(r"[a-zA-Z]\w*", name, re.ASCII):
                raise ValueError(
                    f"{name!r} cannot name a stage or array: use letters, digits or _."
                )
        if isinstance(self.reads, str):
            raise TypeError(f"{self.name}: `reads` is a list of stages, such as [{self.reads!r}].")
        if not (isinstance(self.settings, type) and issubclass(self.settings, StageSettings)):
            raise TypeError(f"{self.name}: `settings` must be a subclass of StageSettings.")

    def unit_for(self, settings: S) -> Unit:
        return self.unit(settings) if callable(self.unit) else self.unit
