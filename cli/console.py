"""Messages and progress bars, on standard error."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn

if TYPE_CHECKING:
    from ..flows.orders import Order

# File names are text: "[red].mp4" is no markup, and a long path must stay on one line.
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
results = Console(markup=False, highlight=False, emoji=False)


def complain(error: object) -> None:
    messages.print(f"Error: {error}", style="red")


class Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        messages.print(record.getMessage(), style="yellow")


class StageBars(Progress):
    """A bar for each stage, over all videos. It reads the orders' tallies at each refresh."""

    def __init__(self, orders: Sequence["Order"]) -> None:
        self._orders = orders
        self._bars: dict[str, TaskID] = {}
        super().__init__(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            console=messages,
            transient=True,
            refresh_per_second=4,
            disable=not messages.is_terminal,
        )
        stages = (name for order in orders if order.recipe for name in order.recipe.stage_names)
        for name in [*dict.fromkeys(stages), "videos"]:
            self._bars[name] = self.add_task(name, total=None)

    def get_renderables(self) -> Iterable[RenderableType]:
        stored = Counter({"videos": sum(order.finished for order in self._orders)})
        for order in self._orders:
            # Dropped intermediates still count as done.
            stored += Counter(dict(order.tally.stored)) | order.tally.computed.copy()
        frames = sum(order.tally.length for order in self._orders)
        for name, bar in list(self._bars.items()):
            total = len(self._orders) if name == "videos" else frames or None
            self.update(bar, completed=stored[name], total=total)
        return super().get_renderables()
