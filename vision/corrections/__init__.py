"""Applying the user's marks, and following them through a shot."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import (  # noqa: F401
        following,
        following_weights,
        judging,
        mending,
        nodes,
        picking,
        redrawing,
        selection,
    )
else:
    __getattr__ = import_on_use(__name__)
