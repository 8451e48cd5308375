"""Files that a setting names. Pinned as "name@hash", their content enters the stage's key."""

from collections.abc import Mapping
from pathlib import Path

from ..errors import UsageError
from ..store.keys import key_of_file


def identify_file(text: str, setting: str, built_in: Mapping[str, Path] = {}) -> tuple[str, str]:
    """The name or the absolute path, and the file's hash. It must match any that is given."""
    name, wanted = text, None
    if "@" in text and not Path(text).expanduser().is_file():
        name, wanted = text.rsplit("@", 1)
    path = built_in.get(name) or Path(name).expanduser().absolute()
    if not path.is_file():
        others = f", nor one of {', '.join(built_in)}" if built_in else ""
        raise UsageError(f"{setting}: {name} is no file{others}.")
    identity = key_of_file(path)
    if wanted not in (None, identity):
        raise UsageError(f"{setting}: {path} has changed. Its hash is {identity}, not {wanted}.")
    return name if name in built_in else str(path), identity
