"""Content keys: the same work gets the same name, and any other work another."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

KEY_LENGTH = 20
"""Hexadecimal digits. With 80 bits, a billion results collide with odds of one in a million."""


def key_of(*parts: Any) -> str:
    """The key of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:KEY_LENGTH]


def key_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:KEY_LENGTH]


def key_of_array(array: np.ndarray) -> str:
    return key_of(array.shape, array.dtype.str, hashlib.sha256(array.tobytes()).hexdigest())
