"""The page that `evaluate` and `sweep` write: their scores, and the worst sequences first."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from ..media.area import Box
from ..media.images import image_size, read_image, read_mask
from ..scoring.dataset import Dataset, Sequence
from ..scoring.scores import Summary
from ..tasks.threads import one_thread
from ..tasks.video import VideoRun
from . import parts
from .page import Page, Viewer
from .panels import StoredArray, frame_panel, stage_panels, truth_panel
from .slides import Limits, draw_slides, spread
from .tables import Table, number, ranking_table, score_tables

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
    runs: list[VideoRun],
    summary: Summary,
    masks: Path,
    ranking: list[Summary] | None = None,
) -> Page:
    """`runs` have scored `masks`. A sweep adds its `ranking`."""
    by_sequence = _worst_first(summary)
    sequences = {sequence.name: sequence for sequence in dataset.sequences}
    by_name = {run.name: run for run in runs}
    shown = [name for name, scores in by_sequence.items() if scores["frames"]][:MOST_SEQUENCES]
    pipelines = [run.pipeline for run in runs if run.pipeline]
    settings = pipelines[0].settings if pipelines else None

    def viewer(rank: int, name: str) -> Viewer:
        run = by_name[name]
        view = partial(_viewer, sequences[name], run, by_sequence[name], masks)
        # A run with an allowance has dropped its stages, for want of room.
        if (pipeline := run.pipeline) and rank < MOST_WITH_STAGES and not run.allowance:
            arrays = list(parts.stored_arrays(pipeline, run.store))
            return parts.with_repairs(pipeline, run.store, partial(view, WITH_STAGES, arrays))
        return view(replace(WITH_STAGES, size=BRIEF_BYTES // len(shown)), [])

    with ThreadPoolExecutor(DRAWING_THREADS) as threads:
        viewers = list(threads.map(viewer, count(), shown))

    overall, *groups = map(_with_bars, score_tables({**summary, "sequences": by_sequence}))
    overall = replace(overall, title="Sequences, worst first", links=len(viewers))
    tables, origin = [overall, *groups], f"masks from {masks.name}"
    if settings:
        origin = f"preset {settings.preset}"
    if ranking:
        chosen = ", ".join(f"{key} = {value}" for key, value in ranking[0]["settings"].items())
        origin += f" · the best of {len(ranking)} points: {chosen}"
        tables.insert(0, replace(_with_bars(ranking_table(ranking)), title="Points, best first"))

    stages = f", and the worst {MOST_WITH_STAGES} also their stages" if pipelines else ""
    return Page(
        " ".join(filter(None, [dataset.name, dataset.split])),
        origin,
        _figures(summary),
        viewers,
        tables,
        parts.stage_costs(pipelines, runs[0].store) if pipelines else None,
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
    run: VideoRun,
    summary: Summary,
    masks: Path,
    limits: Limits,
    arrays: list[StoredArray],
) -> Viewer:
    images = sequence.images
    box = run.source.box if run.pipeline else Box(0, 0, *image_size(images[0]))
    scores = {each.frame: (each.j, each.f) for each in (run.scores.frames if run.scores else ())}

    def compare(frame: int) -> tuple[np.ndarray, np.ndarray, str]:
        mask = read_mask(masks / sequence.name / f"{images[frame].stem}.png")
        shown = parts.without_void(mask[box.slices], sequence.truth(frame)[box.slices])
        return *shown, parts.score_note(scores, frame)

    slides = draw_slides(
        [
            frame_panel(lambda t: read_image(images[t])[box.slices]),
            *stage_panels(arrays),
            truth_panel(compare),
        ],
        [*parts.worst_frames(scores), *spread(list(scores), limits.frames - 1)],
        lambda frame: f"frame {frame} · {images[frame].name}",
        box.size,
        limits,
    )
    remark = " · ".join(f"{name} {number(summary[name]['mean'])}" for name in "JF")
    return Viewer(sequence.name, remark, slides, [parts.score_plot(scores, range(len(images)))])


def _figures(summary: Summary) -> dict[str, str]:
    headline = summary["headline"]
    return {
        "sequences": str(len(summary["sequences"])),
        headline["name"]: number(headline["value"], 0 if "wrong_pixels" in summary else 3),
        **{name: number(summary[name]["mean"]) for name in "JFT"},
    }


def _with_bars(table: Table) -> Table:
    cells = (row[table.headings.index("J")] for row in table.rows)
    return replace(table, bars={"J": [0 if c == number(None) else float(c) for c in cells]})
