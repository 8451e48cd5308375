"""An output folder in S3. `Output` documents the methods."""

import hashlib
import posixpath
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, ClassVar

from ...urls import Url, is_folder_marker
from .output import FileStatus

if TYPE_CHECKING:
    from obstore import ObjectMeta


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
        return [path for path in self.list_tree(folder) if path.parent == folder]

    def list_tree(self, folder: PurePosixPath) -> list[PurePosixPath]:
        return [PurePosixPath(entry["path"]) for entry in self._list(str(folder))]

    def stat(self, paths: Sequence[PurePosixPath]) -> dict[PurePosixPath, FileStatus]:
        found = {file.path: file for file in map(_status, self._look_up(set(map(str, paths))))}
        return {path: found[path] for path in paths if path in found}

    def read(self, path: PurePosixPath) -> bytes:
        return bytes(self._objects.get(str(path)).bytes())

    def digest(self, file: FileStatus) -> str:
        # A file is checked before and after its successor is made. One download serves both.
        if file not in self._digests:
            sha256 = hashlib.sha256()
            for chunk in self._objects.get(str(file.path)):
                sha256.update(chunk)
            self._digests[file] = sha256.hexdigest()
        return self._digests[file]

    def move_in(self, staged: Path, path: PurePosixPath) -> None:
        # Twelve parts at once, as by default, would each look stalled on a slow line.
        self._objects.put(str(path), staged, max_concurrency=2)
        staged.unlink()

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

    def _list(self, prefix: str) -> "list[ObjectMeta]":
        listing = self._objects.list(prefix).collect()
        return [entry for entry in listing if not is_folder_marker(self._objects, entry)]

    def _look_up(self, keys: set[str]) -> "Sequence[ObjectMeta]":
        """One listing serves many keys. A single key's folder may hold every other video too."""
        if len(keys) > 1:
            return self._list(posixpath.commonpath(list(keys)))
        try:
            return [self._objects.head(key) for key in keys]
        except FileNotFoundError:
            return []


def _status(entry: "ObjectMeta") -> FileStatus:
    # Whole seconds, since a listing may be more precise than the reply about one object.
    modified_ns = int(entry["last_modified"].timestamp()) * 10**9
    return FileStatus(PurePosixPath(entry["path"]), entry["size"], modified_ns, etag=entry["e_tag"])
