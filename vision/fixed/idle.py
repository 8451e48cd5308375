"""Telling on small frames whether a fixed camera shows only the empty scene.

Each frame is compared with a model of the scene, and not with the frame before, so slow and resting
objects keep differing. The model follows the light, but takes in an object only after a long rest.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ..common import blobs
from ..common.boxes import bounding_box
from .lighting import relight
from .outlines import outline_votes
from .verifying import Verifier

_NOISE_FACTOR = 3
_MOST_NOISE = 5
"""Grey levels. Leaves and water differ by more, and an object could hide in them."""
_NOISE_RATE = 0.1
_EDGE_SHARE = 0.08
"""Of a pixel's contrast to its neighbours, by which compression and vibration may change it."""
_STRONG_EDGE = 30
_SATURATED = 240
_DRIFT = 0.5
"""Grey levels by which a pixel of the scene may change in a block, besides the light."""
_SETTLING = 48
"""Frames for which a region must differ, before it is judged to be at rest."""
_STAYS_CALM = 512
"""Frames for which a scene counts as calm, after nothing has differed for `_SETTLING`."""
_FAINT = 1.5
"""A region at rest that passes the tolerance by less than this factor is no object."""
_CLEAR_VOTE = 0.2
_NEVER = np.iinfo(np.int32).max


