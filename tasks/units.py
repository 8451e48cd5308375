"""How a stage's work is cut into pieces."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, starmap
from math import ceil
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from ..media.analysed import AnalysedFrame

BLOCK = 8
"""Frames in a block. Blocks are aligned by index, so no result depends on who computes it."""

FlowOrigin = Literal["preset", "settings", "user"]
"""Built in with the preset's settings, built in with others, or the user's own files or stage."""


@dataclass(frozen=True)
class Piece:
    frames: range
    """The frames that it writes."""
    context: range
    """The frames that it reads of other stages."""
    carried: range = range(0)
    """The frames that it reads of its own stage."""
    gap: int = 1
    """Frames in each step of its reach."""
    flow_origin: FlowOrigin = "preset"


@dataclass(frozen=True)
class Timeline:
    """What is known of a video so far."""

    length: int
    """Frames decoded."""
    complete: bool = True
    """Whether those are all."""
    cuts: Sequence[int] | None = None
    """The first frames of all shots but the first, once they are known."""
    given: Sequence[int] = ()
    """The frames whose masks the user gave."""
    idle: Sequence[range] | None = ()
    """The idle stretches, in order, once they are known. Each is whole blocks."""

    @property
    def active(self) -> list[range]:
        return without([range(self.length)], self.idle or ())

    def sampled(self, stride: int) -> list[range]:
        """The active frames, and every `stride`th block of the idle ones."""
        video = range(self.length)
        return union([*self.active, *(video[at : at + BLOCK] for at in video[:: stride * BLOCK])])


@dataclass(frozen=True)
class Blocks:
    """Runs of `BLOCK` frames, which also read `reach` frames to either side."""

    reach: int = 0
    follows_pace: bool = False
    """Whether it reaches further in slow motion: by `reach` steps of `gap` frames."""
    gap: int = 1
    flow_origin: FlowOrigin = "preset"
    """The pipeline sets these two."""

    def split(self, timeline: Timeline) -> list[Piece]:
        video, reach = range(timeline.length), self.reach * self.gap
        return [
            Piece(
                frames=video[start : start + BLOCK],
                context=video[max(0, start - reach) : start + BLOCK + reach],
                gap=self.gap,
                flow_origin=self.flow_origin,
            )
            for start in video[::BLOCK]
            if timeline.complete or start + BLOCK + reach <= timeline.length
        ]

    def split_active(self, timeline: Timeline) -> list[Piece]:
        """Only the blocks that are not idle, which reach into no idle frame."""
        reach = self.reach * self.gap
        return [
            Piece(
                frames=active[start : start + BLOCK],
                context=active[max(0, start - reach) : start + BLOCK + reach],
                gap=self.gap,
                flow_origin=self.flow_origin,
            )
            for active in timeline.active
            for start in range(0, len(active), BLOCK)
        ]


@dataclass(frozen=True)
class Windows:
    """Overlapping runs of at most `length` frames that never cross a cut.

    Each writes its middle and only reads its margins. Windows run side by side unless chained:
    "forward" scans the whole video from its start, and "from given" scans outwards from the user's
    masks, in the shots that have any. After a cut, "forward" carries only the last frame.
    """

    length: int
    margin: int
    chain: Literal["forward", "from given"] | None = None
    idle_stride: int = 0
    """If set, an idle stretch ends no window, and one in so many of its blocks is read."""
    spans_idle: int = 0
    """An idle stretch of fewer frames ends no window, and is not read."""
    anchored: bool = False
    """Whether all but a shot's last two have the full length, so that more frames move no other."""

    def split(self, timeline: Timeline) -> list[Piece]:
        return self._split(timeline, ())

    def split_active(self, timeline: Timeline) -> list[Piece]:
        """Without `idle_stride`, an idle stretch parts the windows as a cut does.

        Within a shot, windows span one that is shorter than `spans_idle`, or if they are chained
        "forward", than their margin.
        """
        if not self.idle_stride:
            is_forward = self.chain == "forward"
            spanned = min(self.margin, self.length // 4) if is_forward else self.spans_idle
            ends = [range(at, at + 1) for at in (0, *(timeline.cuts or ()), timeline.length)]
            parting = [
                idle
                for idle in timeline.idle or ()
                if len(idle) >= spanned or touches(ends, range(idle.start, idle.stop + 1))
            ]
            return self._split(timeline, parting)
        active = timeline.active
        return [piece for piece in self.split(timeline) if touches(active, piece.frames)]

    def _split(self, timeline: Timeline, left_out: Sequence[range]) -> list[Piece]:
        if timeline.cuts is None:
            return []
        pieces, shots = [], starmap(range, pairwise([0, *timeline.cuts, timeline.length]))
        for shot in without(shots, left_out):
            origins = {"forward": [shot.start], "from given": timeline.given, None: []}[self.chain]
            pieces += _chain(self._cover(shot), [frame for frame in origins if frame in shot])
        return _chain_shots(pieces) if self.chain == "forward" else pieces

    def _cover(self, shot: range) -> list[Piece]:
        margin = min(self.margin, self.length // 4)
        # The first and last window spend no margin on the shot's ends.
        inner = len(shot) - 2 * margin
        stride = self.length - 2 * margin
        count = max(1, ceil(inner / stride))
        full = max(count - 2, 0) if self.anchored else 0
        rest, even = inner - full * stride, count - full
        borders = [stride * i for i in range(1, full + 1)]
        borders += [full * stride + rest * i // even for i in range(1, even)]
        edges = [0, *(margin + each for each in borders), len(shot)]
        return [
            Piece(shot[start:stop], shot[max(0, start - margin) : stop + margin])
            for start, stop in pairwise(edges)
        ]


@dataclass(frozen=True)
class WholeVideo:
    """One pass over all frames."""

    def split(self, timeline: Timeline) -> list[Piece]:
        video = range(timeline.length)
        return [Piece(video, video)] if timeline.complete else []

    split_active = split


class Scanner(Protocol):
    """Computes a stage from a video's blocks, as they are decoded."""

    def add(self, block: Sequence["AnalysedFrame"]) -> None: ...

    def is_active(self, frames: range) -> bool:
        """Whether any of these frames is known by now not to be idle."""
        ...

    def entries(self) -> Iterable[Mapping[str, ArrayLike]]:
        """The stage's output, once all blocks are added."""
        ...


@dataclass(frozen=True)
class Scan(WholeVideo):
    """The decoder's first pass, which also finds the video's length. A pipeline has at most one."""

    start: Callable[[tuple[int, int]], Scanner]
    """It takes the width and height of the part of the source that is analysed."""
    reach: int = 0
    """Frames around the active ones that are stored too, since the analysis will read them."""


CORRECTED_SHOTS = Windows(10**9, 0, spans_idle=100)
"""Whole shots. Only an idle stretch that outlasts the search for a picked object parts them."""

Unit = Blocks | Windows | WholeVideo


def overlap(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))


def union(ranges: Iterable[range]) -> list[range]:
    """The same frames as the fewest ranges, in order."""
    merged: list[range] = []
    for each in sorted(ranges, key=lambda each: each.start):
        if merged and each.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, each.stop))
        else:
            merged.append(each)
    return merged


