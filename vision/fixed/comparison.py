"""A frame beside its background."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..camera.alignment import IDENTITY, coverage, to_view
from ..camera.fit import keeps_detail
from .background import Background
from .differences import distance
from .lighting import relight

_LEAST_NOISE = np.array([1.5, 1], np.float32)
_RIM = 2


@dataclass(frozen=True)
class Comparison:
    """The background is brought into the frame's view and its light."""

    image: np.ndarray
    """(y, x, 3) uint8 RGB."""
    scene: np.ndarray
    """Likewise. Where the background is not known, it is the frame itself."""
    noise: np.ndarray
    known: np.ndarray
    """(y, x) bool."""

    @classmethod
    def of(cls, image: np.ndarray, background: Background, homography: np.ndarray) -> "Comparison":
        """`homography` leads from the background's pixels to the frame's."""
        inverse, colour = np.linalg.inv(homography), background.colour
        known = coverage(image.shape, inverse)
        if not np.array_equal(homography, IDENTITY):
            # A camera's outermost lines are often dark, and do not move with the scene.
            known &= np.pad(np.ones_like(known[_RIM:-_RIM, _RIM:-_RIM]), _RIM)
            colour = np.where(known[..., None], to_view(colour, inverse), image)
        scene = cv2.convertScaleAbs(np.maximum(relight(colour, image), 0))
        return cls(image, scene, to_view(background.noise, inverse) + _LEAST_NOISE, known)

    @cached_property
    def distance(self) -> np.ndarray:
        return distance(self.image, self.scene)

    def crop(self, part: tuple[slice, slice]) -> "Comparison":
        return Comparison(self.image[part], self.scene[part], self.noise[part], self.known[part])

    def is_in_place(self) -> bool:
        """Whether the frame's detail shows that the camera has not moved."""
        grey = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (self.scene, self.image))
        return keeps_detail(*(each.astype(np.float32) for each in grey))

    def against_noise(self) -> np.ndarray:
        """(y, x, 2): the `distance`, and the usual one."""
        return np.dstack([self.distance, self.noise[..., 0]])
