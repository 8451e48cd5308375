"""The record of the files that one export wrote, by which they are told from anybody else's."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from ...media.area import Box
from ...media.sources import RECORDS, Source
from ..kind import Export
from ..numbering import Numbering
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


Sightings = Mapping[int, Box]
"""An object's box in some of its frames."""


@dataclass(frozen=True)
class Provenance:
    """What some exported files were made from. `Origin` explains the fields that it has too."""

    frames: range
    stamp: str
    video: str
    location: str
    settings: str
    corrections: tuple[str, ...]
    options: dict[str, Any] | None
    """None where release 0.1 left them unknown."""
    numbering: Numbering | None = None
    """If the files depend on ids."""
    sightings: Mapping[int, Sightings] = field(default_factory=dict)
    """Of each object of the result, by the folder's id. Empty without a `numbering`."""
    unedited: str = ""
    """As a `Segmentation` has it."""

    @property
    def keep(self) -> list[int | str]:
        return (self.options or {}).get("keep", [])

    @property
    def kept_ids(self) -> list[int]:
        return [each for each in self.keep if isinstance(each, int)]


@dataclass(frozen=True)
class Part:
    """The files of one range of frames."""

    identity: str | None = None
    """Of the result and the options that the files show. None while they are being replaced."""
    files: tuple[Entry, ...] = ()
    provenance: Provenance | None = None
    """Documents have none, and the exports of earlier releases get theirs from `upgrade`."""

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


def records_folder(source: Source) -> PurePosixPath:
    """Holds the manifests of the source's exports, and on a disk their lock and staging folder."""
    return PurePosixPath(RECORDS, name_hash(source.name))


def manifest_path(export: Export) -> PurePosixPath:
    return records_folder(export.source) / f"{export.label}.json"


def name_hash(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]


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
            "provenance": part.provenance and _as_record(part.provenance),
        }
        for part in manifest.parts
    ]
    record = {"files": list(map(vars, manifest.files)), "parts": parts}
    staged = staging / "record"
    staged.write_text(json.dumps(record, default=str), encoding="ascii")
    output.move_in({path: staged})


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _as_record(made: Provenance) -> dict[str, Any]:
    return asdict(made) | {"frames": [made.frames.start, made.frames.stop, made.frames.step]}


def _read_part(record: dict[str, Any], files: Iterator[Entry]) -> Part:
    made = record["provenance"]
    provenance = _read_provenance(made) if made and "frames" in made else None
    return Part(record["identity"], tuple(islice(files, record["count"])), provenance)


def _read_provenance(made: dict[str, Any]) -> Provenance:
    if numbering := made["numbering"]:
        moved = {int(stored): shown for stored, shown in numbering["moved"].items()}
        numbering = Numbering(numbering["offset"], numbering["last"], moved)
    sightings = {
        int(shown): {int(frame): Box(*box) for frame, box in boxes.items()}
        for shown, boxes in made["sightings"].items()
    }
    typed = {"frames": range(*made["frames"]), "corrections": tuple(made["corrections"])}
    return Provenance(**made | typed | {"numbering": numbering, "sightings": sightings})
