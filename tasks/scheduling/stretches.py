"""Working through a video a stretch at a time, so that its intermediates stay within a limit."""

from bisect import bisect_right
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from math import inf

from rich.filesize import decimal

from ...errors import InputError
from ..units import BLOCK, CORRECTED_SHOTS, Windows, touches, without
from .loop import Loop
from .plan import Part, Progress, starting_before

STRETCH_PER_WORKER = 120
"""Frames taken on at a time, when intermediates are dropped."""

MARGIN = 1.15
"""The frames to come may take this much more room than those that were measured."""

LOOK_AHEAD = 2500
"""Frames beyond a stretch whose needs are looked at, besides the widest margin of a window."""

LONG_WINDOW = 2 * STRETCH_PER_WORKER
"""The inputs of a longer window are computed a stretch at a time, even where there is room."""


@dataclass(frozen=True)
class Allowance:
    """How much one video's intermediates may take of the store, and which of them must stay."""

    size: float = inf
    spared: Mapping[str, list[range]] = field(default_factory=dict)
    """The frames that earlier runs stored, by stage."""
    per_idle_frame: float = 0
    """What each idle frame adds to the size: room that was set aside for its products."""
    frame_bytes: Mapping[str, float] = field(default_factory=dict)
    """As estimated before the run, by stage."""

    def room(self, progress: Progress) -> float:
        return self.size + self.per_idle_frame * sum(map(len, progress.timeline.idle or ()))


