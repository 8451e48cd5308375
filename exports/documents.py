"""Single files in an output folder, such as tables and reports. They replace only our own."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import UsageError
from ..media.sources import RECORDS
from .destination.folder import Folder
from .destination.manifest import (
    Entry,
    Manifest,
    Part,
    digest,
    name_hash,
    read_manifest,
    write_manifest,
)


@dataclass(frozen=True)
class Document:
    out: Path
    name: str
    """Relative to `out`."""

    @property
    def path(self) -> Path:
        return self.out / self.name

    def check(self) -> None:
        """Raise UsageError if somebody else's file lies in the way, or it cannot be written."""
        if cause := Folder(self.out).why_unusable([PurePosixPath(self.name), self._manifest_path]):
            raise UsageError(
                f"{cause}, so {self.name} cannot go there. Choose another output folder."
            )
        manifest = read_manifest(Folder(self.out), self._manifest_path)
        ours = {entry.sha256 for entry in manifest.files}
        if os.path.lexists(self.path) and not (self.path.is_file() and digest(self.path) in ours):
            raise UsageError(
                f"{self.path} is not motionmask's, or was edited, and would be replaced. "
                "Move it elsewhere, or choose another output folder."
            )

    def write(self, content: str | bytes) -> Path:
        """The file appears whole or not at all."""
        self.check()
        output, path = Folder(self.out), PurePosixPath(self.name)
        records = output.locate(self._manifest_path.parent)
        records.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=records) as staging:
            staged = Path(staging, "file")
            data = content.encode(errors="replace") if isinstance(content, str) else content
            staged.write_bytes(data)
            old = read_manifest(output, self._manifest_path)
            new = Part(files=(Entry.of(staged, path),))
            # If this is cut short, old and new both count as ours.
            write_manifest(output, self._manifest_path, Manifest((*old.parts, new)), Path(staging))
            output.move_in({path: staged})
            write_manifest(output, self._manifest_path, Manifest((new,)), Path(staging))
        return self.path

    @property
    def _manifest_path(self) -> PurePosixPath:
        return PurePosixPath(RECORDS, "documents", f"{name_hash(self.name)}.json")
