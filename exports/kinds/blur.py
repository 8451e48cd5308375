"""The video with what moves blurred beyond recognition."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..frames import MaskedFrame
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation
from ..writers.pictures import picture_writer

_CELLS = 3
"""What is left across an object: so many colours along its shorter side."""


@contextmanager
def _write(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    def paint(frame: MaskedFrame) -> np.ndarray:
        # A mask may lack a limb, or the whole object, for a frame or two.
        covered = frame.covered(export.options.margin, with_neighbours=True)
        return _hidden(frame.picture, covered) if covered.any() else frame.picture

    yield from picture_writer(export, path, segmentation, paint, quality=18)


def _hidden(picture: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Each part is shrunk to a few pixels. A mere blur could be undone."""
    import cv2

    _, parts, boxes, _ = cv2.connectedComponentsWithStats(covered.view(np.uint8))
    hidden = picture.copy()
    for number, (left, top, width, height, _) in enumerate(boxes[1:].tolist(), 1):
        box, shorter = np.s_[top : top + height, left : left + width], min(width, height)
        cells = [min(round(_CELLS * side / shorter), 2 * _CELLS) for side in (width, height)]
        coarse = cv2.resize(picture[box], cells, interpolation=cv2.INTER_AREA)
        smooth = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
        np.copyto(hidden[box], smooth, where=(parts[box] == number)[..., None])
    return hidden


KINDS = [
    ExportKind(
        name="blur",
        summary="what moves, made unrecognisable",
        formats=("mp4", "mov", "webm", "png"),
        options=["margin"],
        needs=["neighbours", "pixels"],
        write=_write,
    )
]
