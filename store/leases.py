"""Which videos are being worked on, so that nothing clears their data away."""

import json
import os
import re
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import psutil
from obstore.exceptions import BaseError

from .store import Store

RENEWAL = timedelta(seconds=20)
EXPIRY = timedelta(minutes=5)
"""For commands killed on another machine. It outlasts any outage that a run survives."""


@contextmanager
def lease(store: Store, video_keys: Iterable[str]) -> Iterator[str]:
    """Hold these videos, and yield the lease's path in the store."""
    holder = {"host": socket.gethostname(), "pid": os.getpid(), "videos": sorted(set(video_keys))}
    path, content = f"running/{uuid4().hex}", json.dumps(holder).encode()
    store.objects.put(path, content)
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(RENEWAL.total_seconds()):
            with suppress(BaseError):  # The run itself reports a store that stays away.
                store.objects.put(path, content)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield path
    finally:
        ended.set()
        with suppress(BaseError, FileNotFoundError):
            store.objects.delete(path)


def holders(store: Store, video_key: str) -> int:
    """How many running commands hold this video."""
    contents = (
        store.read(entry["path"])
        for entry in store.objects.list_with_delimiter("running")["objects"]
        if re.fullmatch("running/[0-9a-f]{32}", entry["path"])
        and datetime.now(UTC) - entry["last_modified"] < EXPIRY
    )
    return sum(
        video_key in holder["videos"]
        and (holder["host"] != socket.gethostname() or psutil.pid_exists(holder["pid"]))
        for holder in map(json.loads, filter(None, contents))
    )
