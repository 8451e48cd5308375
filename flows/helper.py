"""A crew of one process, for work that is not worth a cluster's start."""

import os
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

import cloudpickle

from ..errors import MotionmaskError
from .children import KEEP_FREED_MEMORY, Child
from .crew import DEADLY, Crew

T = TypeVar("T")


class Helper(Executor):
    """Runs functions in a child process, one at a time. A crash fails only the one that runs."""

    def __init__(self) -> None:
        self._turns, self._children = ThreadPoolExecutor(1), ExitStack()
        self._changing, self._dismissed = threading.Lock(), False
        self._start()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return self._turns.submit(self._call, cloudpickle.dumps(partial(fn, *args, **kwargs)))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        with self._changing:
            self._dismissed = True
            self._child.kill()  # Jobs are safe to kill.
        self._turns.shutdown()
        self._children.close()

    def _call(self, function: bytes) -> Any:
        for _ in range(2):  # The first death may have been somebody else's doing.
            if reply := self._child.ask(function):
                value, error = pickle.loads(reply)
                if error:
                    raise error
                return value
            self._start()
        raise MotionmaskError(DEADLY)

    def _start(self) -> None:
        with self._changing:
            if self._dismissed:
                raise CancelledError
            environment = os.environ | KEEP_FREED_MEMORY
            child = Child(f"{__package__}.local_helper", environment=environment)
            self._child = self._children.enter_context(child)


class HelperCrew(Crew):
    def __init__(self, helper: Helper) -> None:
        self.executor = helper

    def dismiss(self) -> None:
        self.executor.shutdown()
