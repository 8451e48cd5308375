"""Scores as tables, for the pages and the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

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


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    bars: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """By a column's heading, the length of each row's bar, from 0 to 1."""
    footer: Sequence[str] = ()
    links: int = 0
    """This many of the first rows lead to the page's viewers, in order."""


def score_tables(summary: Summary) -> list[Table]:
    """The sequences with their mean, and then DAVIS's attributes or the classes."""
    counts_pixels = "wrong_pixels" in summary

    def row(name: str, scores: Summary) -> list[str]:
        measures = (number(scores[measure][statistic]) for measure, statistic in MEASURES.values())
        return [name, *measures, *([number(scores["wrong_pixels"], 0)] if counts_pixels else [])]

    title = " ".join(filter(None, [summary["dataset"], summary["split"]]))
    headings = ["sequence", *MEASURES, *["wrong pixels"] * counts_pixels]
    rows = [row(*each) for each in summary["sequences"].items()]
    tables = [Table(title, headings, rows, footer=row("mean", summary))]
    for key, heading in {"attributes": "attribute", "classes": "class"}.items():
        if key in summary:
            rows = [
                [name, str(scores["sequences"]), *(number(scores[m]["mean"]) for m in "JF")]
                for name, scores in summary[key].items()
            ]
            tables.append(Table(f"By {heading}", [heading, "sequences", "J", "F"], rows))
    return [*tables, *([_cdnet_table(summary)] if "CDnet" in summary else [])]


def _cdnet_table(summary: Summary) -> Table:
    def row(name: str, scores: Summary) -> list[str]:
        return [name, *(number(value, 4) for value in scores["CDnet"].values())]

    rows = [row(*each) for key in ("sequences", "categories") for each in summary[key].items()]
    headings = ["sequence or category", *summary["CDnet"]]
    return Table("CDnet's measures", headings, rows, footer=row("overall", summary))


def ranking_table(points: Sequence[Mapping[str, Any]]) -> Table:
    headline = points[0]["headline"]["name"]
    others = [measure for measure in "JFT" if measure != headline]
    rows = [
        [
            *map(str, point["settings"].values()),
            number(point["headline"]["value"]),
            *(number(point[measure]["mean"]) for measure in others),
        ]
        for point in points
    ]
    return Table("Best first", [*points[0]["settings"], headline, *others], rows)


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
