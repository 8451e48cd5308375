"""Keeping native libraries to one thread."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

from ..environment import environment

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


@contextmanager
def _late_libraries_limited() -> Iterator[None]:
    """Stages import their libraries on first use, when only the environment can limit them."""
    early = {pool["filepath"]: pool["num_threads"] for pool in _loaded(len(sys.modules)).info()}
    try:
        with environment(dict.fromkeys(LIMITS_ON_LOADING, "1")):
            yield
    finally:
        # The caller's own use of them gets as many threads as NumPy had.
        for pool in _loaded(len(sys.modules)).lib_controllers:
            if pool.filepath not in early:
                pool.set_num_threads(max(early.values(), default=1))


@lru_cache(1)
def _loaded(module_count: int) -> ThreadpoolController:
    """The search for libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
