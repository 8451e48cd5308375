"""What `evaluate` and `sweep` do and say."""

import json
from collections.abc import Sequence
from functools import partial
from math import inf
from pathlib import Path

from rich import box
from rich.table import Table as TerminalTable

from ..exports.documents import Document
from ..media.tables import csv_text
from ..report.benchmark_page import benchmark_page
from ..report.tables import Table, main_measures, number, ranking_table, score_tables
from ..scoring.dataset import Dataset
from ..scoring.summary import Summary, frames_csv, summarise
from ..tasks.runs.evaluation import dataset_of, points_of, scored_folder
from ..tasks.runs.request import Benchmark, Request
from ..tasks.runs.video import VideoRun
from ..tasks.runs.videos import plan_runs
from ..urls import local_folder
from .console import messages, results
from .segmenting import carry_out, describe_store, succeeded

REPORT, RANKING = "report.html", "sweep.csv"
SCORES = BY_FRAME, SUMMARY = "scores.csv", "scores.json"


def evaluate(request: Request, benchmark: Benchmark, *, as_json: bool) -> bool:
    dataset, [point] = dataset_of(request, benchmark), points_of(request, benchmark)
    documents = [Document(point.folder, name) for name in (*SCORES, REPORT)]
    if not (runs := _run(request, documents, as_json=as_json)):
        return False

    summary = _save_scores(dataset, benchmark, runs, point.folder)
    if as_json:
        print(json.dumps(summary | {"videos": [run.as_json() for run in runs]}))
    else:
        results.print(*map(_for_terminal, score_tables(summary)))
        results.print(f"{summary['headline']['name']}: {number(summary['headline']['value'])}")
        _say_if_unofficial(summary)
    messages.print(f"Scores by frame: {point.folder / BY_FRAME}")
    page = benchmark_page(dataset, runs, summary, partial(scored_folder, benchmark, point.folder))
    messages.print(f"Report: {Document(point.folder, REPORT).write(page.as_html())}")
    if not benchmark.predictions:
        describe_store(runs[0].store)
    return True


def sweep(request: Request, benchmark: Benchmark, *, as_json: bool) -> bool:
    dataset, points = dataset_of(request, benchmark), points_of(request, benchmark)
    table, report = (Document(local_folder(request.out or ""), name) for name in (RANKING, REPORT))
    documents = [table, report, *(Document(p.folder, name) for p in points for name in SCORES)]
    if not (runs := _run(request, documents, as_json=as_json)):
        return False

    count = len(dataset.sequences)
    runs_of = {str(p.folder): runs[i * count : (i + 1) * count] for i, p in enumerate(points)}
    ranking: list[Summary] = [
        {"settings": point.choice, "folder": folder}
        | _save_scores(dataset, benchmark, its_runs, point.folder)
        | {"videos": [run.as_json() for run in its_runs]}
        for point, (folder, its_runs) in zip(points, runs_of.items(), strict=True)
    ]
    ranking.sort(key=_badness)
    table.write(_ranking_csv(ranking))
    if as_json:
        print(json.dumps({"points": ranking}))
    else:
        results.print(_for_terminal(ranking_table(ranking)))
        _say_if_unofficial(ranking[0])
    messages.print(f"Ranking: {table.path}")
    best = ranking[0]["folder"]
    folder_of = partial(scored_folder, benchmark, Path(best))
    page = benchmark_page(dataset, runs_of[best], ranking[0], folder_of, ranking)
    messages.print(f"Report: {report.write(page.as_html())}")
    describe_store(runs[0].store)
    return True


def _run(request: Request, documents: Sequence[Document], *, as_json: bool) -> list[VideoRun]:
    """The scored runs, or none if any of them failed."""
    for document in documents:
        document.check()
    runs = carry_out(request, plan_runs(request))
    if succeeded(runs):
        return runs
    messages.print("No scores were written, because some sequences failed.")
    if as_json:
        print(json.dumps({"videos": [run.as_json() for run in runs]}))
    return []


def _save_scores(
    dataset: Dataset, benchmark: Benchmark, runs: Sequence[VideoRun], folder: Path
) -> Summary:
    scores = [run.scores for run in runs if run.scores]
    summary = summarise(dataset, scores, first_mask=benchmark.first_mask)
    Document(folder, BY_FRAME).write(frames_csv(scores))
    Document(folder, SUMMARY).write(json.dumps(summary, indent=2))
    return summary


def _ranking_csv(ranking: Sequence[Summary]) -> str:
    def row(point: Summary) -> list[object]:
        means = main_measures(point).values()
        return [*point["settings"].values(), point["headline"]["value"], *means, point["folder"]]

    columns = [*ranking[0]["settings"], "score", *main_measures(ranking[0]), "folder"]
    return csv_text(columns, map(row, ranking))


def _say_if_unofficial(summary: Summary) -> None:
    if departure := summary["headline"].get("not_official"):
        results.print(departure)


def _badness(point: Summary) -> float:
    headline = point["headline"]
    if headline["value"] is None:
        return inf
    return -headline["value"] if headline["higher_is_better"] else headline["value"]


def _for_terminal(table: Table) -> TerminalTable:
    shown = TerminalTable(
        title=table.title, box=box.HORIZONTALS, collapse_padding=True, pad_edge=False
    )
    for index, heading in enumerate(table.headings):
        shown.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in table.rows:
        shown.add_row(*row)
    if table.footer:
        shown.add_section()
        shown.add_row(*table.footer)
    return shown
