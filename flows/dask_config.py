"""Keeping the user's Dask configuration, which is meant for `--scheduler`, from our own cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import dask.config


@contextmanager
def dask_defaults() -> Iterator[None]:
    """Within this, Dask has no settings from files or variables."""
    users = deepcopy(dask.config.config)
    dask.config.refresh(paths=[], env={})
    try:
        yield
    finally:
        dask.config.refresh(paths=[], env={})  # With the defaults of what was imported meanwhile.
        dask.config.update(dask.config.config, users)
