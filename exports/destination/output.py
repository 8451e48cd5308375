"""What the exports need of an output folder, whether it is on a disk or in S3."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import ClassVar, Protocol

from ...urls import Location


@dataclass(frozen=True)
class FileStatus:
    path: PurePosixPath
    size: int | None
    """None for what is no file, such as a folder or a broken link."""
    modified_ns: int = 0
    is_link: bool = False
    etag: str | None = None


class Output(Protocol):
    """Every PurePosixPath is relative to the output folder. `records` is one source's folder."""

    is_remote: ClassVar[bool]
    """Whether reading a file costs a request and a download."""

    def locate(self, path: PurePosixPath) -> Location:
        """The path or URL as the user knows it."""
        ...

    def resolve(self, path: PurePosixPath) -> Location:
        """The same with links followed, to compare with the run's inputs."""
        ...

    def list_folder(self, folder: PurePosixPath) -> list[PurePosixPath]:
        """At least the files that lie directly in the folder."""
        ...

    def list_tree(self, folder: PurePosixPath) -> list[PurePosixPath]:
        """The files in the folder, at any depth."""
        ...

    def stat(self, paths: Sequence[PurePosixPath]) -> dict[PurePosixPath, FileStatus]:
        """Those of the paths that exist, in the same order."""
        ...

    def read(self, path: PurePosixPath) -> bytes: ...

    def digest(self, file: FileStatus) -> str:
        """The SHA-256 of its content."""
        ...

    def move_in(self, files: Mapping[PurePosixPath, Path]) -> None:
        """Each takes the place of its staged file, and appears whole or not at all."""
        ...

    def remove(self, paths: Sequence[PurePosixPath]) -> None: ...

    def why_unusable(self, paths: Collection[PurePosixPath]) -> str | None:
        """Why one of these files cannot be written, if that is so."""
        ...

    def lock(self, records: PurePosixPath) -> AbstractContextManager[object]:
        """Waits for any other run that is changing the source's exports."""
        ...

    def staging(self, records: PurePosixPath) -> AbstractContextManager[Path]:
        """Holds the lock, and gives a temporary local folder in which to write new files."""
        ...

    def has_staged_files(self, records: PurePosixPath) -> bool:
        """Whether a run that was killed, or is still going, has a staging folder here."""
        ...
