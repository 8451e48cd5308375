"""A video with each object in its own colour, for a browser."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...measures.crossings import find_crossings
from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation
from ..writers.pictures import picture_writer
from ..writers.tables import paths_of


@contextmanager
def _write(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    from ..overlay import draw_objects
    from ..places_overlay import PlacesOverlay

    lines, zones = export.options.lines, export.options.zones
    places = PlacesOverlay(lines, zones, segmentation.size)
    if lines:
        places.count(find_crossings(paths_of(export, segmentation), lines))

    def paint(frame: MaskedFrame) -> np.ndarray:
        picture = frame.picture
        if not frame.is_blank:
            picture = draw_objects(picture, frame.objects, frame.mask, class_of=frame.class_of)
        return places.drawn(picture, frame.index, frame.regions if zones else ())

    yield from picture_writer(export, path, segmentation, paint, quality=21, for_browser=True)


KINDS = [
    ExportKind(
        name="preview",
        summary="the overlay, as a video",
        formats=("mp4",),
        options=("lines", "zones"),
        needs=["ids", "pixels"],
        write=_write,
        version=2,
    )
]
