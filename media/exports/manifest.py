"""The record of the files that one export wrote, by which they are told from anybody else's."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    path: str
    """Relative to the output folder."""
    size: int
    sha256: str


@dataclass(frozen=True)
class Manifest:
    identity: str | None = None
    """Of the result and the options that the files show. None while they are being replaced."""
    files: tuple[Entry, ...] = ()
    """While files are being replaced, a path is listed with both its old and its new content."""

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        """A missing or unreadable record claims nothing."""
        try:
            record = json.loads(path.read_bytes())
            files = (Entry(str(e["path"]), e["size"], str(e["sha256"])) for e in record["files"])
            return cls(record["identity"], tuple(files))
        except (OSError, ValueError, KeyError, TypeError):
            return cls()

    def write(self, path: Path, *, via: Path) -> None:
        via.write_text(json.dumps(asdict(self)), encoding="ascii")
        via.replace(path)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
