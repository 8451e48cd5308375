"""The GPUs and processors that run the pretrained models, and what to say when one fails."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from ..errors import MotionmaskError, UsageError

USE_CPU = "add --set embeddings.device=cpu, or semantics.device=cpu with the preset semantic"
USE_FLOAT32 = "--set embeddings.precision=float32, or semantics.precision with the preset semantic"

_NO_MEMORY = re.compile(r"out of memory|ALLOC_FAILED")
_OF_GPU = re.compile(r"\b(CUDA|CUBLAS|CUDNN|cuDNN|NVIDIA|NVML|HIP)")
"""PyTorch raises most of a GPU's errors as a plain RuntimeError."""


def gpus() -> list[str]:
    """The GPUs that this process may use, named as in `CUDA_VISIBLE_DEVICES`."""
    if not find_spec("torch"):
        return []
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    with warnings.catch_warnings(action="ignore"):  # `check_gpu` says in one line what is wrong.
        count = torch.cuda.device_count()
    return visible.split(",")[:count] if visible else list(map(str, range(count)))


def has_bfloat16(device: str) -> bool:
    """In hardware: emulated, it is many times slower than float32."""
    import torch

    if device == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    with gpu_errors(), warnings.catch_warnings(action="ignore"):
        return bool(gpus()) and torch.cuda.is_bf16_supported(including_emulation=False)


def check_gpu() -> None:
    """Run a kernel, since PyTorch also counts GPUs whose driver or architecture it cannot use."""
    import torch

    if not gpus():
        raise UsageError(f"PyTorch sees no GPU here. To use the processor, {USE_CPU}.")
    with gpu_errors(), warnings.catch_warnings(action="ignore"):
        torch.ones(1, device="cuda").sum().item()


@contextmanager
def gpu_errors() -> Iterator[None]:
    """Put a GPU's failure into one line."""
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        if isinstance(error, MotionmaskError | OSError | ImportError) or not _OF_GPU.search(cause):
            raise
        if _NO_MEMORY.search(cause):
            raise MotionmaskError(
                "The GPU ran out of memory. Free some and run the command again, lower "
                f"embeddings.size or detections.pixels, or {USE_CPU}."
            ) from None
        raise UsageError(
            f"PyTorch sees a GPU but cannot use it ({cause}). Install a driver and a PyTorch "
            f"that fit it, or {USE_CPU}."
        ) from None
