"""The page that `evaluate` and `sweep` write: their scores, and the worst sequences first."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count
from math import inf
from pathlib import Path

from ..media.area import Box
from ..media.formats.images import image_size
from ..scoring.dataset import Dataset, Sequence
from ..scoring.summary import Summary
from ..scoring.tracks import TrackScores
from ..tasks.runs.video import VideoRun
from ..tasks.scheduling.progress import Progress
from ..tasks.threads import one_thread
from . import parts
from .page import Page, Viewer
from .panels import StoredArray
from .sequences import SequenceView
from .slides import Limits
from .tables import Table, explanation, main_measures, number, ranking_table, score_tables

MOST_SEQUENCES = 100
MOST_WITH_STAGES = 4
WITH_STAGES = Limits(frames=4, side=400, size=500_000)
BRIEF_BYTES = 5_000_000
"""The sequences that show no stages share this much."""

MERGED = "The pictures and plots merge all objects. The table scores each by itself."

DRAWING_THREADS = 3
"""Most of the time goes into decoding and encoding pictures, which frees the interpreter."""


@one_thread()
def benchmark_page(
    dataset: Dataset,
    runs: list[VideoRun],
    summary: Summary,
    folder_of: Callable[[str], Path],
    ranking: list[Summary] | None = None,
) -> Page:
    """`folder_of` says where each kind of export was scored. A sweep adds its `ranking`."""
    scored = "mot" if "MOT" in summary else "masks"
    predictions = folder_of(scored)
    by_sequence = _worst_first(summary)
    sequences = {sequence.name: sequence for sequence in dataset.sequences}
    by_name = {run.name: run for run in runs}
    shown = [name for name, scores in by_sequence.items() if scores["frames"]][:MOST_SEQUENCES]
    pipelines = [run.pipeline for run in runs if run.pipeline]
    settings = pipelines[0].settings if pipelines else None

    def viewer(rank: int, name: str) -> Viewer:
        run = by_name[name]
        view = partial(_viewer, sequences[name], run, by_sequence[name], predictions)
        pipeline = run.pipeline if rank < MOST_WITH_STAGES else None
        # Stages that were dropped or pruned are not computed again for this page.
        if pipeline and Progress(pipeline, run.store).finished(*pipeline.steps):
            arrays = list(parts.stored_arrays(pipeline, run.store))
            return parts.with_repairs(pipeline, run.store, partial(view, WITH_STAGES, arrays))
        return view(replace(WITH_STAGES, size=BRIEF_BYTES // len(shown)), [])

    with ThreadPoolExecutor(DRAWING_THREADS) as threads:
        viewers = list(threads.map(viewer, count(), shown))

    overall, *groups = map(_with_bars, score_tables({**summary, "sequences": by_sequence}))
    overall = replace(overall, title="Sequences, worst first", links=len(viewers))
    tables, origin = [overall, *groups], f"predictions from {predictions.name}"
    if settings:
        origin = f"preset {settings.preset}"
    if ranking:
        chosen = ", ".join(f"{key} = {value}" for key, value in ranking[0]["settings"].items())
        origin += f" · the best of {len(ranking)} combinations: {chosen}"
        tables.insert(0, replace(_with_bars(ranking_table(ranking)), title="Settings, best first"))

    stages = f" The worst {MOST_WITH_STAGES} also show their stages." if pipelines else ""
    return Page(
        " ".join(filter(None, [dataset.name, dataset.split])),
        origin,
        _figures(summary),
        viewers,
        tables,
        parts.stage_costs(pipelines, runs[0].store) if pipelines else None,
        settings,
        [
            f"Up to {MOST_SEQUENCES} sequences show a few frames each, starting at their worst."
            f"{stages} `motionmask report` shows one sequence in full.",
            *filter(None, [explanation(overall.headings)]),
            *[MERGED] * ("J&F" in summary),
        ],
        summary["headline"].get("not_official", ""),
    )


def _worst_first(summary: Summary) -> dict[str, Summary]:
    """By the data set's own measure. Sequences with no scored frame come last."""

    def merit(name: str) -> float:
        scores = summary["sequences"][name]
        if not scores["frames"]:
            return inf
        if "wrong_pixels" in summary:
            return -scores["wrong_pixels"]
        value = scores.get("J&F", next(iter(main_measures(scores).values())))
        return inf if value is None else value

    return {name: summary["sequences"][name] for name in sorted(summary["sequences"], key=merit)}


def _viewer(
    sequence: Sequence,
    run: VideoRun,
    summary: Summary,
    predictions: Path,
    limits: Limits,
    arrays: list[StoredArray],
) -> Viewer:
    assert run.scores
    box = run.source.box if run.pipeline else Box(0, 0, *image_size(sequence.images[0]))
    measures = main_measures(summary)
    remark = " · ".join(f"{name} {number(measures[name])}" for name in measures if name != "T")
    view = SequenceView(sequence, predictions, box, remark, limits, arrays)
    if isinstance(run.scores, TrackScores):
        return view.of_tracks(run.scores)
    return view.of_masks(run.scores)


def _figures(summary: Summary) -> dict[str, str]:
    headline = summary["headline"]
    return {
        "sequences": str(len(summary["sequences"])),
        headline["name"]: number(headline["value"], 0 if "wrong_pixels" in summary else 3),
        **{name: number(value) for name, value in main_measures(summary).items()},
    }


def _with_bars(table: Table) -> Table:
    heading = next(
        name for name in ("J&F", "HOTA", "J", "F", "F-measure") if name in table.headings
    )
    cells = (row[table.headings.index(heading)] for row in table.rows)
    return replace(table, bars={heading: [0 if c == number(None) else float(c) for c in cells]})
