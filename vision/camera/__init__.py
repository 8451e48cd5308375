"""The camera's motion between frames, and the point tracks that show it."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import (  # noqa: F401
        alignment,
        fit,
        kind,
        plates,
        residuals,
    )
else:
    __getattr__ = import_on_use(__name__)
