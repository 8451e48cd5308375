"""What a stage is. Planning, keys, resume, progress and the xarray view all derive from this."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..configs.section import Section
from ..store.schema import Array
from .units import Blocks, Unit

S = TypeVar("S", bound=Section)

Entry = Mapping[str, ArrayLike]
"""One frame of every array that a stage writes."""

Outputs = Iterable[Entry]
"""An entry for each frame of `Clip.frames`, in order."""


class Clip(Protocol):
    """All that a stage can see of a video: some frames of the stages that it reads."""

    @property
    def frames(self) -> range:
        """The frames to compute."""
        ...

    @property
    def context(self) -> range:
        """The frames that may be read: those to compute, and the unit's reach around them."""
        ...

    @property
    def carried(self) -> range:
        """Frames of the context that a chained window has solved already, to read and continue."""
        ...

    @property
    def source_size(self) -> tuple[int, int]:
        """Width and height before the frames were brought to working size."""
        ...

    def read(self, name: str, frame: int) -> np.ndarray:
        """One frame of an array named like "flow.forward". Read-only."""
        ...

    def stack(self, name: str, frames: range) -> np.ndarray:
        """Several frames of an array, along a new first axis."""
        ...

    def settings_of(self, stage: str) -> dict[str, Any]:
        """The settings with which one of the stages that it reads was computed."""
        ...

    def shot(self, frame: int) -> range:
        """The frames of the context that no cut parts from this one. Needs "shots"."""
        ...

    def given(self) -> dict[int, np.ndarray]:
        """The user's masks in the context by frame, boolean, at working size. Needs "given"."""
        ...


@dataclass(frozen=True)
class Stage(Generic[S]):
    name: str
    """Also the name of its section of the settings."""
    version: int
    """Raise it whenever the output changes: it is part of the key."""
    reads: tuple[str, ...]
    """Earlier stages by name or by role, and "given" for the user's masks."""
    writes: Mapping[str, Array]
    compute: Callable[[Clip, S], Outputs]
    unit: Callable[[S], Unit] = lambda _: Blocks()
    role: str | None = None
    """A second name, which stands for the latest stage of the preset that bears it."""
    pin: Callable[[S], S] = lambda settings: settings
    """Settles what the settings leave open, such as a model's revision, before they are keyed."""
    gpu: bool = False
    """Whether it belongs on a worker with a GPU, where there is one."""
