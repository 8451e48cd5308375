"""Single files in an output folder, such as tables and reports. They replace only our own."""

import hashlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError
from .exports.manifest import Entry, Manifest, digest
from .sources import RECORDS


@dataclass(frozen=True)
class Document:
    out: Path
    name: str
    """Relative to `out`."""

    @property
    def path(self) -> Path:
        return self.out / self.name

    def check(self) -> None:
        """Raise UsageError if somebody else's file lies in the way."""
        ours = {entry.sha256 for entry in Manifest.read(self._record).files}
        if os.path.lexists(self.path) and not (self.path.is_file() and digest(self.path) in ours):
            raise UsageError(
                f"{self.path} is not as motionmask wrote it, and would be replaced. "
                "Move it elsewhere, or choose another output folder."
            )

    def write(self, content: str | bytes) -> Path:
        """The file appears whole or not at all."""
        self.check()
        data = content.encode(errors="replace") if isinstance(content, str) else content
        entry = Entry(self.name, len(data), hashlib.sha256(data).hexdigest())
        known = dict.fromkeys([*Manifest.read(self._record).files, entry])
        for folder in (self._record.parent, self.path.parent):
            folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._record.parent) as staging:
            scratch = Path(staging, "file")
            # Both contents count as ours until the new one is in place.
            Manifest(None, tuple(known)).write(self._record, via=scratch)
            scratch.write_bytes(data)
            scratch.replace(self.path)
            Manifest(None, (entry,)).write(self._record, via=scratch)
        return self.path

    @property
    def _record(self) -> Path:
        key = hashlib.sha256(os.fsencode(self.name)).hexdigest()[:16]
        return self.out / RECORDS / "documents" / f"{key}.json"
