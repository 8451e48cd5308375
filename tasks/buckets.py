"""Footage that lies in S3. Whoever decodes it downloads it, to a temporary folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from obstore.exceptions import PreconditionError

from ..errors import InputError, UsageError
from ..media.sources import Frame, Source, find_sources
from ..store.keys import key_of
from ..urls import Location, Url, storage_errors
from .footage import FileFootage, Size, file_states

NOWHERE = Path("/s3:")
"""The paths of a bucket's sources lie under this. They name the frames, and are never opened."""


@dataclass(frozen=True)
class BucketFootage:
    source: Source
    bucket: str
    etags: tuple[str, ...]
    span: tuple[int, int | None] = (0, None)

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def key(self) -> str:
        """From the server's checksums, so that planning downloads nothing."""
        return key_of("etags", self.etags)

    @contextmanager
    def fetched(self) -> Iterator[FileFootage]:
        with _stand_in(self.bucket) as root:
            source = _moved(self.source, NOWHERE / self.bucket, root)
            for path, etag in zip(source.files, self.etags, strict=True):
                self._download(path.relative_to(root).as_posix(), etag, path)
            yield FileFootage(source, self.key, self.span, file_states(source))

    def size(self) -> Size:
        with self.fetched() as footage:
            return footage.size()

    def decode(self, size: Size) -> Iterator[Frame]:
        with self.fetched() as footage:
            yield from footage.decode(size)

    def _download(self, key: str, etag: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            content = Url(self.bucket).objects().get(key, options={"if_match": etag})
        except (FileNotFoundError, PreconditionError):
            url = Url(self.bucket, key)
            raise InputError(f"{url} changed during the run. Run the command again.") from None
        with path.open("wb") as file:
            file.writelines(content)


@storage_errors()
def find_in_bucket(url: Url, skip: Sequence[Location] = ()) -> list[BucketFootage]:
    """The videos and frame folders at a URL, by the same rules as on a disk."""
    objects = Url(url.bucket).objects()
    try:
        listing = [objects.head(url.key)] if PurePosixPath(url.key).suffix else []
    except FileNotFoundError:
        listing = []
    listing = [entry for entry in listing if entry["size"]] or objects.list(url.key).collect()
    etags = {entry["path"]: entry["e_tag"] or "" for entry in listing}
    # Consoles make empty objects to stand for folders.
    folders = {parent.as_posix() for key in etags for parent in PurePosixPath(key).parents}
    with _stand_in(url.bucket) as root:
        for key in etags.keys() - folders:
            (root / key).parent.mkdir(parents=True, exist_ok=True)
            (root / key).touch()
        skipped = [root / s.key for s in skip if isinstance(s, Url) and s.bucket == url.bucket]
        sources = find_sources([root / url.key], skip=skipped)
    footage = []
    for source in sources:
        tags = tuple(etags[path.relative_to(root).as_posix()] for path in source.files)
        if not all(tags):
            raise UsageError(f"{url}: the server gives no ETags, so changes would go unnoticed.")
        footage.append(BucketFootage(_moved(source, root, NOWHERE / url.bucket), url.bucket, tags))
    return footage


@contextmanager
def _stand_in(bucket: str) -> Iterator[Path]:
    """A folder that plays the bucket. Errors about its files are reworded to name their URLs."""
    with TemporaryDirectory(prefix="motionmask-") as folder:
        root = Path(folder, bucket)
        try:
            yield root
        except (InputError, UsageError) as error:
            raise type(error)(str(error).replace(str(root), str(Url(bucket)))) from None


def _moved(source: Source, old: Path, new: Path) -> Source:
    images = tuple(new / image.relative_to(old) for image in source.images)
    return replace(source, path=new / source.path.relative_to(old), images=images)
