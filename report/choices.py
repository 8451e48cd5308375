"""Why `best` kept or dropped each candidate, as a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..configs.load import read_fitted
from ..media.area import Box
from ..store.result import Result
from ..vision import best
from .tables import Table

MOST_CANDIDATES = 60
_REASONS = 2


@dataclass
class _Listed:
    first: int
    last: int
    slot: int
    area: float = 0


def choices_table(results: Mapping[str, Result], frames: Sequence[int], box: Box) -> Table | None:
    """Of the largest candidates. `results` are by stage, and `frames` are the source's."""
    proposals, choices = results["candidates"], results["choices"]
    counts = proposals.read("count", range(len(frames)))
    listed: dict[int, _Listed] = {}
    for index in np.flatnonzero(counts).tolist():
        numbers, boxes = choices.read("candidate", [index])[0], proposals.read("box", [index])[0]
        for slot in np.flatnonzero(numbers).tolist():
            each = listed.setdefault(int(numbers[slot]), _Listed(index, index, slot))
            each.last, each.area = index, each.area + np.ptp(boxes[slot].reshape(2, 2), 0).prod()
    if not listed:
        return None
    names, weights = results["detections"].attributes()["class_names"], read_fitted("choosing")
    cells = proposals.layout("mask").chunk_shape[-1]

    def row(each: _Listed) -> list[str]:
        def read(result: Result, array: str) -> np.ndarray:
            return result.read(array, [each.first])[0, each.slot]

        name = names.get(str(read(proposals, "category")), "")
        x, y = read(proposals, "box").reshape(2, 2).mean(axis=0) / cells * box.size + box[:2]
        reasons = best.choosing.reasons(read(choices, "record"), name, weights)
        own = weights[best.choosing.kind_of(name)]["weight"]
        return [
            name or "a blob",
            f"{frames[each.first]} to {frames[each.last]}",
            f"{x:.0f},{y:.0f}",
            "kept" if read(choices, "object") else "dropped",
            f"{read(choices, 'log_odds'):+.1f}",
            *(_strongest(reasons, own, sign) for sign in (1, -1)),
        ]

    largest = sorted(listed.values(), key=lambda each: -each.area)[:MOST_CANDIDATES]
    title = "Candidates, as chosen before any correction or --always"
    title += f": the largest {len(largest)} of {len(listed)}" * (len(largest) < len(listed))
    headings = ["candidate", "frames", "first at", "verdict", "score", "for it", "against it"]
    return Table(title, headings, list(map(row, largest)))


def _strongest(reasons: Mapping[str, float], weights: Mapping[str, float], sign: int) -> str:
    """As in "believed to move +1.2; small +0.4"."""
    ranked = sorted(reasons, key=lambda cue: -sign * reasons[cue])[:_REASONS]
    return "; ".join(
        f"{best.records.CUES[cue][sign * weights[cue] > 0]} {reasons[cue]:+.1f}"
        for cue in ranked
        if sign * reasons[cue] >= 0.05
    )
