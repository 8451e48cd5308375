"""Which orders go together, and work on them that begins while Prefect is still starting."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue

from ..tasks.footage import FileFootage
from .crew import Crew
from .orders import Order, Phase


class Assignment:
    """The orders for one piece of footage. They take turns, so shared stages are computed once.

    Not a dataclass, since Prefect would search through all of that for futures.
    """

    def __init__(self, orders: list[Order], cluster: Crew, home: Crew) -> None:
        self.name, self.orders, self.cluster, self.home = orders[0].name, orders, cluster, home
        self.alone = False
        """Whether no other video runs beside it, so that a dead worker is its own doing."""
        self._begun: dict[Order, Iterator[Phase]] = {}

    def begin(self, threads: Executor) -> None:
        first = self.orders[0]
        self._begun[first] = _ahead(first.phases(self.cluster, self.home), threads)

    def phases(self, order: Order) -> Iterator[Phase]:
        return self._begun.pop(order, None) or order.phases(self.cluster, self.home)


class Roster:
    """All assignments of a command, longest first, so that no worker waits long at the end."""

    def __init__(self, orders: Sequence[Order], cluster: Crew, home: Crew) -> None:
        by_footage: dict[str, list[Order]] = defaultdict(list)
        for order in sorted(orders, key=_bulk, reverse=True):
            by_footage[order.recipe.footage.key if order.recipe else order.name].append(order)
        self.orders = orders
        self.assignments = [Assignment(each, cluster, home) for each in by_footage.values()]
        self.in_flight = cluster.workers() + 1
        """One video more than workers, so that none idles while a video is between two phases."""
        self._crews = cluster, home

    @contextmanager
    def head_start(self) -> Iterator[None]:
        """Within this, the first videos are worked on before any task asks for them."""
        with ThreadPoolExecutor(self.in_flight) as threads, self.dismissing():
            for assignment in self.assignments[: self.in_flight]:
                assignment.begin(threads)
            yield

    @contextmanager
    def dismissing(self) -> Iterator[None]:
        """On Ctrl-C a pool waits for its threads, which would wait for their jobs."""
        try:
            yield
        except BaseException:
            for crew in self._crews:
                crew.dismiss()
            raise


def _ahead(phases: Iterator[Phase], threads: Executor) -> Iterator[Phase]:
    """The same phases, which run from now on. Each one's action only waits for its outcome."""
    begun: SimpleQueue[Phase | None] = SimpleQueue()
    taken_over = threading.Event()

    def run() -> None:
        try:
            while not taken_over.is_set() and (phase := next(phases, None)):
                title, action = phase
                outcome: Future[Counter[str]] = Future()
                begun.put((title, outcome.result))
                try:
                    outcome.set_result(action())
                except BaseException as error:
                    outcome.set_exception(error)
                    return
        finally:
            begun.put(None)

    running = threads.submit(run)

    def take_over() -> Iterator[Phase]:
        taken_over.set()
        yield from iter(begun.get, None)
        running.result()
        yield from phases

    return take_over()


def _bulk(order: Order) -> tuple[int, int]:
    """Frames of a folder and bytes of a file, which are known before anything is decoded."""
    footage = order.recipe.footage if order.recipe else None
    if not isinstance(footage, FileFootage):
        return order.tally.length, 0
    return len(footage.states), sum(size for size, _ in footage.states)
