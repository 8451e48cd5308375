"""Accuracy against cost for every preset and peer, as a Markdown table and a plot.

Each row is saved as soon as it is measured. Rows that are not asked for keep their saved figures.
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path

from cost import measure_preset
from matplotlib import rc_context
from matplotlib.figure import Figure
from peers import PEERS, measure_peer

from motionmask.configs.load import PRESETS
from motionmask.scoring.dataset import Dataset
from motionmask.scoring.layouts import open_dataset

ROOT = Path(__file__).parents[1]
COLUMNS = {
    "J": "{:.3f}",
    "F": "{:.3f}",
    "flow units": "{:.2f}",
    "memory": "{:.1f} GB",
    "store a frame": "{:.2f} MB",
}

Row = dict[str, float]


def preset_row(dataset: Path, name: str, sequences: list[str], keep: Path | None) -> Row:
    figures = measure_preset(dataset, name, sequences, keep)
    figures.print()
    return {
        "J": figures.score("J"),
        "F": figures.score("F"),
        "flow units": figures.cost,
        "memory": figures.run.memory / 1e9,
        "store a frame": figures.stored / figures.frames / 1e6,
    }


def peer_row(dataset: Dataset, name: str, keep: Path | None) -> Row:
    summary, cost = measure_peer(dataset, name, keep)
    return {"J": summary["J"]["mean"], "F": summary["F"]["mean"], "flow units": cost}


def table(rows: dict[str, Row]) -> str:
    lines = [["", *COLUMNS], ["---"] * (1 + len(COLUMNS))]
    for name, row in sorted(rows.items(), key=lambda item: -item[1]["J"]):
        cells = (form.format(row[key]) if key in row else "" for key, form in COLUMNS.items())
        lines.append([name if name in PEERS else f"`{name}`", *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plot(rows: dict[str, Row], title: str, path: Path) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    kinds = [("presets", PRESETS, "o", "#0b63b5"), ("peers", PEERS, "s", "#777777")]
    for label, names, marker, colour in kinds:
        points = {
            name: (rows[name]["flow units"], rows[name]["J"]) for name in names if name in rows
        }
        if points:
            axes.scatter(*zip(*points.values(), strict=True), marker=marker, c=colour, label=label)
        for name in points:
            shift, side = (-7, "right") if _crowded(rows[name], rows.values()) else (7, "left")
            axes.annotate(
                name, points[name], (shift, 0), textcoords="offset points", ha=side, va="center"
            )
    costs = [row["flow units"] for row in rows.values()]
    axes.set(title=title, xscale="log", xlim=(min(costs) / 3, max(costs) * 3), ylim=(0, 1))
    axes.set(xlabel="CPU time in flow units", ylabel="mean J")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", labelbottom=False)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "motionmask"}):
        figure.savefig(path, metadata={"Date": None})


def _crowded(row: Row, others: Iterable[Row]) -> bool:
    """Whether another point lies where its label would stand, to the right."""
    return any(
        abs(other["J"] - row["J"]) < 0.03 and 1 < other["flow units"] / row["flow units"] < 5
        for other in others
    )


def describe(dataset: Dataset) -> str:
    frames = sum(len(sequence.images) for sequence in dataset.sequences)
    name = " ".join(filter(None, [dataset.name, dataset.split]))
    return f"{name}: {len(dataset.sequences)} sequences, {frames:,} frames"


def main() -> None:
    names = [*PEERS, *PRESETS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument(
        "--only", nargs="*", choices=names, default=names, help="the rows to measure; may be none"
    )
    parser.add_argument("--sequences", type=lambda names: names.split(","), default=[])
    parser.add_argument("--keep", type=Path, help="leave stores and masks here, a folder a row")
    parser.add_argument("--out", type=Path, help="save figures and plot here, not in the project")
    options = parser.parse_args()
    saved = (options.out or ROOT / "benchmarks") / "tradeoff.json"
    picture = (options.out or ROOT / "docs") / "tradeoff.svg"

    dataset = open_dataset(options.dataset, None, options.sequences)
    fresh = {"data": describe(dataset), "rows": {}}
    results = json.loads(saved.read_text("utf-8")) if saved.exists() else fresh
    if results["data"] != fresh["data"]:
        parser.error(f"{saved} is for {results['data']}. Give other data a folder with --out.")
    if not (options.only or results["rows"]):
        parser.error(f"{saved} has no rows yet. Name some with --only.")
    folders = {name: options.keep and options.keep / name for name in options.only}
    if taken := [folder for folder in folders.values() if folder and folder.exists()]:
        parser.error(f"{taken[0]} exists, and a run must start empty. Name another --keep.")

    saved.parent.mkdir(parents=True, exist_ok=True)
    for name, keep in folders.items():
        if name in PEERS:
            row = peer_row(dataset, name, keep)
        else:
            row = preset_row(options.dataset, name, options.sequences, keep)
        results["rows"][name] = {key: round(value, 4) for key, value in row.items()}
        saved.write_text(json.dumps(results, indent=2) + "\n", "utf-8")
    print(f"\n{results['data']}\n\n{table(results['rows'])}")
    plot(results["rows"], results["data"], picture)


if __name__ == "__main__":
    main()
