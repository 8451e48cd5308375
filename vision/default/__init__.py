"""The method of the presets `default` and `fast`."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import (  # noqa: F401
        activity,
        background,
        consensus,
        cues,
        evidence,
        forest,
        motion,
        nodes,
        outline,
        persistence,
        rigidity,
        spacetime,
        tracked,
    )
else:
    __getattr__ = import_on_use(__name__)
