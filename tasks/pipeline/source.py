"""The key of a source's content, whatever a file is called and wherever it lies on a disk."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from ...errors import InputError, UsageError
from ...media.files import PinnedFiles, S3Path
from ...media.sources import Source
from ...store.keys import key_of, key_of_array, key_of_files
from ...store.store import Store

T = TypeVar("T")

_json_of = cache(TypeAdapter)


def released_keys(source: Source) -> list[str]:
    """Any other key that release 0.1 gave it, which went by the ETags alone."""
    etags = [file.etag for file in source.files if isinstance(file, S3Path)]
    return [key_of("etags", etags)] if etags else []


def identify(source: Source, store: Store) -> tuple[Source, str]:
    """The source, pinned to its files as they are now, and their key."""
    if source.arrays:
        return source, key_of([key_of_array(image) for image in source.arrays])
    if objects := [file for file in source.files if isinstance(file, S3Path)]:
        if not all(file.etag for file in objects):
            raise UsageError(
                f"{source.path}: the server gives no ETags, so changes would go unnoticed."
            )
        # So that planning downloads nothing. An ETag tells only the versions of one object apart.
        versions = [(str(file), file.etag, file.size, file.modified) for file in objects]
        return source, key_of("objects", versions)
    try:
        paths = [file for file in source.files if isinstance(file, Path)]
        hashes = [key_of_files, store.key_of_files]
        if source.videos:  # So that a further file has the others read no second time.
            hashes = [partial(_key_of_each, each) for each in hashes]
        pinned = PinnedFiles(paths, *hashes)
        return replace(source, pinned=pinned), pinned.key
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}.") from None


def _key_of_each(hash_files: Callable[[Sequence[Path]], str], paths: Sequence[Path]) -> str:
    return key_of([hash_files([path]) for path in paths])


def remembered(source: Source, memo: str, kind: Any, find: Callable[[], T], store: Store) -> T:
    """What `find` reads from the source, once. `memo` is a name that has the source's key."""
    path = f"sources/{memo}"
    with suppress(ValidationError):
        return _json_of(kind).validate_json(store.read(path) or b"")
    found = find()
    if not all(map(source.is_unchanged, range(len(source.files)))):
        raise InputError(f"{source.path} changed while it was read. Run the command again.")
    if store.writable:
        store.objects.put(path, _json_of(kind).dump_json(found))
    return found
