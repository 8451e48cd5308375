"""The page that `evaluate` and `sweep` write: their scores, and the worst sequences first."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from rich.table import Table as TerminalTable

from ..configs.schema import Settings
from ..flows.orders import Order
from ..media.images import image_size, read_image, read_mask
from ..media.report.film import Limits, shoot, spread
from ..media.report.page import Page, Table, Viewer
from ..media.report.panels import StoredArray, frame_panel, stage_panels, truth_panel
from ..scoring.dataset import Dataset, Sequence
from ..scoring.scores import Summary
from ..tasks.threads import one_thread
from . import report_parts as parts
from .tables import number, ranking_table, score_tables

MOST_SEQUENCES = 100
MOST_WITH_STAGES = 4
WITH_STAGES = Limits(frames=4, side=400, size=500_000)
BRIEF_BYTES = 5_000_000
"""The sequences that show no stages share this much."""

DRAWING_THREADS = 3
"""Most of the time goes into decoding and encoding pictures, which frees the interpreter."""


@one_thread()
def benchmark_page(
    dataset: Dataset,
    orders: list[Order],
    summary: Summary,
    masks: Path,
    settings: Settings | None,
    ranking: list[Summary] | None = None,
) -> Page:
    """`orders` have scored `masks`, made with `settings` if by us. A sweep adds its `ranking`."""
    by_sequence = _worst_first(summary)
    sequences = {sequence.name: sequence for sequence in dataset.sequences}
    by_name = {order.name: order for order in orders}
    shown = [name for name, scores in by_sequence.items() if scores["frames"]][:MOST_SEQUENCES]
    recipes = [order.recipe for order in orders if order.recipe]

    def viewer(rank: int, name: str) -> Viewer:
        order = by_name[name]
        view = partial(_viewer, sequences[name], order, by_sequence[name], masks)
        if (recipe := order.recipe) and rank < MOST_WITH_STAGES:
            arrays = list(parts.stored_arrays(recipe, order.store))
            return parts.with_repairs(recipe, order.store, partial(view, WITH_STAGES, arrays))
        return view(replace(WITH_STAGES, size=BRIEF_BYTES // len(shown)), [])

    with ThreadPoolExecutor(DRAWING_THREADS) as threads:
        viewers = list(threads.map(viewer, count(), shown))

    overall, *groups = map(_table, score_tables({**summary, "sequences": by_sequence}))
    *rows, means = overall.rows
    overall = replace(
        overall, title="Sequences, worst first", rows=rows, footer=means, links=len(viewers)
    )
    tables, origin = [overall, *groups], f"masks from {masks.name}"
    if settings:
        origin = f"preset {settings.preset}"
    if ranking:
        chosen = ", ".join(f"{key} = {value}" for key, value in ranking[0]["settings"].items())
        origin += f" · the best of {len(ranking)} points: {chosen}"
        tables.insert(0, replace(_table(ranking_table(ranking)), title="Points, best first"))

    stages = f", and the worst {MOST_WITH_STAGES} also their stages" if recipes else ""
    return Page(
        " ".join(filter(None, [dataset.name, dataset.split])),
        origin,
        _figures(summary),
        viewers,
        tables,
        parts.stage_costs(recipes, orders[0].store) if recipes else None,
        settings,
        [
            f"Up to {MOST_SEQUENCES} sequences show a few frames each, opening on the worst"
            f"{stages}. The report command shows one in full."
        ],
    )


def _worst_first(summary: Summary) -> dict[str, Summary]:
    """By the data set's own measure. Sequences with no scored frame come last."""

    def merit(name: str) -> float:
        scores = summary["sequences"][name]
        if not scores["frames"]:
            return np.inf
        return -scores["wrong_pixels"] if "wrong_pixels" in summary else scores["J"]["mean"]

    return {name: summary["sequences"][name] for name in sorted(summary["sequences"], key=merit)}


def _viewer(
    sequence: Sequence,
    order: Order,
    summary: Summary,
    masks: Path,
    limits: Limits,
    arrays: list[StoredArray],
) -> Viewer:
    images = sequence.images
    scores = {each.frame: (each.j, each.f) for each in order.findings.frames}

    def compare(frame: int) -> tuple[np.ndarray, np.ndarray, str]:
        mask = read_mask(masks / sequence.name / f"{images[frame].stem}.png")
        return *parts.without_void(mask, sequence.truth(frame)), parts.score_note(scores, frame)

    film = shoot(
        [frame_panel(lambda t: read_image(images[t])), *stage_panels(arrays), truth_panel(compare)],
        [*parts.worst_frames(scores), *spread(list(scores), limits.frames - 1)],
        lambda frame: f"frame {frame} · {images[frame].name}",
        image_size(images[0]),
        limits,
    )
    remark = " · ".join(f"{name} {number(summary[name]['mean'])}" for name in "JF")
    return Viewer(sequence.name, remark, film, [parts.score_plot(scores, range(len(images)))])


def _figures(summary: Summary) -> dict[str, str]:
    headline = summary["headline"]
    return {
        "sequences": str(len(summary["sequences"])),
        headline["name"]: number(headline["value"], 0 if "wrong_pixels" in summary else 3),
        **{name: number(summary[name]["mean"]) for name in "JFT"},
    }


def _table(shown: TerminalTable) -> Table:
    """The table that the terminal shows, with bars for J."""
    columns = {str(column.header): list(map(str, column.cells)) for column in shown.columns}
    bars = {"J": [0 if cell == number(None) else float(cell) for cell in columns["J"]]}
    return Table(str(shown.title), list(columns), list(zip(*columns.values(), strict=True)), bars)
