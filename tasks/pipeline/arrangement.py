"""Where a user's stages go among those of a preset."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...errors import UsageError
from ..stage import Stage
from ..units import WholeVideo

RESERVED = ("frames", "idle", "given", "probes", "class_votes", "mask_quality", "preset", "stages")
"""Decoding writes the first three, and the last two have a meaning in config files."""

EXPORTED = {"shots": ("shot", "change", "time"), "masks": ("score", "mask"), "objects": ("id",)}
"""The arrays that the exports read."""


def arrange(preset: Sequence[Stage[Any]], own: Sequence[Stage[Any]]) -> dict[str, Stage[Any]]:
    """A stage replaces its namesake. A new one follows the last that it reads or stands in for."""
    stages = list(preset)
    for stage in own:
        _check_declaration(stage)
        names = [each.name for each in stages]
        if stage.name in names:
            index = names.index(stage.name)
            old = stages[index]
            stages[index] = replace(
                stage, role=stage.role or old.role, product=stage.product or old.product
            )
            continue
        after = {"shots", *stage.reads, stage.role or stage.name}
        index = 1 + max(i for i, each in enumerate(stages) if {each.name, each.role} & after)
        # New stages in the same place keep the order in which they were listed.
        while index < len(stages) and all(stages[index].name != each.name for each in preset):
            index += 1
        stages.insert(index, stage)
    _check_reads(stages)
    return {stage.name: stage for stage in stages}


def _check_declaration(stage: Stage[Any]) -> None:
    finds_cuts = (stage.name, stage.timeline, stage.unit) == ("shots", "cuts", WholeVideo())
    if (stage.timeline or "shots" in (stage.name, stage.role)) and not finds_cuts:
        raise UsageError(
            f'The stage {stage.name}: to find the cuts, give a stage name="shots", '
            'timeline="cuts" and unit=WholeVideo(). No other stage of your own has a timeline.'
        )
    if stage.takes or stage.corrects:
        raise UsageError(
            f"The stage {stage.name}: `takes` and `corrects` are for built-in stages. "
            "Read `given` for the masks, and `inputs.corrections` for the rest."
        )
    for name in filter(None, (stage.name, stage.role)):
        if name in RESERVED:
            raise UsageError(f"A stage of your own cannot be called {name}, or stand in for it.")
        if missing := [array for array in EXPORTED.get(name, ()) if array not in stage.writes]:
            raise UsageError(f"The stage {stage.name} must write {missing[0]}, as {name} does.")
        if name == "objects" and not {"masks", "objects"} & set(stage.reads):
            raise UsageError(f"The stage {stage.name} must read masks, as objects does.")


def _check_reads(stages: Sequence[Stage[Any]]) -> None:
    earlier = ["given"]
    for stage in stages:
        if unknown := [name for name in stage.reads if name not in earlier]:
            raise UsageError(
                f"The stage {stage.name} reads {unknown[0]}, but no stage before it has that name. "
                f"It can read {', '.join(dict.fromkeys(earlier))}."
            )
        earlier += filter(None, (stage.name, stage.role))
