"""What the preset `best` adds: outlines by a pretrained model."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import (  # noqa: F401
        candidates,
        carrying,
        choosing,
        detector,
        filling,
        following,
        grouping,
        objects,
        outlining,
        records,
        sam,
        views,
    )
else:
    __getattr__ = import_on_use(__name__)
