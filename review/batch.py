"""The videos of a review, of which one at a time is open."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from ..errors import UsageError
from ..exports.summary import Summary
from .session import Session


class Batch:
    """`open_session` takes a video's name. A review of a single video has no `videos`."""

    def __init__(
        self,
        videos: Sequence[Summary],
        open_session: Callable[[str | None], AbstractContextManager[Session]],
    ) -> None:
        self._videos, self._open_session = sorted(videos, key=lambda e: e.urgency), open_session
        self._lock, self._stack = threading.Lock(), ExitStack()
        first = next((n for n, each in enumerate(self._videos) if not each.error), 0)
        name = self._videos[first].name if videos else None
        self._current = first, self._stack.enter_context(open_session(name))

    def session(self, number: int | None = None) -> Session:
        """The open one. A page says which it shows, so that it cannot correct another video."""
        current, session = self._current
        if number not in (None, current):
            raise UsageError("Another tab has opened another video. Reload this page.")
        return session

    def describe(self) -> dict[str, Any]:
        number, session = self._current
        return session.describe() | {
            "number": number,
            "videos": [e._asdict() for e in self._videos],
        }

    def open(self, number: int) -> None:
        with self._lock:
            if number not in range(len(self._videos)):
                raise UsageError(f"There is no video {number}.")
            if error := self._videos[number].error:
                raise UsageError(error)
            if self.session().is_exporting():
                raise UsageError("The exports are being written. Wait for them first.")
            if number != self._current[0]:
                stack = ExitStack()
                self._current = (
                    number,
                    stack.enter_context(self._open_session(self._videos[number].name)),
                )
                self._stack, earlier = stack, self._stack
                earlier.close()

    def close(self) -> None:
        self._stack.close()
