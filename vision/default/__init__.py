"""The method of the presets `default` and `fast`."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import (  # noqa: F401
        activity,
        background,
        camera,
        consensus,
        cues,
        evidence,
        following,
        forest,
        motion,
        nodes,
        outline,
        persistence,
        picking,
        points,
        redrawing,
        rigidity,
        selection,
        spacetime,
        steadying,
        tracked,
    )
else:
    __getattr__ = import_on_use(__name__)
