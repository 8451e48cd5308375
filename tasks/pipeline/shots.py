"""Which result stores each shot of a corrected stage.

A shot is keyed by only the corrections that can change it. So an untouched shot lies in the
automatic result, and a further correction leaves the keys of the other shots as they were.
"""

from bisect import bisect_right
from itertools import groupby
from typing import NamedTuple

from ..units import Timeline, touches
from .steps import Pipeline, Step


class Home(NamedTuple):
    """Some frames of a stage, and the step whose result stores them."""

    frames: range
    step: Step


def homes_of(pipeline: Pipeline, timeline: Timeline) -> dict[str, list[Home]]:
    """By stage and in order, for the frames that lie in another result than the stage's own."""
    if not timeline.cuts or timeline.idle is None:
        return {}
    bounds, idle = [0, *timeline.cuts, timeline.length], timeline.idle
    joined = {}

    def shots_around(step: Step, frames: range) -> range:
        """A block may lie across a cut. It then has the corrections of both shots."""
        start = bounds[bisect_right(bounds, frames.start) - 1] if step.depends_on == "shot" else 0
        return range(start, bounds[bisect_right(bounds, frames[-1])])

    def home_step(step: Step, shots: range) -> Step:
        corrections = [each for each in step.corrections if each.frame in shots]
        has_idle = touches(idle, shots)
        marks_skip_idle = step.skips_idle or not has_idle
        if (key := (*map(id, corrections), marks_skip_idle)) not in joined:
            joined[key] = pipeline.steps_with(corrections, marks_skip_idle)
        home = joined[key].get(step.name) or joined[key][step.corrects]
        return step if has_idle and home.skips_idle != step.skips_idle else home

    def homes(step: Step) -> list[Home]:
        found: list[Home] = []
        pieces = (piece.frames for piece in step.split(timeline))
        for shots, group in groupby(pieces, lambda frames: shots_around(step, frames)):
            run, home = list(group), home_step(step, shots)
            first = found.pop().frames if found and found[-1].step.id == home.id else run[0]
            found.append(Home(range(first.start, run[-1].stop), home))
        return [home for home in found if home.step.id != step.id]

    by_shot = (s for s in pipeline.steps.values() if s.corrections and s.depends_on != "video")
    return {step.name: homes(step) for step in by_shot}
