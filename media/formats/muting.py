"""Some decoders write to the terminal themselves, and name no file. Our own errors do."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

_STANDARD_ERROR = 2
_lock = threading.Lock()


@contextmanager
def muted() -> Iterator[None]:
    """For one short call, since it holds for the whole process."""
    with _lock, open(os.devnull, "wb") as nowhere, redirect_stdout(io.StringIO()):  # noqa: PTH123
        terminal = os.dup(_STANDARD_ERROR)
        os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        try:
            yield
        finally:
            os.dup2(terminal, _STANDARD_ERROR)
            os.close(terminal)
