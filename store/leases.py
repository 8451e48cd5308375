"""Which videos are being worked on, so that nothing clears their data away."""

import json
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from obstore.exceptions import BaseError

from .store import Store

RENEWAL = timedelta(seconds=20)
EXPIRY = timedelta(minutes=5)
"""A killed command cannot give its lease back. This outlasts an outage that a run survives."""


@contextmanager
def lease(store: Store, video_keys: Iterable[str]) -> Iterator[str]:
    """Hold these videos, and yield the lease's path in the store."""
    path, content = f"running/{uuid4().hex}", json.dumps(sorted(set(video_keys))).encode()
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
    leases = [
        store.read(entry["path"]) or b""
        for entry in store.objects.list_with_delimiter("running")["objects"]
        if re.fullmatch("running/[0-9a-f]{32}", entry["path"])
        and datetime.now(UTC) - entry["last_modified"] < EXPIRY
    ]
    return sum(video_key.encode() in keys for keys in leases)
