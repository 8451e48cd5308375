"""Child processes that cannot outlive the command, however it ends.

Each runs in its own session, out of reach of Ctrl-C, and stops when its standard input closes.
The system closes that pipe even after kill -9.
"""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ..errors import MotionmaskError

STOP_SECONDS = 15
READY = "listening on "


class Child:
    """A server in a subprocess. It starts in the background; `address` waits for it."""

    def __init__(self, module: str, *arguments: str, environment: Mapping[str, str]) -> None:
        self._module = module
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            # With -P, a user's own `dask.py` in the working folder shadows nothing.
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
            start_new_session=True,
            # Windows has no sessions, and keeps Ctrl-C from a new process group.
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def address(self) -> str:
        return self.announcement["address"]

    @cached_property
    def announcement(self) -> dict[str, Any]:
        """It may hold secrets, since it comes through a pipe that only this process can read."""
        assert self._process.stdout
        for line in map(bytes.decode, self._process.stdout):
            if line.startswith(READY):
                return json.loads(line.removeprefix(READY))
        raise self._failure("did not start")

    def is_running(self) -> bool:
        return self._process.poll() is None

    def wait(self) -> None:
        """Servers do not end by themselves, so this returns only by an exception."""
        self._process.wait()
        raise self._failure("stopped")

    def _failure(self, what: str) -> MotionmaskError:
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return MotionmaskError(f"{self._module} {what}. {' '.join(last_words)}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        try:
            # Closes its input, and reads its output until its own children have let go of it too.
            with suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=STOP_SECONDS)
        finally:
            self._process.kill()
            self._process.wait()
            self._log.close()


_idle: dict[str, tuple[object, Child]] = {}
"""By kind, a server that an earlier run of this process has left, and what it was started with."""


class Kept:
    """Lends a server for one run. If that goes well, the next run of this process gets it too."""

    def __init__(self, kind: str, start: Callable[[], Child], settings: object) -> None:
        """One that has other `settings`, or that was started in other surroundings, is stopped."""
        self._kind = f"{kind} of {os.getpid()}"  # A forked process must start its own.
        self._settings = settings, dict(os.environ), Path.cwd()
        before, child = _idle.pop(self._kind, (None, None))
        if child and not (before == self._settings and child.is_running()):
            child = child.stop()
        self.child, self.is_reusable = child or start(), True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        entry = self._settings, self.child
        if error or not self.is_reusable or _idle.setdefault(self._kind, entry) is not entry:
            self.child.stop()


@atexit.register
def stop_kept() -> None:
    for kind in [kind for kind in _idle if kind.endswith(f" of {os.getpid()}")]:
        _idle.pop(kind)[1].stop()


def announce(address: str, **details: Any) -> None:
    """In a child: tell the parent that the server is ready."""
    print(READY + json.dumps({"address": address, **details}), flush=True)


def when_parent_leaves(stop: Callable[[], None]) -> None:
    """In a child: call `stop`, and then exit at once."""
    # On Windows, loading a library asks about standard input, and waits while a read blocks on it.
    pipe = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    def watch() -> None:
        os.read(pipe, 1)
        try:
            stop()
        finally:
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
