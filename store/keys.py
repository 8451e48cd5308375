"""Content keys: the same work gets the same name, and any other work another."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

KEY_LENGTH = 20
"""Hexadecimal digits. With 80 bits, a billion results collide with odds of one in a million."""

KEY = f"[0-9a-f]{{{KEY_LENGTH}}}"
RESULT_ID = re.compile(rf"{KEY}/\w+-{KEY}")
"""A video's key, and the stage and key of one of its results."""


def key_of(*parts: Any) -> str:
    """The key of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:KEY_LENGTH]


def key_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:KEY_LENGTH]


def key_of_files(paths: Sequence[Path]) -> str:
    return key_of([key_of_file(path) for path in paths])


def key_of_array(array: np.ndarray) -> str:
    return key_of(array.shape, array.dtype.str, hashlib.sha256(array.tobytes()).hexdigest())


def result_id_of(video_key: str, stage: str, *parts: Any) -> str:
    return f"{video_key}/{stage}-{key_of(video_key, stage, *parts)}"


def stage_of(result_id: str) -> str:
    return result_id.partition("/")[2].partition("-")[0]
