"""How the pretrained models take pictures and run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

_MEAN = np.array([123.675, 116.28, 103.53], np.float32)
_DEVIATION = np.array([58.395, 57.12, 57.375], np.float32)


@dataclass(frozen=True)
class Runner:
    device: str
    bfloat16: bool

    def prepare(self, model: Any) -> Any:
        """The model for inference. What autocast would round in every call is rounded once."""
        for module in model.modules():
            if self.bfloat16 and isinstance(module, torch.nn.Linear | torch.nn.Conv2d):
                module.bfloat16()
        return model.to(self.device).eval().requires_grad_(False)

    def tensor(self, values: np.ndarray) -> Tensor:
        """A batch of one."""
        return torch.tensor(values[None], dtype=torch.float32, device=self.device)

    def pixels(self, picture: np.ndarray) -> Tensor:
        """(1, 3, y, x) on ImageNet's scale, from (y, x, 3) uint8 RGB."""
        return self.tensor((picture - _MEAN) / _DEVIATION).permute(0, 3, 1, 2)

    @contextmanager
    def computing(self) -> Iterator[None]:
        """On one thread, like every stage."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.inference_mode(), torch.autocast(self.device, torch.bfloat16, self.bfloat16):
                yield
        finally:
            torch.set_num_threads(threads)


def as_array(values: Tensor) -> np.ndarray:
    return values.float().cpu().numpy()


def attend_by_products(
    _module: object,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *_: object,
    scaling: float,
    **__: object,
) -> tuple[Tensor, None]:
    """For transformers' `AttentionInterface`. On a CPU it is twice as fast as the fused kernel."""
    weights = (query * scaling @ key.transpose(2, 3)).softmax(-1, dtype=value.dtype)
    return (weights @ value).transpose(1, 2).contiguous(), None
