"""DETR (Carion et al., 2020): the boxes and classes of the things in a picture."""

from itertools import product
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..common.running import Runner, as_array


class Detections(NamedTuple):
    """The most confident come first."""

    box: np.ndarray
    """(detection, 4): left, top, right and bottom, from 0 to 1."""
    category: np.ndarray
    """(detection,): the number of its class."""
    confidence: np.ndarray


class Detector:
    def __init__(self, model: Any, runner: Runner) -> None:
        """`model` is transformers' `DetrForObjectDetection`."""
        self._model, self._runner = model, runner

    def detect(self, picture: np.ndarray, pixels: int) -> Detections:
        """`picture` is (y, x, 3) uint8 RGB, and is scaled to about so many `pixels`."""
        factor = np.sqrt(pixels / picture[..., 0].size)
        method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
        scaled = cv2.resize(picture, None, fx=factor, fy=factor, interpolation=method)
        with self._runner.computing():
            found = self._model(self._runner.pixels(scaled))
        shares = as_array(found.logits[0].float().softmax(-1))[:, :-1]  # The last is "no object".
        centres, sizes = np.hsplit(as_array(found.pred_boxes[0]), 2)
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
        order = np.argsort(-shares.max(axis=1), kind="stable")
        return Detections(boxes[order], shares.argmax(axis=1)[order], shares.max(axis=1)[order])


def resnet_names() -> dict[str, str]:
    """From timm's names for a ResNet-50's weights to those of transformers' own, as patterns.

    The checkpoints name timm's backbone, which would need timm and torchvision.
    """
    names = {
        r"\.model\.conv1\.": ".model.embedder.embedder.convolution.",
        r"\.model\.bn1\.": ".model.embedder.embedder.normalization.",
    }
    parts = {r"downsample\.0": "shortcut.convolution", r"downsample\.1": "shortcut.normalization"}
    for i in range(3):
        parts |= {
            f"conv{i + 1}": f"layer.{i}.convolution",
            f"bn{i + 1}": f"layer.{i}.normalization",
        }
    for stage, block, part in product(range(4), range(6), parts):
        new = f".encoder.stages.{stage}.layers.{block}.{parts[part]}."
        names[rf"\.layer{stage + 1}\.{block}\.{part}\."] = new
    return names
