"""Algorithms that several methods share."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import (  # noqa: F401
        area,
        bars,
        blobs,
        boxes,
        classes,
        cues,
        flow,
        geometry,
        graph,
        matting,
        mincut,
        pace,
        painting,
        quality,
        regions,
        running,
        sampling,
        screen,
        shots,
        slic,
        smoothing,
        steadying,
        surround,
        thumbnails,
        turbopixels,
        union_find,
    )
else:
    __getattr__ = import_on_use(__name__)