class Watcher:
    """Takes a shot's frames a block at a time, as (y, x, 3) uint8 RGB, and says which are active.

    `contrast` is the least difference that counts, in grey levels. `rest` is the number of frames
    after which an object at rest joins the scene. `margin` frames around any activity are active.
    What differs is no activity if the `verifier` finds no object in it.
    """

    def __init__(
        self,
        first: np.ndarray,
        start: int,
        verifier: Verifier,
        *,
        contrast: float,
        rest: int,
        margin: int,
    ) -> None:
        self._verifier = verifier
        self._contrast, self._rest, self._margin = contrast, rest, margin
        self._scene = self._lit = first.astype(np.float32)
        """The empty scene in the light of the last idle frame, and in that of the last frame."""
        self._last, self._now = first, start
        self._noise: np.ndarray | None = None
        self._change = np.zeros_like(self._scene)
        """The last frame less the scene."""
        self._is_clear = True
        self._was_excused = False
        """Whether the last block differed, but was taken to have no object."""
        self._calm = self._calm_until = self._active_until = 0
        self._known_since = np.full(first.shape[:2], start, np.int32)
        """The frame from which the scene has looked so."""
        self._differs_since = np.full(first.shape[:2], _NEVER, np.int32)

    def watch(self, block: Sequence[np.ndarray]) -> list[range]:
        """The frames that the next block shows to be active. They may lie far back."""
        frames = range(self._now, self._now + len(block))
        self._now, self._last, margin = frames.stop, block[-1], self._margin
        if self._noise is None:
            usual = np.median(cv2.absdiff(block[0], block[-1])[::4, ::4])
            self._set_noise(np.full_like(self._scene, min(usual, _MOST_NOISE)))

        self._verifier.add(block)
        first = next(
            (t for t, image in zip(frames, block, strict=True) if self._differs(image)), None
        )
        lasts = first is not None and self._differs(block[-1])
        was_excused = self._was_excused
        self._was_excused = (
            first is not None
            and not any(map(self._is_new_in_calm_scene, block[first - frames.start :]))
            and self._verifier.finds_nothing(block, self._excess)
        )
        if first is not None and not self._was_excused:
            self._active_until = self._now
        self._calm = 0 if first is not None else self._calm + len(block)
        if self._calm >= _SETTLING:
            self._calm_until = self._now + _STAYS_CALM
        pasts = self._follow_active() if lasts else []
        if not lasts:
            self._follow_idle()
        if first is None or self._was_excused:
            self._verifier.learn(block)
            return pasts
        start = frames.start - len(block) if was_excused else first - margin
        is_recent = lasts or any(map(self._differs, block[-margin:-1]))
        return [*pasts, range(start, frames.stop + margin * is_recent)]

    def locate(self, image: np.ndarray) -> np.ndarray:
        """The box around all that differs in a frame of the last block."""
        return bounding_box(self._differing(image))

    def finish(self) -> list[range]:
        """The earlier frames that may have shown an object, given what differs at the end."""
        if self._is_clear:
            return []
        regions = self._regions(self._differs_since < _NEVER)
        lasting = blobs.means(regions, self._differs_since < self._now - 1) > 0.5
        votes = outline_votes(self._last, self._lit, regions)
        doubtful = lasting & ~self._are_faint(regions) & ((votes < 0) | self._outlast(regions))
        return list(self._pasts(regions, doubtful))

    def _is_new_in_calm_scene(self, image: np.ndarray) -> bool:
        """Whether it clearly differs where lately nothing did. That may be small, slow or faint."""
        if self._now >= self._calm_until:
            return False
        is_clear = (self._excess(image) > self._contrast) | (self._differs_since < _NEVER)
        # The scene's own edges differ if the camera drifts.
        on_edge = blobs.grow(_any_channel(self._edges > _STRONG_EDGE), 1)
        return bool((self._differing(image) & is_clear & ~on_edge).any())

    def _differs(self, image: np.ndarray) -> bool:
        """Whether the scene fails to match it, in every light that is tried."""
        for lit in self._lights(image):
            self._lit = lit
            if not (self._distance(image, lit) > self._tolerance).any():
                return False
        return True

    def _differing(self, image: np.ndarray) -> np.ndarray:
        return _any_channel(self._distance(image, self._lit) > self._tolerance)

    def _excess(self, image: np.ndarray) -> np.ndarray:
        """(y, x): grey levels beyond the tolerance, unblurred so that thin things stay thin."""
        change = cv2.absdiff(image, cv2.convertScaleAbs(self._lit))
        return np.maximum.reduce(cv2.split(cv2.subtract(change, self._tolerance)))

    def _lights(self, image: np.ndarray) -> Iterator[np.ndarray]:
        """The scene as it may be lit in this frame. Most frames need only a gain for each row."""
        if self._is_clear:
            yield (lit := _match_rows(self._scene, image))
            yield _match_rows(relight(lit, image), image)
        yield relight(self._scene, image)

    def _distance(self, image: np.ndarray, lit: np.ndarray) -> np.ndarray:
        """By channel, over 3×3 pixels. What is burnt out does not follow the light."""
        image, lit = (np.minimum(each, self._ceiling) for each in (image, cv2.convertScaleAbs(lit)))
        return cv2.blur(cv2.absdiff(image, lit), (3, 3))

    def _follow_idle(self) -> None:
        self._scene = self._lit = self._adapted(self._lit, None)
        if not self._is_clear:
            self._differs_since[:], self._is_clear = _NEVER, True

    def _follow_active(self) -> list[range]:
        differs = self._differing(self._last)
        self._differs_since = np.where(
            blobs.grow(differs, 1), np.minimum(self._differs_since, self._now - 1), _NEVER
        )
        self._is_clear, before, self._change = False, self._change, self._last - self._lit
        self._scene = self._adapted(self._scene, ~blobs.grow(differs, 4))
        settled = self._differs_since <= self._now - _SETTLING
        if not settled.any():
            return []
        moved = _any_channel(cv2.convertScaleAbs(self._change - before) > self._tolerance)
        regions = self._regions(differs)
        return self._judge(regions, blobs.means(regions, settled & ~moved) > 0.6)

    def _judge(self, regions: np.ndarray, at_rest: np.ndarray) -> list[range]:
        """Let the scene take in the regions at rest that show no object, or have rested too long.

        Where the outline is the scene's, an object has left that was there all along.
        """
        if not at_rest[1:].any():
            return []
        votes, faint = outline_votes(self._last, self._lit, regions), self._are_faint(regions)
        has_left = votes < -_CLEAR_VOTE
        expired = blobs.means(regions, self._differs_since <= self._now - self._rest) > 0.3
        doubtful = has_left | expired & ((votes < _CLEAR_VOTE) | self._outlast(regions))
        pasts = list(self._pasts(regions, at_rest & doubtful & ~faint))

        replaced = (at_rest & (has_left | expired) & ~faint)[regions] & (regions > 0)
        taken = blobs.grow(replaced | (at_rest & faint)[regions] & (regions > 0), 2)
        gains = (self._scene[taken] + 8) / (self._lit[taken] + 8).clip(1)
        self._scene[taken] = (self._last[taken] + np.float32(8)) * gains - 8
        self._known_since[replaced], self._differs_since[taken] = self._now, _NEVER
        return pasts

    def _regions(self, differs: np.ndarray) -> np.ndarray:
        """Parts of an object may have the scene's colour, and their outlines would mislead."""
        closed = cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_CLOSE, np.ones((7, 7)))
        return blobs.label(closed > 0)

    def _are_faint(self, regions: np.ndarray) -> np.ndarray:
        is_clear = self._distance(self._last, self._lit) > _FAINT * self._tolerance
        return blobs.sums(regions, _any_channel(is_clear)) == 0

    def _outlast(self, regions: np.ndarray) -> np.ndarray:
        """Whether each has differed from the scene for longer than it matched it."""
        changed = np.minimum(self._differs_since, self._now)
        return blobs.means(regions, self._now - changed > changed - self._known_since) > 0.5

    def _pasts(self, regions: np.ndarray, chosen: np.ndarray) -> Iterator[range]:
        """The frames in which the scene's picture of these regions held, up to `rest` of them."""
        pixels, before = chosen[regions] & (regions > 0), cv2.convertScaleAbs(self._lit)
        changed = int(self._differs_since[pixels].min(initial=self._now))
        # Whatever has left was seen to leave.
        is_seen = pixels.any() and changed < self._active_until
        if is_seen and self._verifier.may_show_object(before, self._last, pixels):
            start = max(int(self._known_since[pixels].min()), changed - self._rest)
            yield range(start, changed if self._was_excused else self._now)

    def _adapted(self, scene: np.ndarray, where: np.ndarray | None) -> np.ndarray:
        """One small step towards the last frame, which is also a sample of the noise."""
        assert self._noise is not None
        change = self._last - self._lit
        step = cv2.min(cv2.max(change * 0.25, (-_DRIFT,) * 4), (_DRIFT,) * 4)
        mask = None if where is None else where.view(np.uint8)
        sample = cv2.min(cv2.blur(np.abs(change), (5, 5)), (_MOST_NOISE,) * 4)
        self._set_noise(cv2.accumulateWeighted(sample, self._noise, _NOISE_RATE, mask))
        return cv2.max(cv2.add(scene, step, scene.copy(), mask), (0,) * 4)

    def _set_noise(self, noise: np.ndarray) -> None:
        self._edges = cv2.morphologyEx(
            cv2.convertScaleAbs(self._lit), cv2.MORPH_GRADIENT, np.ones((3, 3))
        )
        self._noise = noise
        self._ceiling = np.where(self._scene >= _SATURATED, np.uint8(_SATURATED), np.uint8(255))
        self._tolerance = cv2.addWeighted(
            noise, _NOISE_FACTOR, self._edges, _EDGE_SHARE, self._contrast, dtype=cv2.CV_8U
        )


def _match_rows(scene: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Exposure changes all rows, and a lamp that flickers changes bands of them."""
    own, other = (
        cv2.reduce(each.reshape(len(each), -1), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32F) + 1
        for each in (scene, image)
    )
    return (scene.reshape(len(scene), -1) * (other / own).clip(0.7, 1.4)).reshape(scene.shape)


def _any_channel(flags: np.ndarray) -> np.ndarray:
    return flags[..., 0] | flags[..., 1] | flags[..., 2]
