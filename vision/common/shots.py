"""Finding where a video's shots end: at cuts, dissolves and fades, but not at flashes."""

from collections import deque
from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .thumbnails import CONTRAST_FLOOR, UNLIKE, Matcher, Thumbnail, is_blend

NEIGHBOUR_FRAMES = 4
"""Frames to either side with which a change is compared."""

PAUSE = 10
"""The change of a frame before which the recording has stopped. No pictures differ so much."""

_FLASH_FRAMES, _FLASH_GAIN = 3, 15
"""The longest flash, and the grey levels by which it is brighter than the frames around it."""
_HALF_SPANS = (2, 4, 8, 16, 24)
"""Frames from the middle of a dissolve to those that it may blend."""
_FADED = 0.2
"""What a fade leaves of a picture's contrast, and of its distance from black or white."""


class ChangeMeter:
    """How much each frame differs from the one before, as a `Matcher` measures it.

    The middle of a dissolve or a fade gets the change between its ends, and a flash that between
    the frames around it.
    """

    def __init__(self) -> None:
        self.changes: list[float] = []
        """Later frames may revise them."""
        self._matcher = Matcher()
        self._seen: deque[Thumbnail] = deque(maxlen=2 * max(_HALF_SPANS) + 1)
        self._blended: list[int] = []
        """The frames of the latest dissolve that are about half of either shot."""
        self._fade: tuple[Thumbnail, range] | None = None
        """During a fade: the picture before it, and its faded frames so far."""

    def add(self, images: Iterable[np.ndarray]) -> bool:
        """The next RGB frames. Returns whether a shot may have ended."""
        has_ended = False
        for image in images:
            latest, change = Thumbnail.of(len(self.changes), image), 0
            if self._seen:
                change, shift = self._matcher.compare(self._seen[-1], latest)
                latest.place = self._seen[-1].place + shift
            self._seen.append(latest)
            self.changes.append(change)
            if change > UNLIKE:
                has_ended = True
                self._bridge_flash()
            has_ended |= self._find_fade() or self._find_dissolve()
        return has_ended

    def skip(self, count: int, last: np.ndarray) -> None:
        """So many frames in which nothing happens. They get 0."""
        self.changes += [0] * count
        self._seen.clear()
        self._seen.append(Thumbnail.of(len(self.changes) - 1, last))

    def _bridge_flash(self) -> None:
        """If the latest frame is like one before some brighter frames, the shot goes on."""
        *earlier, after = list(self._seen)[-_FLASH_FRAMES - 2 :]
        for at, before in enumerate(earlier[:-1]):
            flash = earlier[at + 1 :]
            least = max(before.brightness, after.brightness) + _FLASH_GAIN
            is_bright = all(each.brightness > least for each in flash)
            if is_bright and (change := self._matcher.compare(before, after)[0]) < UNLIKE:
                self.changes[before.frame + 1 :] = [change] * (len(flash) + 1)
                return

    def _find_fade(self) -> bool:
        """Whether another picture has just come out of black or white."""
        latest = self._seen[-1]
        before, faded = self._fade or (max(self._seen, key=lambda each: each.contrast), None)
        if _has_faded(before, latest):
            self._fade = before, range(faded.start if faded else latest.frame, latest.frame + 1)
        elif faded and latest.contrast > min(before.contrast / 2, 2 * CONTRAST_FLOOR):
            self._fade = None
            if (change := self._matcher.compare(before, latest)[0]) > UNLIKE:
                self._make_cut(faded, change)
                return True
        return False

    def _find_dissolve(self) -> bool:
        """Whether a recent frame is a blend of the latest and an earlier one that is unlike it."""
        seen = self._seen
        for half in (each for each in _HALF_SPANS if 2 * each < len(seen)):
            before, middle, after = seen[-2 * half - 1], seen[-half - 1], seen[-1]
            if not is_blend(before, middle, after):
                continue
            blended = self._blended if max(self._blended, default=-1) >= before.frame else []
            has_cut = not blended and max(self.changes[before.frame + 1 :]) > UNLIKE
            if not has_cut and (change := self._matcher.compare(before, after)[0]) > UNLIKE:
                self._blended = [*blended, middle.frame]
                self._make_cut(range(min(self._blended), max(self._blended) + 1), change)
                return True
        return False

    def _make_cut(self, frames: range, change: float) -> None:
        """In their middle. Large changes around it would hide it, or be cuts themselves."""
        around = slice(max(frames.start - NEIGHBOUR_FRAMES, 0), frames.stop + NEIGHBOUR_FRAMES)
        self.changes[around] = [min(each, UNLIKE / 2) for each in self.changes[around]]
        self.changes[frames[len(frames) // 2]] = change


def number_shots(changes: np.ndarray, *, change: float, suddenness: float) -> np.ndarray:
    """Each frame's shot, from 0. A cut is a change that is both large and sudden."""
    around = sliding_window_view(np.pad(changes, NEIGHBOUR_FRAMES), 2 * NEIGHBOUR_FRAMES + 1)
    # The second largest, so that one other cut close by does not hide this one.
    usual = np.sort(np.delete(around, NEIGHBOUR_FRAMES, axis=1), axis=1)[:, -2]
    return np.cumsum((changes >= change) & (changes >= suddenness * usual) | (changes == PAUSE))


def _has_faded(before: Thumbnail, after: Thumbnail) -> bool:
    is_near_end = any(
        abs(after.brightness - end) < _FADED * abs(before.brightness - end) for end in (0, 255)
    )
    return is_near_end and after.contrast < _FADED * before.contrast
