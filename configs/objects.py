"""Settings of the stage that tells objects apart."""

from pydantic import Field

from .section import Section


class Objects(Section):
    """An id for each separate moving object, kept through a shot."""

    gap: float = Field(default=0.3, ge=0, le=10)
    """A piece this close to an object, as a share of the object's size, is part of it."""

    memory: int = Field(default=25, ge=1, le=100)
    """Frames for which a hidden object keeps its id."""


SECTIONS = {"objects": Objects}
