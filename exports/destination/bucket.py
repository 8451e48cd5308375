"""An output folder in S3. `Output` documents the methods."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from math import ceil
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, ClassVar

from ...urls import Url, is_folder_marker
from .output import FileStatus

if TYPE_CHECKING:
    from obstore import ObjectMeta

_LEAST_PART_BYTES, _MOST_PARTS = 5 * 2**20, 10_000
"""S3's limits for an upload."""
_RANGE_BYTES = 2**24
_UPLOADS = 8
_FEW_FILES = 4


class Bucket:
    is_remote: ClassVar[bool] = True

    def __init__(self, root: Url) -> None:
        self._root, self._objects = root, root.objects()
        self._digests: dict[FileStatus, str] = {}

    def locate(self, path: PurePosixPath) -> Url:
        return self._root / str(path)

    def resolve(self, path: PurePosixPath) -> Url:
        return self.locate(path)

    def list_folder(self, folder: PurePosixPath) -> list[PurePosixPath]:
        listing = self._objects.list_with_delimiter(str(folder))["objects"]
        return [path for each in listing if (path := PurePosixPath(each["path"])) != folder]

    def list_tree(self, folder: PurePosixPath) -> list[PurePosixPath]:
        listing = self._objects.list(str(folder)).collect()
        files = (each for each in listing if not is_folder_marker(self._objects, each))
        return [PurePosixPath(each["path"]) for each in files]

    def stat(self, paths: Sequence[PurePosixPath]) -> dict[PurePosixPath, FileStatus]:
        by_folder = defaultdict(set)
        for path in paths:
            by_folder[path.parent].add(path)
        entries = (entry for item in by_folder.items() for entry in self._look_up(*item))
        found = {file.path: file for file in map(_status, entries)}
        return {path: found[path] for path in paths if path in found}

    def read(self, path: PurePosixPath) -> bytes:
        return bytes(self._objects.get(str(path)).bytes())

    def digest(self, file: FileStatus) -> str:
        # A file is checked before and after its successor is made. One download serves both.
        if file not in self._digests:
            sha256 = hashlib.sha256()
            # In ranges, since one long download is not resumed after `retry_timeout`.
            for start in range(0, size := file.size or 0, _RANGE_BYTES):
                end = min(start + _RANGE_BYTES, size)
                sha256.update(self._objects.get_range(str(file.path), start=start, end=end))
            self._digests[file] = sha256.hexdigest()
        return self._digests[file]

    def move_in(self, files: Mapping[PurePosixPath, Path]) -> None:
        with ThreadPoolExecutor(_UPLOADS) as pool:
            list(pool.map(self._upload, files, files.values()))

    def remove(self, paths: Sequence[PurePosixPath]) -> None:
        self._objects.delete([str(path) for path in paths])

    def why_unusable(self, paths: Collection[PurePosixPath]) -> str | None:
        return None  # S3 has neither folders nor links.

    def lock(self, records: PurePosixPath) -> AbstractContextManager[object]:
        return nullcontext()  # Nor has it locks.

    @contextmanager
    def staging(self, records: PurePosixPath) -> Iterator[Path]:
        with TemporaryDirectory(prefix="motionmask-") as folder:
            yield Path(folder)

    def has_staged_files(self, records: PurePosixPath) -> bool:
        return False

    def _upload(self, path: PurePosixPath, staged: Path) -> None:
        part = max(_LEAST_PART_BYTES, ceil(staged.stat().st_size / _MOST_PARTS))
        # Twelve parts at once, as by default, would each look stalled on a slow line.
        self._objects.put(str(path), staged, chunk_size=part, max_concurrency=2)
        staged.unlink()

    def _look_up(self, folder: PurePosixPath, paths: set[PurePosixPath]) -> "Sequence[ObjectMeta]":
        """One listing serves a folder of frames. That of a few files may hold every other video."""
        if len(paths) > _FEW_FILES:
            return self._objects.list_with_delimiter(str(folder))["objects"]
        found = []
        for path in paths:
            with suppress(FileNotFoundError):
                found.append(self._objects.head(str(path)))
        return found


def _status(entry: "ObjectMeta") -> FileStatus:
    # Whole seconds, since a listing may be more precise than the reply about one object.
    modified_ns = int(entry["last_modified"].timestamp()) * 10**9
    return FileStatus(PurePosixPath(entry["path"]), entry["size"], modified_ns, etag=entry["e_tag"])
