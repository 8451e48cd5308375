"""Asking the networks whether a fixed camera shows an object, or only leaves, water or a clock."""

from collections import deque
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from ..camera.alignment import View, displacement, to_view
from ..common import blobs
from ..default.network import Network
from .background import Background, empty_scene
from .comparison import Comparison
from .spot_checks import claims_of_motion
from .subtraction import subtract

_LEAST_PICTURES, _MOST_PICTURES = 8, 12
"""Of which the background is made, each from another block."""
_RENEWAL, _CLAIMS_LAST, _PAUSE = 64, 16, 3
"""Blocks: for which a background and the claims of motion hold, and after an object is found."""
_MOST_SHAKE = 0.02
"""The `displacement` up to which the camera counts as fixed."""
_BIAS = 1.5
"""Added to the log-odds, since an object that is missed here is lost."""
_STRONG, _CALM, _SOLID = 8, 4, np.ones((4, 4))
"""Grey levels beyond the tolerance and of the noise, and a shape wider than any lettering."""
_MARGIN = 6
"""Grey levels beyond a pixel's range of colours."""


class Verifier:
    """Takes a shot's blocks in order, each with `add`. It answers once it has learned the scene."""

    def __init__(self, motion: Network, subtraction: Network, longest_gap: int) -> None:
        self._motion, self._subtraction, self._longest_gap = motion, subtraction, longest_gap
        self._recent: deque[np.ndarray] = deque(maxlen=longest_gap + 16)
        self._pictures: deque[np.ndarray] = deque(maxlen=_MOST_PICTURES)
        self._view: View | None = None
        self._scene: Background | None = None
        self._colours: tuple[np.ndarray, np.ndarray] | None = None
        """The darkest and the brightest that each pixel has lately been, with no object there."""
        self._claims: deque[np.ndarray] = deque(maxlen=3)
        self._now = self._waits_until = self._renews_at = self._claims_end = 0
        self._verified_at = -2

    def add(self, block: Sequence[np.ndarray]) -> None:
        self._recent.extend(block)
        self._now += 1
        if len(self._pictures) < _LEAST_PICTURES:
            self._take(block[-1])

    def learn(self, block: Sequence[np.ndarray]) -> None:
        """From the latest block, which shows no object."""
        if len(self._pictures) >= _LEAST_PICTURES and self._now % 4 == 0:
            self._take(block[-1])

    def finds_nothing(
        self, block: Sequence[np.ndarray], excess: Callable[[np.ndarray], np.ndarray]
    ) -> bool:
        """In the latest block, where a frame has a (y, x) `excess` over the scene's tolerance.

        It checks the most unusual frame, or none if all are usual and the last block was checked.
        """
        if len(self._pictures) < _LEAST_PICTURES or self._now < self._waits_until:
            return False
        surprises = list(map(self._surprise, block))
        if any(surprises) or self._now > self._verified_at + 1:
            index = len(block) - 1 - int(np.argmax(surprises[::-1]))
            frame = len(self._recent) - len(block) + index
            if (homography := self._align(block[index])) is None:
                return False
            if self._shows_object(frame, homography, excess(block[index])):
                self._waits_until = self._now + _PAUSE
                return False
            self._verified_at = self._now
        self._widen_colours(block)
        return True

    def may_show_object(self, picture: np.ndarray, other: np.ndarray, pixels: np.ndarray) -> bool:
        """Whether the first of two pictures of the view may have one in these (y, x) pixels."""
        if len(self._pictures) < _LEAST_PICTURES:
            return True
        if (homography := View(other).align(picture)) is None:
            return True
        compared = Comparison.of(picture, self._background()._replace(colour=other), homography)
        return bool((subtract([compared] * 3, self._subtraction)[pixels] > 0.5).any())

    def _take(self, image: np.ndarray) -> None:
        if (homography := self._align(image)) is not None:
            self._pictures.append(to_view(image, homography))

    def _align(self, image: np.ndarray) -> np.ndarray | None:
        """None during a pause. If the camera has moved, it starts anew after one."""
        if self._now < self._waits_until:
            return None
        self._view = self._view or View(image)
        homography = self._view.align(image)
        if homography is not None and displacement(image.shape, homography) < _MOST_SHAKE:
            return homography
        self._pictures.clear()
        self._view = self._scene = self._colours = None
        self._claims.clear()
        self._waits_until = self._now + _PAUSE
        return None

    def _background(self) -> Background:
        if not self._scene or self._now >= self._renews_at:
            pictures = np.array(self._pictures)
            self._scene = empty_scene(pictures, np.ones(pictures.shape[:3], bool))
            self._view, self._renews_at = View(self._scene.colour), self._now + _RENEWAL
        return self._scene

    def _shows_object(self, frame: int, homography: np.ndarray, excess: np.ndarray) -> bool:
        scene, recent = self._background(), range(len(self._recent))
        times = (frame - 1, frame, min(frame + 1, recent[-1]))
        near = [Comparison.of(self._recent[time], scene, homography) for time in times]
        is_strong = (excess > _STRONG) & (near[1].noise[..., 0] < _CALM)
        if cv2.erode(is_strong.view(np.uint8), _SOLID, borderValue=[0]).any():
            return True  # It is worth analysing, whatever the networks make of one frame.
        where = blobs.grow(excess > 0, 2)
        if (subtract(near, lambda maps: self._subtraction(maps) + _BIAS)[where] > 0.5).any():
            return True
        # Whoever has been there all along is part of the background, and only motion shows them.
        if not self._claims or self._now >= self._claims_end:
            claims, _ = claims_of_motion(
                self._recent.__getitem__, frame, recent, near[1], self._motion, self._longest_gap
            )
            self._claims.append(claims)
            self._claims_end = self._now + _CLAIMS_LAST
        claims, lingering = self._claims[-1], np.mean(self._claims, axis=0)
        return (
            claims.max() > 0.5 and subtract(near, self._subtraction, claims, lingering).max() > 0.5
        )

    def _surprise(self, image: np.ndarray) -> float:
        low, high = self._colours or [self._background().colour] * 2
        beyond = cv2.blur(cv2.max(cv2.subtract(low, image), cv2.subtract(image, high)), (2, 2))
        return sum(cv2.sumElems(cv2.subtract(beyond, np.full_like(beyond, _MARGIN))))

    def _widen_colours(self, block: Sequence[np.ndarray]) -> None:
        """They narrow by a level in each block, and so follow the light."""
        low, high = self._colours or (block[0], block[0])
        low, high = cv2.add(low, np.ones_like(low)), cv2.subtract(high, np.ones_like(high))
        for image in block:
            low, high = cv2.min(low, image), cv2.max(high, image)
        self._colours = low, high
