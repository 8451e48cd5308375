"""The folder of a data set. Its records say which files are ours, a video at a time."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp

from ...errors import UsageError
from ...media.sources import RECORDS
from ...urls import Location
from .. import open_output
from ..destination.manifest import (
    Entry,
    Manifest,
    Part,
    Provenance,
    name_hash,
    read_manifest,
    write_manifest,
)
from ..destination.origin import Origin
from ..destination.rules import is_unedited
from .files import Row
from .selection import SPLITS

_RECORDS = PurePosixPath(RECORDS, "dataset")


class DataSetFolder:
    def __init__(self, out: Location) -> None:
        self.out, self._output = out, open_output(out)

    def staging(self) -> AbstractContextManager[Path]:
        """It holds the folder's lock."""
        if cause := self._output.why_unusable(
            [_RECORDS / "any", *(PurePosixPath(s, "images", "any") for s in SPLITS)]
        ):
            raise UsageError(f"{cause}, so the data set cannot go there. Choose another -o.")
        return self._output.staging(_RECORDS)

    def recorded(self) -> Iterator[Provenance]:
        """Of each video that has a record. Its `options` have its name, side, seed and share."""
        for path in sorted(self._output.list_folder(_RECORDS)):
            parts = read_manifest(self._output, path).parts if path.suffix == ".json" else ()
            yield from (part.provenance for part in parts[-1:] if part.provenance)

    def check_loss(self, made: Provenance, origin: Origin | None) -> None:
        """Raise UsageError if a video would go, or lose frames or corrections."""
        name = (made.options or {})["name"]
        if origin is None:
            difference, remedy = "is not among the inputs", "Give it again"
        elif loss := origin.loss(made):
            difference, remedy = loss.difference, loss.remedy
        elif not origin.covers(made):
            difference, remedy = "has other frames than this run", "Take them too"
        else:
            return
        ways = f"{remedy}, choose" if remedy else "Choose"
        raise UsageError(
            f"In the data set {self.out}, {name} {difference}. {ways} another folder with -o, or "
            "add --replace to let this run's data set take its place."
        )

    def is_current(self, name: str, identity: str) -> bool:
        """Whether all of a video's files are there. Labels that the user has mended stay."""
        parts = self._manifest(name).parts
        if [part.identity for part in parts] != [identity]:
            return False
        paths = [*parts[0].paths, _rows_path(name)]
        return len(self._output.stat(paths)) == len(paths)

    def check_files(self, name: str, incoming: Iterable[PurePosixPath] = ()) -> None:
        """Raise UsageError unless all that would be replaced is ours and unedited."""
        manifest = self._manifest(name)
        ours = set(manifest.files)
        for path, file in self._output.stat([*manifest.paths, *incoming]).items():
            if not is_unedited(file, self._output, ours):
                raise UsageError(
                    f"{self._output.locate(path)} is not motionmask's, or was edited, and would be "
                    "replaced. Move it elsewhere, or choose another output folder."
                )

    def write(
        self,
        name: str,
        identity: str,
        made: Provenance,
        staging: Path,
        make: Callable[[Path], Iterable[Row]],
    ) -> None:
        """`make` writes a video's files into a folder. It is safe to be killed at any point."""
        output, staging = self._output, Path(mkdtemp(dir=staging))
        folder, rows = staging / "files", staging / "rows"
        with rows.open("w", encoding="ascii") as file:
            file.writelines(json.dumps(row) + "\n" for row in make(folder))
        staged = sorted(path for path in folder.rglob("*") if path.is_file())
        incoming = {PurePosixPath(*path.relative_to(folder).parts): path for path in staged}
        self.check_files(name, incoming)
        old = self._manifest(name)
        new = Part(identity, tuple(Entry.of(file, path) for path, file in incoming.items()), made)
        unfinished = tuple(replace(part, identity=None) for part in (*old.parts, new))
        write_manifest(output, _manifest_path(name), Manifest(unfinished), staging)
        output.move_in({**incoming, _rows_path(name): rows})
        output.remove([path for path in old.paths if path not in incoming])
        write_manifest(output, _manifest_path(name), Manifest((new,)), staging)

    def remove(self, name: str) -> None:
        self._output.remove([*self._manifest(name).paths, _rows_path(name), _manifest_path(name)])

    def rows(self, names: Iterable[str]) -> Iterator[Row]:
        for name in names:
            yield from map(json.loads, self._output.read(_rows_path(name)).splitlines())

    def _manifest(self, name: str) -> Manifest:
        """It is believed only about files of the splits."""

        def is_own(entry: Entry) -> bool:
            return ".." not in entry.path.parts and entry.path.parts[0] in SPLITS

        parts = read_manifest(self._output, _manifest_path(name)).parts
        return Manifest(tuple(replace(p, files=tuple(filter(is_own, p.files))) for p in parts))


def _manifest_path(name: str) -> PurePosixPath:
    return _RECORDS / f"{name_hash(name)}.json"


def _rows_path(name: str) -> PurePosixPath:
    return _RECORDS / f"{name_hash(name)}.rows"
