"""The built-in stages. Each method's file has its settings and its declarations."""

from typing import Any

from ..stage import Stage
from . import (
    classes,
    common,
    default,
    fixed,
    focus,
    frames,
    hu,
    id_edits,
    idle,
    infill,
    keyframes,
    objects,
    selection,
    tracks,
    zhang,
)

STAGES: dict[str, Stage[Any]] = {
    stage.name: stage
    for module in (
        frames,
        idle,
        common,
        hu,
        focus,
        zhang,
        default,
        fixed,
        selection,
        keyframes,
        tracks,
        infill,
        objects,
        classes,
        id_edits,
    )
    for stage in module.STAGES
}
