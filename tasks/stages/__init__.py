"""The built-in stages. Each method's file has its settings and its declarations."""

from typing import Any

from ..stage import Stage
from . import focus, hu, zhang
from .best import candidates, choices, infill, keyframes, touch_up, tracks
from .common import classes, flow, frames, idle, objects, quality
from .corrections import id_edits, selection
from .default import background, camera, consensus, evidence, looks, probes, subtraction

STAGES: dict[str, Stage[Any]] = {
    stage.name: stage
    for module in (
        frames,
        idle,
        flow,
        hu,
        focus,
        zhang,
        background,
        probes,
        camera,
        evidence,
        looks,
        consensus,
        subtraction,
        selection,
        keyframes,
        candidates,
        choices,
        tracks,
        infill,
        touch_up,
        objects,
        classes,
        quality,
        id_edits,
    )
    for stage in module.STAGES
}
