"""A U-Net from a frame and its background to the log-odds that each pixel shows an object."""

import torch
from torch import Tensor, nn

from ...vision.fixed.subtraction import MAPS
from ..network import Attention, Residual, conv, doubled

_WIDTHS = (32, 40, 56, 72)
_KNEE = 16
"""Grey levels. Smaller differences are kept in proportion, and larger ones are compressed."""


class SubtractionNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth = _WIDTHS
        self.to_half = nn.Sequential(
            nn.Conv2d(sum(MAPS.values()) + 3, half, 2, 2, bias=False),
            nn.BatchNorm2d(half),
            nn.ReLU(inplace=True),
        )
        self.to_quarter = nn.Sequential(conv(half, quarter, stride=2), Residual(quarter))
        self.to_eighth = nn.Sequential(conv(quarter, eighth, stride=2), Residual(eighth))
        self.context = nn.Sequential(
            conv(eighth, sixteenth, stride=2),
            *(part(sixteenth) for part in (Residual, Attention, Residual, Residual)),
        )
        self.up_eighth = nn.Sequential(conv(sixteenth + eighth, eighth, 1), Residual(eighth))
        self.up_quarter = nn.Sequential(conv(eighth + quarter, quarter, 1), Residual(quarter))
        self.narrow, self.skip = nn.Conv2d(quarter, 16, 1), nn.Conv2d(half, 16, 1)
        self.head = nn.Sequential(nn.ReLU(), conv(16, 16), nn.Conv2d(16, 4, 1), nn.PixelShuffle(2))

    def example(self) -> dict[str, Tensor]:
        return {"maps": torch.ones(1, sum(MAPS.values()), 240, 432)}

    def forward(self, maps: Tensor) -> Tensor:
        """Takes a batch of `network_inputs`, and returns (batch, 1, y, x)."""
        change = maps[:, :3] - maps[:, 3:6]
        change = 3 * change / (change.abs() + _KNEE)
        half = self.to_half(torch.cat([maps / 64 - 1.5, change], 1))
        quarter = self.to_quarter(half)
        eighth = self.to_eighth(quarter)
        cells = self.up_eighth(torch.cat([doubled(self.context(eighth)), eighth], 1))
        cells = self.up_quarter(torch.cat([doubled(cells), quarter], 1))
        return self.head(doubled(self.narrow(cells)) + self.skip(half))
