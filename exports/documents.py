"""Single files in an output folder, such as tables and reports. They replace only our own."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from ..errors import UsageError
from ..media.sources import RECORDS
from ..urls import Location
from . import open_output
from .destination.manifest import Entry, Manifest, Part, name_hash, read_manifest, write_manifest
from .destination.output import Output
from .destination.rules import is_unedited

_RECORDS = PurePosixPath(RECORDS, "documents")


@dataclass(frozen=True)
class Document:
    out: Location
    name: str
    """Relative to `out`."""

    @property
    def path(self) -> Location:
        return self.out / self.name

    def check(self) -> None:
        """Raise UsageError if somebody else's file lies in the way, or it cannot be written."""
        output, path = self._output, PurePosixPath(self.name)
        if cause := output.why_unusable([path, self._manifest_path]):
            raise UsageError(
                f"{cause}, so {self.name} cannot go there. Choose another output folder."
            )
        ours = set(read_manifest(output, self._manifest_path).files)
        if not all(is_unedited(file, output, ours) for file in output.stat([path]).values()):
            raise UsageError(
                f"{self.path} is not motionmask's, or was edited, and would be replaced. "
                "Move it elsewhere, or choose another output folder."
            )

    def write(self, content: str | bytes | Iterable[str]) -> Location:
        """The file appears whole or not at all."""
        output, path = self._output, PurePosixPath(self.name)
        self.check()  # Before anything is made in a folder that cannot be used.
        with output.staging(_RECORDS) as staging:
            self.check()
            with (staged := staging / "file").open("wb") as file:
                for part in [content] if isinstance(content, str | bytes) else content:
                    file.write(part.encode(errors="replace") if isinstance(part, str) else part)
            old = read_manifest(output, self._manifest_path)
            new = Part(files=(Entry.of(staged, path),))
            # If this is cut short, old and new both count as ours.
            write_manifest(output, self._manifest_path, Manifest((*old.parts, new)), staging)
            output.move_in({path: staged})
            write_manifest(output, self._manifest_path, Manifest((new,)), staging)
        return self.path

    def remove(self) -> None:
        """If it is ours and unedited."""
        output, path = self._output, PurePosixPath(self.name)
        ours = set(read_manifest(output, self._manifest_path).files)
        if any(is_unedited(file, output, ours) for file in output.stat([path]).values()):
            output.remove([path, self._manifest_path])

    @cached_property
    def _output(self) -> Output:
        return open_output(self.out)

    @property
    def _manifest_path(self) -> PurePosixPath:
        return _RECORDS / f"{name_hash(self.name)}.json"
