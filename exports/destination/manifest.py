"""The record of the files that one export wrote, by which they are told from anybody else's."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from .output import Output

UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)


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
class Provenance:
    """What some exported files were made from."""

    start: int
    stop: int
    stamp: str
    settings: str
    given: str
    """These two are the keys of `Origin`."""
    options: dict[str, Any]
    id_offset: int = 0


@dataclass(frozen=True)
class Part:
    """The files of one range of frames."""

    identity: str | None = None
    """Of the result and the options that the files show. None while they are being replaced."""
    files: tuple[Entry, ...] = ()
    provenance: Provenance | None = None
    """Documents have none, and nor have the exports of earlier releases."""

    @property
    def paths(self) -> list[PurePosixPath]:
        return list(dict.fromkeys(entry.path for entry in self.files))


@dataclass(frozen=True)
class Manifest:
    parts: tuple[Part, ...] = ()
    """Oldest first. While files are being replaced, the old and the new are both listed."""

    @property
    def files(self) -> list[Entry]:
        return [entry for part in self.parts for entry in part.files]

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
        if "parts" not in record:
            return Manifest((Part(record["identity"], tuple(files)),))
        return Manifest(tuple(_read_part(part, files) for part in record["parts"]))
    except UNREADABLE:
        return Manifest()


def write_manifest(output: Output, path: PurePosixPath, manifest: Manifest, staging: Path) -> None:
    """All files are in one list, of which each part takes its `count` in turn."""
    parts = [
        {
            "identity": part.identity,
            "count": len(part.files),
            "provenance": part.provenance and asdict(part.provenance),
        }
        for part in manifest.parts
    ]
    identity = parts[0]["identity"] if len(parts) == 1 else None
    record = {"identity": identity, "files": list(map(vars, manifest.files)), "parts": parts}
    write_record(output, path, record, staging)


def write_record(output: Output, path: PurePosixPath, record: object, staging: Path) -> None:
    staged = staging / "record"
    staged.write_text(json.dumps(record, default=str), encoding="ascii")
    output.move_in(staged, path)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_part(record: dict[str, Any], files: Iterator[Entry]) -> Part:
    provenance = record["provenance"] and Provenance(**record["provenance"])
    return Part(record["identity"], tuple(islice(files, record["count"])), provenance)