class Stretches:
    def __init__(self, loop: Loop, allowance: Allowance) -> None:
        self._loop, self._pipeline, self._allowance = loop, loop.pipeline, allowance
        self._frame_bytes: dict[str, float] = {}
        self._decoded_ahead: dict[range, str] = {}
        """Blocks that were decoded only for the inputs of a stage's windows, with that stage."""

    def complete(self) -> None:
        """Compute the products a stretch at a time, dropping intermediates once they are used."""
        products = self._pipeline.products
        while not (progress := self._loop.look()).finished(*products):
            self._loop.count_attempt(progress)
            if not progress.finished("shots"):
                self._loop.scan()
                continue
            self._check_room_for_corrections(progress)
            # The id edits wait for all ids, and would make one stretch of the whole video.
            missing = progress.missing(set(products) - {"id_edits"}) or progress.missing(products)
            self._measure(progress)
            self._drop_unneeded(progress, missing)
            progress = self._loop.look()
            goals = self._stretch(progress, missing)
            if window := self._window_to_split(progress, goals):
                goals = self._split(window)
            else:
                self._keep_frames(progress.involved(goals))
            self._loop.advance(self._loop.look(), goals)

    def _check_room_for_corrections(self, progress: Progress) -> None:
        """A corrected shot is solved as a whole, so no stretch of it can be dropped early."""
        pipeline, timeline, sizes = self._pipeline, progress.timeline, self._allowance.frame_bytes
        marked = {each.frame for each in pipeline.steps["masks"].corrections}
        held = (sizes.keys() & pipeline.intermediates) - {"frames"}
        skips_idle = pipeline.steps["masks"].skips_idle
        split = CORRECTED_SHOTS.split_active if skips_idle else CORRECTED_SHOTS.split
        for shot in (piece.frames for piece in split(timeline)):
            if len(shot) <= LONG_WINDOW or not any(frame in shot for frame in marked):
                continue
            parts = (
                progress.missing_within(held, shot)
                if progress.missing_within(["masks"], shot)
                else []
            )
            needed = sum(len(frames) * sizes[name] for name, frames in parts)
            if needed > self._allowance.room(progress):
                raise InputError(
                    f"{pipeline.source.name}: correcting a shot of {len(shot):,} frames takes "
                    f"{decimal(round(needed))}, which would exceed the store's limit. Take a part "
                    "with --frames, run `motionmask cache prune`, or raise --store-limit."
                )

    def _measure(self, progress: Progress) -> None:
        for name in self._pipeline.intermediates if self._allowance.size < inf else ():
            if count := progress.frames_stored(name):
                stored = self._loop.store.result(self._pipeline.steps[name].id).size()
                self._frame_bytes[name] = MARGIN * stored / count

    def _stretch(
        self, progress: Progress, missing: list[Part], held: Collection[Part] = ()
    ) -> list[Part]:
        """The first parts: as many as keep the workers busy, or as the allowance has room for."""
        start = min(frames.start for _, frames in missing)
        ahead = without([range(start, progress.timeline.length)], progress.timeline.idle or ())
        ends = (frame + BLOCK for active in ahead for frame in active[::BLOCK])
        most = STRETCH_PER_WORKER * self._loop.workers.count() // BLOCK
        stops = list(islice(chain(ends, [progress.timeline.length]), most))
        fitting = bisect_right(
            stops,
            self._allowance.room(progress),
            key=lambda at: self._size(progress, starting_before(at, missing), held),
        )
        return starting_before(stops[max(0, fitting - 1)], missing)

    def _size(self, progress: Progress, goals: list[Part], held: Collection[Part] = ()) -> float:
        """Bytes of our intermediates, stored or involved. An unmeasured stage counts as huge."""
        intermediates, spared = self._pipeline.intermediates, self._allowance.spared
        stored = (
            (name, frames)
            for name in intermediates
            for frames in progress.done[name]
            if not touches(spared.get(name, ()), frames)
        )
        parts = (p for p in {*progress.involved(goals), *held, *stored} if p[0] in intermediates)
        return sum(
            len(frames) * self._frame_bytes.get(name, inf) for name, frames in parts if frames
        )

    def _window_to_split(self, progress: Progress, goals: list[Part]) -> Part | None:
        """The next window, if the goals have no room, or if it is long and needs no frames."""
        is_tight = self._size(progress, goals) > self._allowance.room(progress)
        for window in progress.next_windows(goals):
            is_long = len(progress.context(window)) > LONG_WINDOW
            if is_tight or (is_long and not self._pipeline.steps[window[0]].reads_frames):
                return window
        return None

    def _split(self, window: Part) -> list[Part]:
        """The next of a window's inputs, with the frames behind dropped; or at last the window.

        Frames take the most room and the least time, so they are decoded again for later stages.
        """
        self._drop_passed_frames(window)
        progress = self._loop.look()
        inputs = progress.inputs(window)
        if self._pipeline.steps[window[0]].reads_frames:
            self._keep_frames(inputs)
        if not (missing := progress.still_missing(inputs)):
            return [window]
        portion = self._stretch(progress, missing, inputs)
        for block in progress.plan(portion).undecoded:
            if ("frames", block) not in inputs:
                self._decoded_ahead[block] = window[0]
        return portion

    def _drop_passed_frames(self, window: Part) -> None:
        """Of those decoded for this stage, all that neither this window nor the next one needs."""
        (stage, frames), progress = window, self._loop.look()
        coming = [part for part in progress.missing([stage]) if part[1].start >= frames.start]
        involved = progress.involved(coming[:2])
        needed = [
            block
            for block in progress.done["frames"]
            if self._decoded_ahead.get(block) != stage or ("frames", block) in involved
        ]
        self._loop.drop("frames", progress, needed, progress.timeline.length)

    def _keep_frames(self, parts: Collection[Part]) -> None:
        """Their decoder moves past them now, and could only return by starting anew."""
        for name, frames in parts:
            if name == "frames":
                self._decoded_ahead.pop(frames, None)

    def _drop_unneeded(self, progress: Progress, missing: list[Part]) -> None:
        """Delete the intermediates that no missing part will read, up to well beyond the first."""
        stop = min(frames.start for _, frames in missing)
        units = (step.unit for step in self._pipeline.steps.values())
        margin = max((unit.margin for unit in units if isinstance(unit, Windows)), default=0)
        involved = progress.involved(starting_before(stop + LOOK_AHEAD + margin, missing))
        for name in self._pipeline.intermediates:
            needed = [frames for stage, frames in involved if stage == name]
            self._loop.drop(name, progress, needed, stop + LOOK_AHEAD // 2)
