"""Small reads and writes in a store. On a disk they are several times as fast without obstore."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from obstore.store import LocalStore, ObjectStore

from ..errors import StorageError


def read_file(objects: ObjectStore, path: str) -> bytes:
    if not isinstance(objects, LocalStore):
        return bytes(objects.get(path).bytes())
    try:
        return Path(f"{objects.prefix}/{path}").read_bytes()
    except (FileNotFoundError, IsADirectoryError):
        raise FileNotFoundError(path) from None
    except OSError as error:
        raise StorageError(f"{error.filename} cannot be read: {error.strerror}.") from None


def read_metadata(objects: ObjectStore, node: str) -> dict[str, Any]:
    """The `zarr.json` of a group or an array."""
    return json.loads(read_file(objects, f"{node}/zarr.json"))


def write_if_new(objects: ObjectStore, path: str, content: bytes) -> None:
    """Every job writes the same metadata, and reading is much cheaper than replacing."""
    with suppress(FileNotFoundError):
        if read_file(objects, path) == content:
            return
    objects.put(path, content)


def delete_files(objects: ObjectStore, paths: Iterable[str]) -> None:
    if not isinstance(objects, LocalStore):
        objects.delete(list(paths))
        return
    for path in paths:
        Path(f"{objects.prefix}/{path}").unlink(missing_ok=True)
