"""A correction changes only its own shot. So a result borrows the others from earlier results."""

from collections.abc import Iterator
from itertools import pairwise, starmap
from typing import Any

from ...store.keys import stage_of
from ...store.store import Store
from ..pipeline.steps import Pipeline, Step
from ..units import Timeline, Windows, covers, touches, union, without


def borrow_shots(pipeline: Pipeline, store: Store, timeline: Timeline) -> None:
    """Once the cuts and the idle stretches are known."""
    steps = [step for step in pipeline.steps.values() if step.family]
    if not (steps and timeline.cuts):
        return
    shots = list(starmap(range, pairwise([0, *timeline.cuts, timeline.length])))
    stored = store.result_ids(pipeline.video_key)
    for step in steps:
        result = store.result(step.id)
        done = union(result.done())
        lacking = [shot for shot in shots if not covers(done, shot)]
        continues = _continues(step, pipeline)
        for lender_id, described in _relatives(step, store, stored) if lacking else ():
            alike = [
                shot
                for shot in lacking
                if _agree(step, described, range(shot.stop) if continues else shot, timeline)
            ]
            lender = store.result(lender_id)
            has = union([*lender.own_pieces(), *(timeline.idle or ())]) if alike else []
            if lent := [shot for shot in alike if covers(has, shot)]:
                result.describe(step.description)
                result.borrow(lender, union(lent), step.writes, timeline.length)
                lacking = without(lacking, union(lent))


def _relatives(step: Step, store: Store, stored: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The results that differ from the step's only by corrections, with their descriptions."""
    others = (each for each in stored if stage_of(each) == step.name and each != step.id)
    for result_id in dict.fromkeys([step.uncorrected, *others]):
        result = store.result(result_id)
        described = result.description()
        is_relative = described and (
            result_id == step.uncorrected or described.get("family") == step.family
        )
        if described and is_relative and step.writes.keys() <= set(result.array_names()):
            yield result_id, described


def _continues(step: Step, pipeline: Pipeline) -> bool:
    """Whether a correction reaches it in later shots too, as it does the ids and their readers."""
    read = (pipeline.steps[name] for name in step.read_stages)
    is_chained = isinstance(step.unit, Windows) and step.unit.chain == "forward"
    return is_chained or any(_continues(each, pipeline) for each in read if each.corrections)


def _agree(step: Step, described: dict[str, Any], shot: range, timeline: Timeline) -> bool:
    """Whether the step would compute in this shot what the described result holds."""
    if step.skips_idle != ("skips" in described) and touches(timeline.idle or (), shot):
        return False
    ours, theirs = step.correction_keys, described.get("corrections", [])
    return [each for each in ours if each[0] in shot] == [e for e in theirs if e[0] in shot]
