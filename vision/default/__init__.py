"""The method of the presets `default` and `fast`."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import (  # noqa: F401
        background,
        camera,
        consensus,
        evidence,
        forest,
        motion,
        outline,
        persistence,
        spacetime,
    )
else:
    __getattr__ = import_on_use(__name__)
