"""A place for Numba's cache on a read-only installation."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

from platformdirs import user_cache_path


def provide_numba_cache() -> None:
    """Numba tries the package's folder and then the user's cache, and raises if both refuse."""
    folders = Path(__file__).parent, user_cache_path("numba")
    if not os.environ.get("NUMBA_CACHE_DIR") and not any(map(_is_writable, folders)):
        os.environ["NUMBA_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="motionmask-numba-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


def _is_writable(folder: Path) -> bool:
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    return existing.is_dir() and os.access(existing, os.W_OK)
