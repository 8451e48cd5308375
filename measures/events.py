"""Events: the stretches of a video in which there are objects."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..configs.options import ExportOptions
from .classes import ObjectClasses

EVENT_COLUMNS = {
    "first_frame": int,
    "last_frame": int,
    "start": float,
    "end": float,
    "objects": int,
}
_CLASS_COLUMNS = dict.fromkeys(("classes", "class_counts", "confidences"), object)

_PAUSE = 10
"""An interval of more than this many usual ones is a pause in the recording."""
_TOLERANCE = 1e-6  # Seconds. Rounding must not decide whether a length reaches a setting.


class Event(NamedTuple):
    first_frame: int
    last_frame: int
    start: float
    end: float
    """Seconds at which the first frame appears and the last one goes."""
    ids: frozenset[int]

    @property
    def row(self) -> tuple[int, int, float, float, int]:
        return *self[:2], round(self.start, 6), round(self.end, 6), len(self.ids)


class _Span(NamedTuple):
    """`first` and `last` count the frames taken."""

    first: int
    last: int
    ids: set[int]


def find_events(
    frames: Sequence[int],
    times: np.ndarray,
    ids: Iterable[Collection[int]],
    options: ExportOptions = ExportOptions(),  # noqa: B008
) -> list[Event]:
    """The events, from each frame's number, its time in seconds and the objects that it shows.

    Frames with objects are joined over gaps, short events are dropped, and the rest are padded.
    Events that then share a frame become one.
    """
    ends = end_times(times)
    joined: list[_Span] = []
    for at, present in enumerate(ids):
        if len(present):
            near = joined and times[at] - ends[joined[-1].last] <= options.event_gap + _TOLERANCE
            _add(joined, _Span(at, at, set(present)), join=bool(near))

    padded: list[_Span] = []
    padding = options.event_padding + _TOLERANCE
    for first, last, present in joined:
        if ends[last] - times[first] >= options.min_event - _TOLERANCE:
            first = int(np.searchsorted(times, times[first] - padding))
            last = int(np.searchsorted(ends, ends[last] + padding, "right")) - 1
            _add(
                padded, _Span(first, last, present), join=bool(padded) and first <= padded[-1].last
            )
    return [
        Event(frames[first], frames[last], float(times[first]), float(ends[last]), frozenset(seen))
        for first, last, seen in padded
    ]


def event_rows(
    events: Iterable[Event], classes: ObjectClasses | None
) -> tuple[dict[str, type], Sequence[tuple[object, ...]]]:
    """The columns of their table, and its rows."""
    if classes is None:
        return EVENT_COLUMNS, [event.row for event in events]
    rows = [(*event.row, *_class_cells(event, classes)) for event in events]
    return EVENT_COLUMNS | _CLASS_COLUMNS, rows


def _class_cells(event: Event, classes: ObjectClasses) -> list[str | None]:
    """Its classes, the most frequent first, with each one's count and highest confidence."""
    found: dict[str, list[float]] = defaultdict(list)
    for name, confidence in sorted(classes[each] for each in event.ids if each in classes):
        found[name].append(confidence)
    names = sorted(found, key=lambda name: -len(found[name]))
    lists = names, [len(found[n]) for n in names], [max(found[n]) for n in names]
    return ["|".join(map(str, values)) or None for values in lists]


def _add(spans: list[_Span], span: _Span, *, join: bool) -> None:
    if join:
        spans[-1].ids.update(span.ids)
        spans[-1] = spans[-1]._replace(last=span.last)
    else:
        spans.append(span)


def end_times(times: np.ndarray) -> np.ndarray:
    """A frame lasts until the next. The last one, and any before a pause, last the usual time."""
    intervals = np.diff(times, append=np.inf)
    usual = np.median(intervals[:-1]) if len(times) > 1 else 0
    return times + np.where(intervals > _PAUSE * usual, usual, intervals)
