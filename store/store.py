"""The store: results, their done markers, and remembered source hashes, in a folder or in S3."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

from obstore.store import LocalStore, MemoryStore, ObjectStore

from ..errors import StorageError, UsageError
from ..urls import Location, Url, cache_folder, locate, make_private
from .keys import KEY_LENGTH, key_of, key_of_files
from .result import Result
from .upgrade import find_former_ids, upgrade

FORMAT = 3
"""Format 2 adds delta codecs, and format 3 temporary pieces and renamed results."""
FORMAT_FILE = "motionmask.json"

SETTLED_SECONDS = 2
"""A file younger than this could change again without changing its times."""


class Store:
    """A handle on a store. It pickles as its location, so each worker makes its own connection."""

    def __init__(self, location: Location, *, writable: bool = True) -> None:
        self.location = location
        self.writable = writable
        self._is_outdated = False

    @classmethod
    def open(
        cls, location: str | os.PathLike[str] | Url | None = None, *, create: bool = True
    ) -> Self:
        """Open a store. Without `create`, leave no trace: a store that is not there is empty."""
        place = locate(location or os.environ.get("MOTIONMASK_STORE") or cache_folder("store"))
        store = cls(place.resolve() if isinstance(place, Path) else place, writable=create)
        if isinstance(place, Url):
            place.check()
        elif create:
            store._make_folder(place)
        elif not place.is_dir():
            store.objects = MemoryStore()
        store._check_format()
        return store

    @classmethod
    def in_memory(cls) -> Self:
        store = cls(Path("memory"))
        store.objects = MemoryStore()
        return store

    @property
    def is_default(self) -> bool:
        """Whether it is the one in the user's cache folder."""
        return self.location == cache_folder("store").resolve()

    def exists(self) -> bool:
        return self.read(FORMAT_FILE) is not None

    def __reduce__(self) -> tuple[object, ...]:
        return Store, (self.location,)

    @cached_property
    def objects(self) -> ObjectStore:
        if isinstance(self.location, Url):
            return self.location.objects()
        if not self.location.is_dir():
            raise StorageError(f"The store {self.location} is out of reach. Is it mounted?")
        return LocalStore(self.location)

    def result(self, result_id: str) -> Result:
        return Result(self.objects, result_id)

    def video_keys(self) -> list[str]:
        return self._folders("results")

    def result_ids(self, video_key: str) -> list[str]:
        """The ids of all results of one video, finished or not."""
        return [f"{video_key}/{name}" for name in self._folders(f"results/{video_key}")]

    def former_ids(self, video_key: str) -> dict[str, str]:
        """The ids of a video's results of earlier formats, by those that they would get today."""
        if not self._is_outdated:
            with suppress(ValueError):  # If the table is damaged, the results themselves tell.
                return json.loads(self.read(f"renamed/{video_key}") or "{}")
        return find_former_ids(self, video_key)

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
        memo = f"sources/{key_of(signs, [str(path.absolute()) for path in paths])}"
        remembered = self.read(memo)
        if remembered and len(remembered) == KEY_LENGTH and remembered.isalnum():
            return remembered.decode()
        settled = all(time.time() - stat.st_ctime > SETTLED_SECONDS for stat in stats)
        key = key_of_files(paths)
        if settled and self.writable:
            self.objects.put(memo, key.encode())
        return key

    def read(self, path: str) -> bytes | None:
        try:
            return bytes(self.objects.get(path).bytes())
        except FileNotFoundError:
            return None

    def _folders(self, path: str) -> list[str]:
        folders = self.objects.list_with_delimiter(path)["common_prefixes"]
        return sorted(folder.rpartition("/")[2] for folder in folders)

    def _make_folder(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            if self.is_default:
                make_private(folder)  # It holds the user's footage.
        except OSError as error:
            raise UsageError(
                f"{folder} cannot hold the store: {error.strerror}. Choose another --store."
            ) from None

    def _write_format(self) -> None:
        self.objects.put(FORMAT_FILE, json.dumps({"format": FORMAT}).encode())

    def _check_format(self) -> None:
        content = self.read(FORMAT_FILE)
        if content is None:
            if self.writable:
                self._write_format()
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
        if found < FORMAT and self.writable:
            upgrade(self, found)
            self._write_format()
        self._is_outdated = found < FORMAT and not self.writable
