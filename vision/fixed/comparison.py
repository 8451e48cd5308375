"""Frames beside their background, and what motion claims in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..camera.alignment import IDENTITY, coverage, to_view
from ..common import blobs
from .background import Background, differences
from .lighting import relight
from .shadows import Shadows, log_colours

_LEAST_NOISE = np.array([1.5, 1], np.float32)
_RIM = 2
_COARSE_CHANGE = 12
"""Grey levels, in a blurred picture."""
_CHANCE_AREA = 100
"""Pixels."""
_LINGERING = 0.4
"""The share of the time for which motion must claim a place. Twice that, if it is small."""
_CLOSE_UP = 0.04
"""As a share of the picture."""


@dataclass(frozen=True)
class Comparison:
    """A frame beside the background, which is brought into its view and its light."""

    image: np.ndarray
    """(y, x, 3) uint8 RGB."""
    scene: np.ndarray
    """(y, x, 3) float32. Where the background is not known, it is the frame itself."""
    noise: np.ndarray
    known: np.ndarray
    """(y, x) bool."""
    claimed: np.ndarray
    """(y, x) in 0–1: the mask from motion alone."""

    @classmethod
    def of(
        cls, image: np.ndarray, background: Background, homography: np.ndarray, claimed: np.ndarray
    ) -> "Comparison":
        """`homography` leads from the background's pixels to the frame's."""
        inverse = np.linalg.inv(homography)
        known = coverage(image.shape, inverse)
        if not np.array_equal(homography, IDENTITY):
            # A camera's outermost lines are often dark, and do not move with the scene.
            known &= np.pad(np.ones_like(known[_RIM:-_RIM, _RIM:-_RIM]), _RIM)
        colour = np.where(known[..., None], to_view(background.colour, inverse), image)
        scene = relight(colour, image).clip(0, 255)
        return cls(image, scene, to_view(background.noise, inverse) + _LEAST_NOISE, known, claimed)

    @cached_property
    def differences(self) -> np.ndarray:
        return differences(self.image, self.scene)

    @property
    def distance(self) -> np.ndarray:
        return self.differences[..., 0]

    def against_noise(self) -> np.ndarray:
        """(y, x, 2): the `distance`, and the usual one."""
        return np.dstack([self.distance, self.noise[..., 0]])

    @cached_property
    def logs(self) -> tuple[np.ndarray, np.ndarray]:
        return log_colours(self.image), log_colours(self.scene)

    @cached_property
    def novelty(self) -> np.ndarray:
        """On each claimed region, 1 if it changes the blurred picture. Leaves do not."""
        changed = self.differences[..., 1] > _COARSE_CHANGE + self.noise[..., 1]
        regions = blobs.label(self.claimed > 0.3)
        # In a small region of leaves, a few pixels change by chance.
        shares = blobs.sums(regions, changed) / (blobs.sums(regions) + _CHANCE_AREA)
        shares = np.interp(shares, (0.04, 0.12), (0, 1)).astype(np.float32)
        return shares[regions] * (regions > 0)


@dataclass(frozen=True)
class Occupancy:
    """What motion claims over some seconds. Both arrays are (y, x) in 0–1."""

    share: np.ndarray
    """That of the time for which it does."""
    novelty: np.ndarray
    """The highest that the regions there have had."""
    shadows: Shadows

    @classmethod
    def of(cls, samples: Sequence[Comparison]) -> "Occupancy":
        return cls(
            np.mean([sample.claimed for sample in samples], axis=0),
            np.max([sample.novelty for sample in samples], axis=0),
            Shadows(sample.logs for sample in samples),
        )

    def confirm(self, frame: Comparison) -> np.ndarray:
        """The mask from motion, without what only stirs in place."""
        return frame.claimed * np.maximum(frame.novelty, self.novelty * (self.share > _LINGERING))

    def lingering(self, claimed: np.ndarray) -> np.ndarray:
        """The regions of a mask that hardly leave their place. The background may show them too."""
        regions = blobs.label(claimed > 0.3)
        least = np.where(blobs.sums(regions) > _CLOSE_UP * claimed.size, 1, 2) * _LINGERING
        return claimed * (blobs.means(regions, self.share) > least)[regions] * (regions > 0)
