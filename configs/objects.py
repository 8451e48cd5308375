"""Settings of the stage that tells objects apart."""

from pydantic import Field

from .section import Section


class Objects(Section):
    """An id for each separate moving object, kept through a shot."""

    gap: float = Field(default=0.3, ge=0, le=10)
    """A piece this close to an object, as a share of the object's size, is part of it."""

    memory: int = Field(default=25, ge=1, le=250)
    """Frames for which a hidden object keeps its id."""

    window: int = Field(default=240, ge=8, le=1000)
    """Frames in one job. A job looks back over `memory` frames, or a quarter of this if less."""


SECTIONS = {"objects": Objects}
