"""A place far into a video at which decoding can begin. It is apart so that no codec is loaded."""

from typing import NamedTuple


class Landmark(NamedTuple):
    """A key frame. Only decoding all before it tells its number exactly."""

    frame: int
    stamp: int
    """Its time, as the file stores it."""
