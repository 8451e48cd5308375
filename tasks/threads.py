"""Keeping native libraries to one thread."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")

LIMITS_ON_LOADING = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@contextmanager
def one_thread() -> Iterator[None]:
    """Workers bring the parallelism, and sums must not depend on how threads divide them."""
    import cv2

    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with _late_libraries_limited(), _loaded(len(sys.modules)).limit(limits=1):
            yield
    finally:
        cv2.setNumThreads(before)


def on_one_thread(function: Callable[[], T]) -> T:
    with one_thread():
        return function()


@contextmanager
def _late_libraries_limited() -> Iterator[None]:
    """Stages import their libraries on first use, when only the environment can limit them."""
    early = {pool["filepath"]: pool["num_threads"] for pool in _loaded(len(sys.modules)).info()}
    settings = {name: os.environ.get(name) for name in LIMITS_ON_LOADING}
    os.environ.update(dict.fromkeys(settings, "1"))
    try:
        yield
    finally:
        for name, value in settings.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        # The caller's own use of them gets as many threads as NumPy had.
        for pool in _loaded(len(sys.modules)).lib_controllers:
            if pool.filepath not in early:
                pool.set_num_threads(max(early.values(), default=1))


@lru_cache(1)
def _loaded(module_count: int) -> ThreadpoolController:
    """The search for libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
