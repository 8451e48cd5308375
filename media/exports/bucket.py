"""Exports to S3. They are made in a local mirror of the bucket, under the rules of a folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ...configs.exports import ExportOptions
from ...errors import UsageError
from ...urls import Url
from ..sources import Source
from .destination import Destination, destinations
from .manifest import Manifest
from .segmentation import Segmentation


def is_current(source: Source, stamp: str, options: ExportOptions, out: Url) -> bool:
    with _mirrors(source, options, out) as mirrors:
        return all(mirror.is_current(stamp) for mirror in mirrors)


def check_destination(source: Source, options: ExportOptions, out: Url) -> None:
    with _mirrors(source, options, out) as mirrors:
        for mirror in mirrors:
            mirror.pull(contents=False)
            mirror.place.check()


def export(source: Source, segmentation: Segmentation, options: ExportOptions, out: Url) -> None:
    from .run import write_missing

    with _mirrors(source, options, out) as mirrors:
        if stale := [mirror for mirror in mirrors if not mirror.is_current(segmentation.stamp)]:
            for mirror in stale:
                mirror.pull(contents=True)
            write_missing([mirror.place for mirror in stale], segmentation)
            for mirror in stale:
                mirror.push()


@dataclass
class _Mirror:
    """One export's objects, and the local place that stands for them."""

    place: Destination
    out: Url

    def __post_init__(self) -> None:
        self._objects, path = self.out.objects(), self._key(self.place.path)
        listing = list(self._objects.list(path).collect())
        with suppress(FileNotFoundError):
            listing += [] if self.place.is_folder or listing else [self._objects.head(path)]
        self._sizes = {entry["path"]: entry["size"] for entry in listing}
        with suppress(FileNotFoundError):
            self._download(self._key(self.place.record))
        self._earlier = Manifest.read(self.place.record)

    def is_current(self, stamp: str) -> bool:
        intact = all(self._sizes.get(entry.path) == entry.size for entry in self._earlier.files)
        return intact and self._earlier.identity == self.place.identity(stamp)

    def pull(self, *, contents: bool) -> None:
        """Our own files come whole, to be checked for edits. Others need only be in the way."""
        ours = {entry.path for entry in self._earlier.files}
        for key in self._sizes:
            if key not in ours:
                (self.place.out / key).parent.mkdir(parents=True, exist_ok=True)
                (self.place.out / key).touch()
            elif contents:
                self._download(key)
        if self.place.record.exists():  # So that the local export trusts no file's age.
            self._write_record(Manifest(None, self._earlier.files))

    def push(self) -> None:
        """In the order of `Destination.publish`, so that it too is safe to interrupt."""
        record, new = self._key(self.place.record), Manifest.read(self.place.record)
        self._write_record(Manifest(None, tuple(dict.fromkeys(self._earlier.files + new.files))))
        self._objects.put(record, self.place.record)
        self._objects.delete(list({e.path for e in self._earlier.files} & self._sizes.keys()))
        for entry in new.files:
            self._objects.put(entry.path, self.place.out / entry.path)
        self._write_record(new)
        self._objects.put(record, self.place.record)

    def _write_record(self, manifest: Manifest) -> None:
        manifest.write(self.place.record, via=self.place.record.with_suffix(".new"))

    def _download(self, key: str) -> None:
        content, path = self._objects.get(key), self.place.out / key
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines(content)

    def _key(self, path: Path) -> str:
        return path.relative_to(self.place.out).as_posix()


@contextmanager
def _mirrors(source: Source, options: ExportOptions, out: Url) -> Iterator[list[_Mirror]]:
    with TemporaryDirectory(prefix="motionmask-") as folder:
        try:
            yield [_Mirror(place, out) for place in destinations(source, options, Path(folder))]
        except UsageError as error:
            raise UsageError(str(error).replace(folder, str(out))) from None
