"""The kinds of export. Each is one declaration, which imports slow libraries only as it writes."""

from ..kind import ExportKind
from . import (
    blur,
    coco,
    events,
    masks,
    matted,
    measurements,
    mot,
    movement,
    preview,
    reconstruction,
    removed,
    stages,
    swaps,
    tracks,
    yolo,
)

KINDS: dict[str, ExportKind] = {
    kind.name: kind
    for module in (
        *(masks, preview, matted, blur, removed, reconstruction, coco, yolo, mot),
        *(tracks, events, measurements, swaps, movement, stages),
    )
    for kind in module.KINDS
}
MASKS = masks.MASKS
"""The kind that every run writes."""
