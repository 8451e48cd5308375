"""What a run would compute, and why."""

from dataclasses import dataclass
from typing import Any

from ...store.keys import stage_of
from ...store.store import Store
from ..pipeline.steps import Pipeline
from ..scheduling.plan import Planner
from ..scheduling.progress import Progress


@dataclass(frozen=True)
class Forecast:
    stage: str
    cached: int
    missing: int | None
    """Frames. None until the video has been decoded, since headers cannot be trusted."""
    reason: str


def explain(pipeline: Pipeline, store: Store) -> list[Forecast]:
    progress = Progress(pipeline, store)
    length = progress.timeline.length if progress.timeline.complete else None
    current = {step.id for step in pipeline.steps.values()}
    others = (each for each in store.result_ids(pipeline.video_key) if each not in current)
    described = (store.result(each).description() for each in others)
    stored = [attributes for attributes in described if attributes]
    needed = pipeline.steps
    if progress.has_timeline:
        needed = Planner(progress).needed(progress.goals(pipeline.products))

    forecasts = []
    for name, step in pipeline.steps.items():
        cached = progress.frames_done(name)
        if name not in needed and not progress.finished(name):
            forecasts.append(Forecast(name, cached, 0, "not needed for the result"))
            continue
        if progress.finished(name):
            reason = "stored"
        elif cached:
            reason = "unfinished"
        else:
            earlier = (old for old in stored if old["stage"] == name)
            differences = [_differences(step.description, old) for old in earlier]
            reason = "; ".join(min(differences, key=len, default=[])) or "not stored yet"
        forecasts.append(Forecast(name, cached, length and length - cached, reason))
    return forecasts


def _differences(new: dict[str, Any], old: dict[str, Any]) -> list[str]:
    if old["version"] != new["version"]:
        return ["its algorithm has changed"]
    settings = [
        f"{new['stage']}.{name} is {value}, was {old['settings'].get(name)}"
        for name, value in new["settings"].items()
        if value != old["settings"].get(name, value)
    ]
    inputs = [
        f"new {stage_of(new['inputs'].get(name) or old['inputs'][name])}"
        for name in new["inputs"] | old["inputs"]
        if new["inputs"].get(name) != old["inputs"].get(name)
    ]
    # A user's code and their flow files are in the key, but not in the description.
    return settings + inputs or ["its code, its files or the way they are read have changed"]
