"""An output folder on a disk. `Output` documents the methods."""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import ClassVar

from .manifest import digest
from .output import FileStatus

STAGING = "partial"
"""It lies within the output folder, so that moving a file into place is a rename."""
_LONGEST_NAME = 255
"""Bytes, on all usual disks."""


@dataclass(frozen=True)
class Folder:
    root: Path
    is_remote: ClassVar[bool] = False

    def locate(self, path: PurePosixPath) -> Path:
        return self.root / path

    def resolve(self, path: PurePosixPath) -> Path:
        return self.locate(path).resolve()

    def list_folder(self, folder: PurePosixPath) -> list[PurePosixPath]:
        is_folder = os.path.isdir(self.locate(folder))  # noqa: PTH112 (It takes any name.)
        return [folder / path.name for path in self.locate(folder).glob("*")] if is_folder else []

    def list_tree(self, folder: PurePosixPath) -> list[PurePosixPath]:
        files = (path for path in self.locate(folder).rglob("*") if not path.is_dir())
        return [PurePosixPath(*path.relative_to(self.root).parts) for path in files]

    def stat(self, paths: Sequence[PurePosixPath]) -> dict[PurePosixPath, FileStatus]:
        # Not from a listing: some disks ignore letter case, and a folder may be a link.
        return {path: self._status(path) for path in paths if os.path.lexists(self.locate(path))}

    def read(self, path: PurePosixPath) -> bytes:
        return self.locate(path).read_bytes()

    def digest(self, file: FileStatus) -> str:
        return digest(self.locate(file.path))

    def move_in(self, files: Mapping[PurePosixPath, Path]) -> None:
        for folder in {path.parent for path in files}:
            self.locate(folder).mkdir(parents=True, exist_ok=True)
        for path, staged in files.items():
            staged.replace(self.locate(path))

    def remove(self, paths: Sequence[PurePosixPath]) -> None:
        for path in paths:
            self.locate(path).unlink(missing_ok=True)

    def why_unusable(self, paths: Collection[PurePosixPath]) -> str | None:
        for name in (name for path in paths for name in self.locate(path).parts):
            if len(os.fsencode(name)) > _LONGEST_NAME:
                return f"{name} is too long for a file name"
        return next(filter(None, map(self._why_no_folder, {path.parent for path in paths})), None)

    def _why_no_folder(self, folder: PurePosixPath) -> str | None:
        wanted = self.locate(folder)
        existing = next(path for path in (wanted, *wanted.parents) if os.path.lexists(path))
        if not existing.is_dir():
            return f"{existing} is not a folder"
        if not os.access(existing, os.W_OK):
            return f"{existing} is not writable"
        if not wanted.resolve().is_relative_to(self.root.resolve()):
            return f"{wanted} leads out of the output folder, through a link"
        return None

    def lock(self, records: PurePosixPath) -> AbstractContextManager[object]:
        from filelock import FileLock

        # A run that only checks must not create the folder.
        folder = self.locate(records)
        return FileLock(folder / "lock") if os.access(folder, os.W_OK) else nullcontext()

    @contextmanager
    def staging(self, records: PurePosixPath) -> Iterator[Path]:
        folder = self.locate(records / STAGING)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with self.lock(records):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def has_staged_files(self, records: PurePosixPath) -> bool:
        return os.path.lexists(self.locate(records / STAGING))

    def _status(self, path: PurePosixPath) -> FileStatus:
        file = self.locate(path)
        if not file.is_file():
            return FileStatus(path, size=None)
        status = file.stat()
        return FileStatus(path, status.st_size, status.st_mtime_ns, file.is_symlink())
