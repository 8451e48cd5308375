"""The key of a source's content, whatever a file is called and wherever it lies on a disk."""

from dataclasses import replace
from pathlib import Path

from ...errors import InputError, UsageError
from ...media.files import PinnedFiles, S3Path
from ...media.sources import Source
from ...store.keys import key_of, key_of_array, key_of_files
from ...store.store import Store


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
        pinned = PinnedFiles(paths, key_of_files, store.key_of_files)
        return replace(source, pinned=pinned), pinned.key
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}.") from None