def ranges_of(flags: np.ndarray) -> list[range]:
    """The `union` of the frames whose flag is set."""
    edges = np.flatnonzero(np.diff(flags, prepend=0, append=0)).reshape(-1, 2)
    return [range(*pair) for pair in edges.tolist()]


def covers(merged: Sequence[range], frames: range) -> bool:
    """Whether a `union` holds all these frames."""
    index = bisect_right(merged, frames.start, key=lambda each: each.start)
    return index > 0 and frames.stop <= merged[index - 1].stop


def touches(merged: Sequence[range], frames: range) -> bool:
    """Whether a `union` holds any of these frames."""
    index = bisect_right(merged, frames.start, key=lambda each: each.stop)
    return index < len(merged) and merged[index].start < frames.stop


def without(ranges: Iterable[range], merged: Sequence[range]) -> list[range]:
    """What is left of each of these ranges outside a `union`."""
    left = []
    for each in ranges:
        start, index = each.start, bisect_right(merged, each.start, key=lambda gap: gap.stop)
        while index < len(merged) and merged[index].start < each.stop:
            left.append(range(start, merged[index].start))
            start, index = merged[index].stop, index + 1
        left.append(range(start, each.stop))
    return [each for each in left if each]


def inside(ranges: Sequence[range], merged: Sequence[range]) -> list[range]:
    """What lies of each of these ranges within a `union`."""
    return without(ranges, without(ranges, merged))


def _chain(windows: list[Piece], origins: list[int]) -> list[Piece]:
    """Let each window without an origin continue its neighbour on the side of the nearest one."""
    roots = [i for i, window in enumerate(windows) if any(f in window.frames for f in origins)]
    if not roots:
        return windows

    def continued(i: int) -> Piece:
        root = min(roots, key=lambda root: abs(root - i))
        if root == i:
            return windows[i]
        neighbour = windows[i - 1 if root < i else i + 1]
        return replace(windows[i], carried=overlap(windows[i].context, neighbour.frames))

    return [continued(i) for i in range(len(windows))]


def _chain_shots(windows: list[Piece]) -> list[Piece]:
    """Let the first window of each shot continue from the last frame of the window before."""
    return windows[:1] + [
        replace(window, carried=window.carried or before.frames[-1:])
        for before, window in pairwise(windows)
    ]
