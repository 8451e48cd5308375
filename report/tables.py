"""Scores as tables, for the pages and the terminal."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ..scoring.summary import Summary

MEASURES = {
    "J": ("J", "mean"),
    "J recall": ("J", "recall"),
    "J decay": ("J", "decay"),
    "F": ("F", "mean"),
    "F recall": ("F", "recall"),
    "F decay": ("F", "decay"),
    "T": ("T", "mean"),
}
_MEANINGS = {
    "J": "J is the overlap of mask and truth, over their union.",
    "F": "F is how well their outlines match.",
    "J recall": "Recall is the share of the frames that score above 0.5.",
    "J decay": "Decay is the first quarter's score less the last's, so lower is better.",
    "T": "T is how much the outline changes from frame to frame, so lower is steadier.",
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
    """The sequences with their mean, and then what else the data set reports."""
    title = " ".join(filter(None, [summary["dataset"], summary["split"]]))
    if "MOT" in summary:
        return [_own_measures(title, summary, "MOT")]

    def cells(scores: Summary) -> dict[str, str]:
        shown = {name: number(scores[m][statistic]) for name, (m, statistic) in MEASURES.items()}
        if "J&F" in summary:
            del shown["T"]  # It is of the merged mask, and the others are by object.
            return {"J&F": number(scores["J&F"]), **shown}
        if "wrong_pixels" in summary:
            shown["wrong pixels"] = number(scores["wrong_pixels"], 0)
        return shown

    rows = [[name, *cells(scores).values()] for name, scores in summary["sequences"].items()]
    footer = ["all objects" if "J&F" in summary else "mean", *cells(summary).values()]
    tables = [Table(title, ["sequence", *cells(summary)], rows, footer=footer)]
    for key, heading in {"attributes": "attribute", "classes": "class"}.items():
        if key in summary:
            rows = [
                [name, str(scores["sequences"]), *(number(scores[m]["mean"]) for m in "JF")]
                for name, scores in summary[key].items()
            ]
            tables.append(Table(f"By {heading}", [heading, "sequences", "J", "F"], rows))
    if "FBMS" in summary:
        tables.append(_own_measures("FBMS's measures, by region", summary, "FBMS"))
    return [*tables, *([_cdnet_table(summary)] if "CDnet" in summary else [])]


def main_measures(scores: Summary) -> dict[str, float | None]:
    """The few that stand beside the headline, of a data set or of one sequence."""
    if "MOT" in scores:
        return {name: scores["MOT"][name] for name in ("HOTA", "IDF1", "MOTA")}
    return {name: scores[name]["mean"] for name in ("JF" if "J&F" in scores else "JFT")}


def _own_measures(title: str, summary: Summary, key: str) -> Table:
    def row(name: str, scores: Summary) -> list[str]:
        return [name, *(str(v) if isinstance(v, int) else number(v) for v in scores[key].values())]

    headings = ["sequence", *(name.replace("_", " ") for name in summary[key])]
    rows = [row(*each) for each in summary["sequences"].items()]
    return Table(title, headings, rows, footer=row("overall", summary))


def _cdnet_table(summary: Summary) -> Table:
    def row(name: str, scores: Summary) -> list[str]:
        return [name, *(number(value, 4) for value in scores["CDnet"].values())]

    rows = [row(*each) for key in ("sequences", "categories") for each in summary[key].items()]
    headings = ["sequence or category", *summary["CDnet"]]
    return Table("CDnet's measures", headings, rows, footer=row("overall", summary))


def ranking_table(points: Sequence[Summary]) -> Table:
    headline = points[0]["headline"]["name"]
    others = [measure for measure in main_measures(points[0]) if measure != headline]
    rows = [
        [
            *map(str, point["settings"].values()),
            number(point["headline"]["value"]),
            *(number(main_measures(point)[measure]) for measure in others),
        ]
        for point in points
    ]
    return Table("Best first", [*points[0]["settings"], headline, *others], rows)


def explanation(headings: Collection[str]) -> str:
    """What the measures among these headings mean."""
    return " ".join(text for name, text in _MEANINGS.items() if name in headings)


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
