"""Muon (Jordan et al., 2024): momentum, with each kernel's step made nearly orthogonal.

PyTorch's own always works in bfloat16, which takes a third of a step on processors that lack it.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.775, 2.0315)
_ADAM_SIZE = 0.2
"""The root mean square of Adam's steps, so that both can share a rate."""


class Muon(torch.optim.Optimizer):
    def __init__(self, kernels: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(kernels, {"lr": 0, "weight_decay": weight_decay})

    def step(self) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        [group] = self.param_groups
        for kernel in group["params"]:
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
            change = _orthogonal(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))
            change = change.reshape(kernel.shape) * _ADAM_SIZE * max(change.shape) ** 0.5
            kernel.data -= group["lr"] * (change + group["weight_decay"] * kernel.data)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton–Schulz steps that bring all singular values near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    (a, b, c), matrix = _QUINTIC, matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = a * matrix + (b * gram + c * gram @ gram) @ matrix
    return matrix
