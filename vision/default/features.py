"""What DINOv2 (Oquab et al., 2023) sees in each patch of a frame."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ..camera.residuals import map_size
from ..common.running import Runner, as_array
from .network import FEATURE_STEPS

_PATCH = 14
"""The model's own, in pixels."""
_STRIDE = 8
"""Pixels of the maps along one patch. The cost grows faster than the number of patches."""


@dataclass(frozen=True)
class Describer:
    model: Any
    """A `Dinov2Model` of transformers."""
    runner: Runner

    def describe(self, image: np.ndarray) -> np.ndarray:
        """(feature, row, column) int8 for a (y, x, 3) uint8 RGB image."""
        columns, rows = (round(side / _STRIDE) for side in map_size(image.shape))
        picture = cv2.resize(image, (_PATCH * columns, _PATCH * rows), interpolation=cv2.INTER_AREA)
        with self.runner.computing():
            tokens = as_array(self.model(self.runner.pixels(picture)).last_hidden_state[0, 1:])
        features = np.rint(FEATURE_STEPS * tokens.T.reshape(-1, rows, columns))
        return features.clip(-127, 127).astype(np.int8)
