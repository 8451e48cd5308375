"""Scores as tables in the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table

from ..scoring.scores import Summary

MEASURES = {
    "J": ("J", "mean"),
    "J recall": ("J", "recall"),
    "J decay": ("J", "decay"),
    "F": ("F", "mean"),
    "F recall": ("F", "recall"),
    "F decay": ("F", "decay"),
    "T": ("T", "mean"),
}


def score_tables(summary: Summary) -> list[Table]:
    """The sequences with their mean, and then DAVIS's attributes or the classes."""
    title = " ".join(filter(None, [summary["dataset"], summary["split"]]))
    counts_pixels = "wrong_pixels" in summary
    sequences = _table(title, ["sequence", *MEASURES, *["wrong pixels"] * counts_pixels])
    rows = [*summary["sequences"].items(), ("mean", summary)]
    for index, (name, scores) in enumerate(rows, 2):
        pixels = [number(scores["wrong_pixels"], 0)] if counts_pixels else []
        sequences.add_row(name, *_measures(scores), *pixels, end_section=index == len(rows))
    tables = [sequences]
    for key, heading in {"attributes": "attribute", "classes": "class"}.items():
        if key in summary:
            tables.append(_table(f"By {heading}", [heading, "sequences", "J", "F"]))
            for name, scores in summary[key].items():
                means = (number(scores[measure]["mean"]) for measure in "JF")
                tables[-1].add_row(name, str(scores["sequences"]), *means)
    return tables


def ranking_table(points: Sequence[Mapping[str, Any]]) -> Table:
    headline = points[0]["headline"]["name"]
    others = [measure for measure in "JFT" if measure != headline]
    table = _table("Best first", [*points[0]["settings"], headline, *others])
    for point in points:
        values = (str(value) for value in point["settings"].values())
        means = (number(point[measure]["mean"]) for measure in others)
        table.add_row(*values, number(point["headline"]["value"]), *means)
    return table


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _table(title: str, headings: Sequence[str]) -> Table:
    table = Table(title=title, box=box.HORIZONTALS, collapse_padding=True, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    return table


def _measures(scores: Summary) -> list[str]:
    return [number(scores[measure][statistic]) for measure, statistic in MEASURES.values()]
