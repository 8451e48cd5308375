"""Background subtraction, for the stretches of a video in which the camera stays in place."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import (  # noqa: F401
        background,
        comparison,
        idle,
        idle_stretches,
        lighting,
        outlines,
        specks,
        spot_checks,
        subtraction,
        verifying,
    )
else:
    __getattr__ = import_on_use(__name__)
