"""The benchmark of accuracy against cost, on its peers."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from clips import write_frames
from scenes import Sprite, film, line

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "tradeoff.py"


def tradeoff(*options):
    command = [sys.executable, SCRIPT, "set", "--out", "figures", *options]
    return subprocess.run(command, capture_output=True, text=True)


def saved_rows():
    return json.loads(Path("figures/tradeoff.json").read_text())["rows"]


def test_rows_add_up_over_runs_on_the_same_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sprite = Sprite(line((70, 100), (130, 120), 8), radii=(40, 32))
    for name, pan in [("left", -3), ("right", 3)]:
        frames, [masks] = film(8, sprite, size=(320, 240), pan=(pan, 0))
        write_frames(f"set/frames/{name}", frames)
        write_frames(f"set/masks/{name}", masks * np.uint8(255))

    tradeoff("--only", "MOG2", "KNN")
    first = saved_rows()
    printed = tradeoff("--only", "thresholded-flow").stdout
    rows = saved_rows()

    flow = rows.pop("thresholded-flow")
    assert rows == first
    assert flow["J"] > 0.6 > max(row["J"] for row in rows.values()), "only flow survives a pan"
    assert f"| thresholded-flow | {flow['J']:.3f} |" in printed
    assert ">KNN<" in Path("figures/tradeoff.svg").read_text()
    assert "--out" in tradeoff("--only", "KNN", "--sequences", "left").stderr
    assert saved_rows()["KNN"] == first["KNN"]
