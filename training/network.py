"""A U-Net from a picture and the camera's maps to the log-odds that each pixel moves on its own."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from ..vision.camera.residuals import ERROR_MAPS, MOTION_MAPS, STEPS
from ..vision.default.network import FEATURE_STEPS
from . import trunk
from .corpus import whole_file

COMPARISONS = 4
CHANNELS = {
    "picture": (3, 1),
    "errors": (COMPARISONS * len(ERROR_MAPS) + 2, 1),
    "motion": (COMPARISONS * len(MOTION_MAPS), 2),
    "features": (384, 8),
}
"""Each input's channels, and the pixels of the maps along one of its own."""

_WIDTHS = (32, 48, 64, 96)
_SHARPNESS = 20
"""Of the softmax over the cosines between features."""


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _silent(inputs: int, outputs: int) -> nn.Conv2d:
    """A branch that starts at zero, so that it can join a trained network."""
    convolution = nn.Conv2d(inputs, outputs, 1, bias=False)
    nn.init.zeros_(convolution.weight)
    return convolution


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = conv(width, width)

    def forward(self, cells: Tensor) -> Tensor:
        return cells + self.branch(cells)


class Attention(nn.Module):
    """Lets each cell compare itself with the whole frame."""

    def __init__(self, width: int, heads: int = 3) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.inputs, self.output = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, cells: Tensor) -> Tensor:
        projected = self.inputs(self.norm(cells.flatten(2).transpose(1, 2))).unflatten(
            2, (3 * self.heads, -1)
        )
        query, key, value = projected.transpose(1, 2).chunk(3, dim=1)
        weights = (query @ key.transpose(2, 3) * query.shape[-1] ** -0.5).softmax(dim=-1)
        mixed = self.output((weights @ value).transpose(1, 2).flatten(2))
        return cells + mixed.transpose(1, 2).reshape_as(cells)


class Network(nn.Module):
    """Appearance enters late, and mostly by sharing motion among places that look alike.

    So a part at rest joins its object, while something still is not taken for its looks alone.
    """

    def __init__(self, *, semantic: bool = False) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth = _WIDTHS
        fine, middle, coarse = trunk.WIDTHS
        self.semantic, self.trunk = semantic, trunk.Trunk()
        self.from_pixels = nn.Conv2d(3 + CHANNELS["errors"][0], half, 2, 2, bias=False)
        self.from_motion = nn.Conv2d(CHANNELS["motion"][0], half, 1, bias=False)
        self.to_half = nn.Sequential(nn.BatchNorm2d(half), nn.ReLU(inplace=True))
        self.to_quarter = nn.Sequential(conv(half, quarter, stride=2), Residual(quarter))
        self.to_eighth = nn.Sequential(conv(quarter, eighth, stride=2), Residual(eighth))
        self.to_sixteenth = conv(eighth, sixteenth, stride=2)
        self.appearance = nn.Sequential(nn.BatchNorm2d(coarse), nn.Conv2d(coarse, sixteenth, 1))
        self.context = nn.Sequential(
            *(part(sixteenth) for part in (Residual, Attention, Residual, Attention, Residual))
        )
        self.keys = nn.Sequential(
            nn.BatchNorm2d(middle + coarse), nn.Conv2d(middle + coarse, 48, 1)
        )
        self.up_eighth = nn.Sequential(
            conv(sixteenth + eighth + middle, eighth, 1), Residual(eighth)
        )
        self.shared = conv(2 * eighth, eighth, 1)
        self.up_quarter = nn.Sequential(
            conv(eighth + quarter + fine, quarter, 1), Residual(quarter)
        )
        self.narrow = nn.Conv2d(quarter, 16, 1)
        self.skip = nn.Conv2d(half, 16, 1)
        self.head = nn.Sequential(nn.ReLU(), conv(16, 16), nn.Conv2d(16, 4, 1), nn.PixelShuffle(2))
        self.register_buffer("mean", torch.tensor([123.7, 116.3, 103.5]).view(3, 1, 1))
        if semantic:
            self.features = conv(CHANNELS["features"][0], eighth, 1)
            self.early, self.late = _silent(2 * eighth, eighth), _silent(2 * eighth, eighth)

    def example(self) -> dict[str, Tensor]:
        return {
            name: torch.ones(1, count, 144 // stride, 256 // stride)
            for name, (count, stride) in CHANNELS.items()
            if self.semantic or name != "features"
        }

    def forward(
        self, picture: Tensor, errors: Tensor, motion: Tensor, features: Tensor | None = None
    ) -> Tensor:
        """Takes batches of `network_inputs`, and returns (batch, 1, y, x)."""
        picture = (picture - self.get_buffer("mean").to(picture.dtype)) / 57.6
        fine, middle, coarse = self.trunk(picture)
        pixels = self.from_pixels(torch.cat([picture / 2, errors * (3 / STEPS)], 1))
        half = self.to_half(pixels + self.from_motion(motion * (4 / STEPS)))
        quarter = self.to_quarter(half)
        eighth = self.to_eighth(quarter)
        alike = described = None
        if features is not None:
            alike, described = _likeness(features), self.features(features / FEATURE_STEPS)
            eighth = eighth + self.early(torch.cat([_share(eighth, alike), described], 1))

        cells = self.context(self.to_sixteenth(eighth) + self.appearance(coarse))
        cells = self.up_eighth(torch.cat([doubled(cells), eighth, middle], 1))
        if alike is not None and described is not None:
            cells = cells + self.late(torch.cat([_share(cells, alike), described], 1))
        keys = self.keys(torch.cat([middle, doubled(coarse)], 1))
        cells = cells + self.shared(torch.cat([cells, _share(cells, _likeness(keys))], 1))
        cells = self.up_quarter(torch.cat([doubled(cells), quarter, fine], 1))
        return self.head(doubled(self.narrow(cells)) + self.skip(half))


def doubled(cells: Tensor) -> Tensor:
    return functional.interpolate(cells, scale_factor=2)


def _likeness(features: Tensor) -> Tensor:
    """(batch, cell, cell): for each cell, weights that sum to 1 on the cells that are like it."""
    keys = features.flatten(2).transpose(1, 2)
    keys = keys / ((keys * keys).sum(dim=2, keepdim=True) + 1e-6).sqrt()
    return (_SHARPNESS * keys @ keys.transpose(1, 2)).softmax(dim=2)


def _share(cells: Tensor, likeness: Tensor) -> Tensor:
    return (likeness @ cells.flatten(2).transpose(1, 2)).transpose(1, 2).reshape_as(cells)


def export(network: nn.Module, inputs: Mapping[str, Tensor], path: Path) -> None:
    """As ONNX for any size of maps. The file holds float16, which is widened on loading."""
    names, example = list(inputs), tuple(inputs.values())
    axes = {name: {2: f"{name}_y", 3: f"{name}_x"} for name in names}
    wide: Any = BytesIO()
    torch.onnx.export(
        network.cpu().eval(), example, wide, input_names=names, dynamic_axes=axes, dynamo=False
    )
    model = onnx.load_from_string(wide.getvalue())
    for stored in model.graph.initializer:
        values = numpy_helper.to_array(stored)
        if values.dtype == np.float32 and values.ndim > 1:
            name, narrow = stored.name, f"{stored.name}.float16"
            stored.CopyFrom(numpy_helper.from_array(values.astype(np.float16), narrow))
            model.graph.node.insert(
                0, helper.make_node("Cast", [narrow], [name], to=onnx.TensorProto.FLOAT)
            )
    with whole_file(path) as file:
        file.write(model.SerializeToString())
