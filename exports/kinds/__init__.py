"""The kinds of export. Each is one declaration, which imports slow libraries only as it writes."""

from ..kind import ExportKind
from . import coco, events, masks, matted, mot, preview, reconstruction, tracks, yolo

KINDS: dict[str, ExportKind] = {
    kind.name: kind
    for module in (masks, preview, matted, reconstruction, coco, yolo, mot, tracks, events)
    for kind in module.KINDS
}
MASKS = masks.MASKS
"""The kind that every run writes."""
