"""Reading optical flow from Middlebury .flo files."""

import struct
from pathlib import Path

import numpy as np

from ..errors import InputError

_HEADER = struct.Struct("<4sii")
_UNKNOWN = 1e9  # The format marks pixels without flow by larger values.


def read_flo(path: Path) -> np.ndarray:
    """Flow as (y, x, 2) float32: pixels to the right, then down. Unknown flow reads as 0."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    if len(data) < _HEADER.size or not data.startswith(b"PIEH"):
        raise InputError(f"{path}: not a Middlebury .flo file, which starts with PIEH.")
    _, width, height = _HEADER.unpack_from(data)
    if min(width, height) < 1 or len(data) != _HEADER.size + 8 * width * height:
        raise InputError(
            f"{path}: its {len(data)} bytes do not hold the {width}×{height} flow that its header "
            "states. Write it again."
        )
    flow = np.frombuffer(data, "<f4", offset=_HEADER.size).reshape(height, width, 2)
    known = (np.abs(flow) <= _UNKNOWN).all(axis=2, keepdims=True)
    return np.where(known, flow, np.float32(0))
