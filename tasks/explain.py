"""What a run would compute, and why."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..store.result import DamagedError
from ..store.store import Store
from .plan import survey
from .recipe import Recipe


@dataclass(frozen=True)
class Forecast:
    stage: str
    cached: int
    missing: int | None
    """Frames. None until the video has been decoded, since headers cannot be trusted."""
    reason: str


def explain(recipe: Recipe, store: Store) -> list[Forecast]:
    progress = survey(recipe, store)
    length = progress.timeline.length if progress.timeline.complete else None
    stored = []
    for result_id in store.result_ids(recipe.footage.key):
        with suppress(DamagedError):
            stored.append(store.result(result_id).attributes())

    forecasts = []
    for name, wanted in recipe.attributes.items():
        cached = progress.frames_done(recipe.ids[name])
        if progress.finished(recipe.ids[name]):
            reason = "stored"
        elif cached:
            reason = "unfinished"
        else:
            differences = [_differences(wanted, old) for old in stored if old["stage"] == name]
            reason = "; ".join(min(differences, key=len, default=[])) or "not stored yet"
        forecasts.append(Forecast(name, cached, length and length - cached, reason))
    return forecasts


def _differences(new: dict[str, Any], old: dict[str, Any]) -> list[str]:
    if old["version"] != new["version"]:
        return ["its algorithm has changed"]
    settings = [
        f"{new['stage']}.{name} is {value}, was {old['settings'].get(name)}"
        for name, value in new["settings"].items()
        if value != old["settings"].get(name)
    ]
    inputs = [
        f"new {(new['inputs'].get(name) or name).rpartition('/')[2].partition('-')[0]}"
        for name in new["inputs"] | old["inputs"]
        if new["inputs"].get(name) != old["inputs"].get(name)
    ]
    return settings + inputs
