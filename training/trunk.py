"""The first three stages of MobileNetV4 (Qin et al., 2024), as trained on ImageNet by timm."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

MODEL = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
COMMIT = "331fb803779522b685cf942e15f914fb6741c1eb"

WIDTHS = (32, 64, 96)
"""Channels at a quarter, an eighth and a sixteenth of the picture's size."""


class InvertedBottleneck(nn.Module):
    """A size of 0 leaves that depthwise convolution out."""

    def __init__(self, inputs: int, hidden: int, first: int, middle: int, stride: int = 1) -> None:
        super().__init__()
        layers: list[nn.Module] = [_conv(inputs, inputs, first, groups=inputs)] if first else []
        layers += [_conv(inputs, hidden, 1), nn.ReLU(inplace=True)]
        if middle:
            layers += [_conv(hidden, hidden, middle, stride, groups=hidden), nn.ReLU(inplace=True)]
        self.layers, self.adds = nn.Sequential(*layers, _conv(hidden, WIDTHS[2], 1)), stride == 1

    def forward(self, cells: Tensor) -> Tensor:
        return cells + self.layers(cells) if self.adds else self.layers(cells)


class Trunk(nn.Module):
    """Its batch norms are folded into the convolutions, since it is never trained further."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            [
                _plain((3, 32, 3, 2), (32, 32, 3, 2), (32, 32, 1, 1)),
                _plain((32, 96, 3, 2), (96, 64, 1, 1)),
                nn.Sequential(
                    InvertedBottleneck(64, 192, 5, 5, stride=2),
                    *(InvertedBottleneck(96, 192, 0, 3) for _ in range(4)),
                    InvertedBottleneck(96, 384, 3, 0),
                ),
            ]
        )
        self.requires_grad_(False)

    def forward(self, cells: Tensor) -> list[Tensor]:
        return [cells := stage(cells) for stage in self.stages]

    def randomise(self) -> None:
        """Random features, for a training that must not rest on ImageNet."""
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)

    @torch.no_grad()
    def load_pretrained(self) -> None:
        stored = load_file(hf_hub_download(MODEL, "model.safetensors", revision=COMMIT))
        names = [("conv_stem", "bn1")]
        names += [(f"blocks.{i}.{j}.conv", f"blocks.{i}.{j}.bn1") for i in (0, 1) for j in (0, 1)]
        parts = ("dw_start", "pw_exp", "dw_mid", "pw_proj")
        names += [
            (f"blocks.2.{j}.{p}.conv", f"blocks.2.{j}.{p}.bn") for j in range(6) for p in parts
        ]
        names = [(conv, norm) for conv, norm in names if f"{conv}.weight" in stored]
        convolutions = [each for each in self.modules() if isinstance(each, nn.Conv2d)]
        for layer, (conv, norm) in zip(convolutions, names, strict=True):
            mean, variance, scale, shift = (
                stored[f"{norm}.{name}"]
                for name in ("running_mean", "running_var", "weight", "bias")
            )
            weight, bias = fuse_conv_bn_weights(
                stored[f"{conv}.weight"], None, mean, variance, 1e-5, scale, shift
            )
            layer.load_state_dict({"weight": weight, "bias": bias})


def _conv(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups)


def _plain(*convolutions: tuple[int, int, int, int]) -> nn.Sequential:
    return nn.Sequential(
        *(each for shape in convolutions for each in (_conv(*shape), nn.ReLU(inplace=True)))
    )
