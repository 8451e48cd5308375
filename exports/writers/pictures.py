"""Exports that paint each frame, as a video with the source's sound or as a picture each."""

from pathlib import Path
from typing import Any

from ..frames import Paint
from ..kind import Export, Writing
from ..segmentation import Segmentation


def picture_writer(
    export: Export, path: Path, segmentation: Segmentation, paint: Paint, **encoding: Any
) -> Writing:
    """`encoding` has the fields of an `Encoding`."""
    if export.has_file_per_frame:
        from .stills import stills_writer

        yield stills_writer(export, path, paint)
        return
    from .encoding import Encoding, video_writer
    from .sound import Sound

    source = export.source
    with (
        Sound(source) as sound,
        video_writer(source, path, segmentation, paint, Encoding(**encoding), sound) as write,
    ):
        yield write
