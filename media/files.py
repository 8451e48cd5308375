"""Input files, on a disk or in S3. An object in S3 offers the few methods of `Path` that we use."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Literal

from obstore.exceptions import PreconditionError

from ..errors import InputError, UsageError
from ..urls import Url, is_folder_marker, list_readable, storage_errors

REQUEST_BYTES = 2**22


@dataclass(frozen=True)
class S3Path:
    """An object as a listing showed it, or a prefix with all that lay under it."""

    url: Url
    size: int = 0
    etag: str = ""
    modified: int = 0
    """In whole seconds, since a listing may be more precise than the reply about one object."""
    children: tuple["S3Path", ...] = field(default=(), compare=False, repr=False)

    def __str__(self) -> str:
        return str(self.url)

    @property
    def name(self) -> str:
        return self.url.key.rpartition("/")[2] or self.url.bucket

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    def is_dir(self) -> bool:
        return bool(self.children)

    def is_file(self) -> bool:
        return not self.children

    def iterdir(self) -> Iterator["S3Path"]:
        return iter(self.children)

    def resolve(self) -> Url:
        return self.url

    def open(self, _mode: Literal["rb"]) -> BinaryIO:
        """Reads fetch only the bytes that they need, and only of the version that was listed."""
        return io.BufferedReader(_RangeReader(self), REQUEST_BYTES)


File = Path | S3Path


class PinnedFiles:
    """Files on a disk, with the content that they had when a run began.

    A file's size and times show at no cost that it is untouched. They also change with its mode,
    links or attributes, so the content is then hashed again.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        hash_files: Callable[[Sequence[Path]], str],
        remembered_hash: Callable[[Sequence[Path]], str] | None = None,
    ) -> None:
        """`remembered_hash` gives what `hash_files` does, perhaps without reading the files."""
        self._paths, self._hash_files = tuple(paths), hash_files
        self._versions = tuple(map(_version_of, paths))
        self.key = (remembered_hash or hash_files)(paths)

    def is_unchanged(self, index: int) -> bool:
        """Whether this process sees the pinned content in that file."""
        try:
            version = _version_of(self._paths[index])
            if version == self._versions[index]:
                return True
            versions = tuple(map(_version_of, self._paths))
            if _hash_of(self._hash_files, self._paths, versions) != self.key:
                return False
        except OSError:
            return False
        self._versions = versions
        return True

    def check_unchanged(self, index: int | None = None) -> None:
        """Raise InputError if that file has changed, or by default if any has."""
        for each in range(len(self._paths)) if index is None else [index]:
            if not self.is_unchanged(each):
                raise InputError(
                    f"{self._paths[each]} changed during the run. Run the command again."
                )


def _version_of(path: Path) -> tuple[int, int, int]:
    """Differs once the file is written to or replaced, even by a copy that keeps its times."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(16)
def _hash_of(
    hash_files: Callable[[Sequence[Path]], str], paths: tuple[Path, ...], _versions: object
) -> str:
    """Cached, since each job brings a worker its own copy of the pinned files."""
    return hash_files(paths)


@storage_errors()
def list_s3(url: Url, left_out: dict[str, str]) -> S3Path:
    """The object at a URL, or else the tree under it. `left_out` gains what cannot be listed."""
    objects = Url(url.bucket).objects()
    with suppress(FileNotFoundError):
        if url.key and (entry := objects.head(url.key))["size"]:
            return _tree(url, {"": entry})
    skipped: dict[str, str] = {}
    listing = list_readable(objects, url.key, skipped)
    left_out |= {f"s3://{url.bucket}/{key}": reason for key, reason in skipped.items()}
    listing = [entry for entry in listing if not is_folder_marker(objects, entry)]
    if not listing and not skipped:
        raise UsageError(f"{url}: no such file, or an empty folder.")
    if not listing:
        key, reason = next(iter(skipped.items()))
        raise UsageError(f"{url}: holds nothing readable. Rename '{key}': {reason}.")
    return _tree(url, {entry["path"].removeprefix(url.key).strip("/"): entry for entry in listing})


def _tree(url: Url, entries: Mapping[str, Any]) -> S3Path:
    """`entries` are those of a listing, by their keys relative to `url`."""
    by_child: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, entry in entries.items():
        if key:
            child, _, rest = key.partition("/")
            by_child[child][rest] = entry
    if not by_child:
        entry = entries[""]
        return S3Path(url, entry["size"], entry["e_tag"] or "", _modified(entry))
    return S3Path(url, children=tuple(_tree(url / name, its) for name, its in by_child.items()))


def _modified(entry: Any) -> int:
    return int(entry["last_modified"].timestamp())


class _RangeReader(io.RawIOBase):
    def __init__(self, path: S3Path) -> None:
        self.name, self._path, self._position = path.name, path, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._path.size}
        self._position = max(0, origin[whence] + offset)
        return self._position

    def readall(self) -> bytes:
        return self._fetch(self._path.size)

    def readinto(self, buffer: Any) -> int:
        content = self._fetch(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def _fetch(self, count: int) -> bytes:
        url, start = self._path.url, self._position
        stop = min(start + count, self._path.size)
        if stop <= start:
            return b""
        options: Any = {"if_match": self._path.etag, "range": (start, stop)}
        try:
            reply = Url(url.bucket).objects().get(url.key, options=options)
        except FileNotFoundError:
            raise InputError(
                f"{url} was removed during the run, or its key begins with '/', which the S3 "
                "client drops. Run the command again, or rename it."
            ) from None
        except PreconditionError:
            reply = None
        if reply is None or not self._is_as_listed(reply.meta):
            raise InputError(f"{url} changed during the run. Run the command again.")
        self._position = stop
        return bytes(reply.bytes())

    def _is_as_listed(self, entry: Any) -> bool:
        """On some servers the ETag outlasts a change. Times may be rounded either way."""
        return entry["size"] == self._path.size and abs(_modified(entry) - self._path.modified) <= 1
