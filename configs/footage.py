"""Settings of the stages that every preset starts with."""

from pydantic import Field

from .section import Section


class Frames(Section):
    """The size at which all stages work."""

    pixels: int = Field(default=854 * 480, ge=64 * 64, le=1920 * 1080)
    """Largest working size, as width times height. Exports always have the source's size."""

    enlarge: float = Field(default=1, ge=1, le=8)
    """Largest factor by which a small video is enlarged towards that size."""


class Shots(Section):
    """Where the cuts are. No stage looks across one."""

    change: float = Field(default=0.5, gt=0, le=2)
    """A cut leaves at least this share of the picture's contrast unexplained by motion."""

    suddenness: float = Field(default=2, ge=1, le=100)
    """A cut changes the picture at least this many times as much as the frames around it do."""


SECTIONS = {"frames": Frames, "shots": Shots}
