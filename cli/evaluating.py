"""What `evaluate` and `sweep` do and say."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import product
from math import inf, prod
from pathlib import Path
from typing import Any

from ..configs.schema import Settings
from ..errors import UsageError
from ..flows.evaluation import evaluation_orders, scoring_orders
from ..flows.orders import Order, Request, Site
from ..media.documents import Document
from ..media.tables import csv_text
from ..scoring.dataset import Dataset
from ..scoring.scores import Summary, frames_csv, summarise
from ..store.keys import key_of
from .benchmark_page import benchmark_page
from .console import messages, results
from .segmenting import describe_store, run_orders
from .tables import number, ranking_table, score_tables

MOST_POINTS = 1000
REPORT = "report.html"


def evaluate(
    dataset: Dataset,
    request: Request,
    site: Site,
    predictions: Path | None,
    *,
    first_mask: bool,
    as_json: bool,
) -> bool:
    assert isinstance(request.out, Path)
    if predictions and not predictions.is_dir():
        raise UsageError(f"{predictions}: no such folder of predictions.")
    documents = _score_documents(request.out)
    report = Document(request.out, REPORT)
    report.check()
    if predictions:
        orders = scoring_orders(dataset, predictions, site.store, first_mask=first_mask)
    else:
        orders = evaluation_orders(dataset, request, site.store, first_mask=first_mask)
    if not run_orders(orders, site, "evaluate", request):
        return _give_up(orders, as_json=as_json)

    summary = _save_scores(dataset, orders, documents)
    if as_json:
        print(json.dumps(summary | {"videos": [order.as_json() for order in orders]}))
    else:
        results.print(*score_tables(summary))
        results.print(f"{summary['headline']['name']}: {number(summary['headline']['value'])}")
    messages.print(f"Scores by frame: {documents['csv'].path}")
    masks = predictions or request.out / "masks"
    page = benchmark_page(
        dataset, orders, summary, masks, None if predictions else request.settings
    )
    messages.print(f"Report: {report.write(page.as_html())}")
    if not predictions:
        describe_store(site.store)
    return True


def sweep(
    dataset: Dataset,
    request: Request,
    site: Site,
    grid: Mapping[str, list[Any]],
    settings_with: Callable[[Mapping[str, Any]], Settings],
    *,
    first_mask: bool,
    as_json: bool,
) -> bool:
    assert isinstance(request.out, Path)
    if (count := prod(map(len, grid.values()))) > MOST_POINTS:
        raise UsageError(f"The grid has {count} points. The limit is {MOST_POINTS}.")
    choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    # Every point is checked before any is planned. Values such as 1 and 1.0 make one point.
    checked = [(choice, settings_with(choice)) for choice in choices]
    distinct = {key_of(settings.as_dict())[:8]: (choice, settings) for choice, settings in checked}
    table, report = Document(request.out, "sweep.csv"), Document(request.out, REPORT)
    table.check()
    report.check()

    runs = []
    for key, (choice, settings) in distinct.items():
        folder = request.out / "points" / key
        point = replace(request, settings=settings, out=folder)
        orders = evaluation_orders(dataset, point, site.store, first_mask=first_mask)
        runs.append((choice, settings, folder, _score_documents(folder), orders))
    everything = [order for *_, orders in runs for order in orders]
    if not run_orders(everything, site, "sweep", request):
        return _give_up(everything, as_json=as_json)

    points: list[Summary] = [
        {"settings": choice, "folder": str(folder)}
        | _save_scores(dataset, orders, documents)
        | {"videos": [order.as_json() for order in orders]}
        for choice, _, folder, documents, orders in runs
    ]
    _, settings, folder, _, orders = runs[points.index(min(points, key=_badness))]
    points.sort(key=_badness)
    rows = (
        [
            *p["settings"].values(),
            p["headline"]["value"],
            *(p[m]["mean"] for m in "JFT"),
            p["folder"],
        ]
        for p in points
    )
    table.write(csv_text([*grid, "score", *"JFT", "folder"], rows))
    if as_json:
        print(json.dumps({"points": points}))
    else:
        results.print(ranking_table(points))
    messages.print(f"Ranking: {table.path}")
    page = benchmark_page(dataset, orders, points[0], folder / "masks", settings, points)
    messages.print(f"Report: {report.write(page.as_html())}")
    describe_store(site.store)
    return True


def _score_documents(out: Path) -> dict[str, Document]:
    documents = {suffix: Document(out, f"scores.{suffix}") for suffix in ("csv", "json")}
    for document in documents.values():
        document.check()
    return documents


def _save_scores(dataset: Dataset, orders: list[Order], documents: dict[str, Document]) -> Summary:
    scores = [order.findings for order in orders]
    summary = summarise(dataset, scores)
    documents["csv"].write(frames_csv(scores))
    documents["json"].write(json.dumps(summary, indent=2))
    return summary


def _badness(point: Summary) -> float:
    headline = point["headline"]
    if headline["value"] is None:
        return inf
    return -headline["value"] if headline["higher_is_better"] else headline["value"]


def _give_up(orders: list[Order], *, as_json: bool) -> bool:
    messages.print("No scores: a mean over the other sequences would mislead.")
    if as_json:
        print(json.dumps({"videos": [order.as_json() for order in orders]}))
    return False
