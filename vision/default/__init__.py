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
        forest,
        motion,
        outline,
        persistence,
        points,
        rigidity,
        spacetime,
        tracked,
    )
else:
    __getattr__ = import_on_use(__name__)
