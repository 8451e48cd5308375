"""A video with each object in its own colour, for a browser."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation


@contextmanager
def _write(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    from ..overlay import draw_objects
    from ..writers.encoding import Encoding, video_writer
    from ..writers.sound import Sound

    def paint(frame: MaskedFrame) -> np.ndarray:
        if frame.is_blank:
            return frame.picture
        return draw_objects(frame.picture, frame.objects, frame.mask, class_of=frame.class_of)

    encoding = Encoding(quality=21, for_browser=True)
    with (
        Sound(export.source) as sound,
        video_writer(export.source, path, segmentation, paint, encoding, sound) as write,
    ):
        yield write


KINDS = [
    ExportKind(
        name="preview",
        summary="the overlay, as a video",
        formats=("mp4",),
        needs=["ids", "pixels"],
        write=_write,
        version=2,
    )
]
