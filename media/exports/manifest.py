"""The record of the files that one export wrote, by which they are told from anybody else's."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

from .output import Output


@dataclass(frozen=True)
class Entry:
    path: PurePosixPath
    """Relative to the output folder."""
    size: int
    sha256: str

    @classmethod
    def of(cls, staged: Path, path: PurePosixPath) -> "Entry":
        return cls(path, staged.stat().st_size, digest(staged))


@dataclass(frozen=True)
class Manifest:
    identity: str | None = None
    """Of the result and the options that the files show. None while they are being replaced."""
    files: tuple[Entry, ...] = ()
    """While files are being replaced, a path is listed with both its old and its new content."""

    @property
    def paths(self) -> list[PurePosixPath]:
        return list(dict.fromkeys(entry.path for entry in self.files))


def read_manifest(output: Output, path: PurePosixPath) -> Manifest:
    """A missing or unreadable manifest claims nothing."""
    try:
        record = json.loads(output.read(path))
        files = (
            Entry(PurePosixPath(str(file["path"])), file["size"], str(file["sha256"]))
            for file in record["files"]
        )
        return Manifest(record["identity"], tuple(files))
    except (OSError, ValueError, KeyError, TypeError):
        return Manifest()


@contextmanager
def changing_manifest(
    output: Output, path: PurePosixPath, old: Manifest, new: Manifest, staging: Path
) -> Iterator[None]:
    """Replace the files within this block. If it is cut short, old and new both count as ours."""

    def write(manifest: Manifest) -> None:
        staged = staging / "manifest"
        staged.write_text(json.dumps(asdict(manifest), default=str), encoding="ascii")
        output.move_in(staged, path)

    write(Manifest(None, tuple(dict.fromkeys(old.files + new.files))))
    yield
    write(new)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
