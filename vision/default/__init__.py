"""The method of the presets `default`, `fast` and `semantic`."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import (  # noqa: F401
        consensus,
        features,
        forest,
        looks,
        network,
        outline,
        persistence,
        window,
    )
else:
    __getattr__ = import_on_use(__name__)
