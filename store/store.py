"""The store: a folder of results, their done markers, and remembered source hashes."""

import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from obstore.store import LocalStore, MemoryStore, ObjectStore
from platformdirs import user_cache_path

from ..errors import UsageError
from .keys import KEY_LENGTH, key_of, key_of_file
from .result import Result

FORMAT = 1
FORMAT_FILE = "motionmask.json"

SETTLED_SECONDS = 2
"""A file younger than this could change again without changing its times."""


def default_location() -> str:
    return os.environ.get("MOTIONMASK_STORE") or str(user_cache_path("motionmask") / "store")


class Store:
    """A handle on a store. It pickles as its location, so that workers open their own."""

    def __init__(self, location: str, objects: ObjectStore, *, writable: bool = True) -> None:
        self.location = location
        self.objects = objects
        self.writable = writable

    @classmethod
    def open(cls, location: str | os.PathLike[str] | None = None, *, create: bool = True) -> Self:
        """Open a store. Without `create`, leave no trace: a store that is not there is empty."""
        location = os.fspath(location or default_location())
        if "://" in location:
            raise UsageError(f"The store must be a folder, not a URL such as {location}.")
        path = Path(location).expanduser().resolve()
        if not create and not path.exists():
            return cls(str(path), MemoryStore(), writable=False)
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"{path} cannot hold the store: {error.strerror}.") from None
        store = cls(str(path), LocalStore(path), writable=create)
        store._check_format()
        return store

    @classmethod
    def in_memory(cls) -> Self:
        return cls("memory", MemoryStore())

    def __reduce__(self) -> tuple[object, ...]:
        return Store.open, (self.location,)

    def result(self, result_id: str) -> Result:
        return Result(self.objects, result_id)

    def result_ids(self, video_key: str) -> list[str]:
        """The ids of all results of one video, finished or not."""
        folders = self.objects.list_with_delimiter(f"results/{video_key}")["common_prefixes"]
        return sorted(folder.removeprefix("results/") for folder in folders)

    def size(self, patience: float = 2) -> tuple[int, bool]:
        """Bytes of all results, and whether counting them ended within `patience` seconds."""
        deadline = time.monotonic() + patience
        total = 0
        for batch in self.objects.list("results", chunk_size=1000):
            total += sum(entry["size"] for entry in batch)
            if time.monotonic() > deadline:
                return total, False
        return total, True

    def key_of_files(self, paths: Sequence[Path]) -> str:
        """The key of these files' bytes, read only if they have been touched since last time."""
        stats = [path.stat() for path in paths]
        signs = [(s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]
        memo = f"sources/{key_of(signs, [str(path.resolve()) for path in paths])}"
        remembered = self._read(memo)
        if remembered and len(remembered) == KEY_LENGTH and remembered.isalnum():
            return remembered.decode()
        settled = all(time.time() - stat.st_ctime > SETTLED_SECONDS for stat in stats)
        key = key_of([key_of_file(path) for path in paths])
        if settled and self.writable:
            self.objects.put(memo, key.encode())
        return key

    def _read(self, path: str) -> bytes | None:
        try:
            return bytes(self.objects.get(path).bytes())
        except FileNotFoundError:
            return None

    def _check_format(self) -> None:
        content = self._read(FORMAT_FILE)
        if content is None:
            if self.writable:
                self.objects.put(FORMAT_FILE, json.dumps({"format": FORMAT}).encode())
            return
        try:
            found = int(json.loads(content)["format"])
        except (ValueError, KeyError, TypeError):
            raise UsageError(
                f"{self.location}/{FORMAT_FILE} names no store format. Choose another --store."
            ) from None
        if found > FORMAT:
            raise UsageError(
                f"The store {self.location} has format {found}, and this motionmask reads format "
                f"{FORMAT}. Upgrade motionmask, or choose another --store."
            )
