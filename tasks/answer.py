"""What new marks make of their own frame, at once and from stored stages."""

from collections.abc import Sequence

import numpy as np

from ..configs.corrections import Box, Correction, Not, Point, Stroke
from ..media.exports import full_mask
from ..store.store import Store
from .exports import StoredSegmentation
from .pipeline import Pipeline


def answer_frame(
    pipeline: Pipeline, store: Store, frame: int, corrections: Sequence[Correction]
) -> np.ndarray:
    """A source frame's (y, x) bool mask at the source's size, with further corrections applied.

    `pipeline` is finished, and `corrections` are those made since. Only points, boxes and strokes
    on this frame count.
    """
    import cv2

    result = StoredSegmentation(store, pipeline.ids)
    automatic = full_mask(result, frame, result.size)
    _, blobs = cv2.connectedComponents(automatic.view(np.uint8))
    marks = [each for each in corrections if each.frame == frame]
    picks = any(isinstance(each, Point | Box) for each in marks)
    mask = (automatic & (not picks)).view(np.uint8)
    for each in marks:
        if isinstance(each, Stroke):
            path = np.array([*each.path, each.path[-1]], np.int32)
            cv2.polylines(mask, [path], False, [each.kind == "paint"], round(2 * each.radius) or 1)
        elif isinstance(each, Point | Not | Box):
            x, y = (each.width / 2, each.height / 2) if isinstance(each, Box) else (0, 0)
            if blob := blobs[int(each.y + y), int(each.x + x)]:
                mask[blobs == blob] = not isinstance(each, Not)
    return mask > 0
