"""`--count`, and the list of likely swaps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from batch import KEYWORDS, LENGTH, LOWER, OPTIONS, UPPER

import motionmask
from motionmask.measures.ratings import Rating
from motionmask.measures.swaps import likely_swaps

ZONES = {"low": (0, 60, 160, 60), "high": (0, 0, 160, 60)}
TYPED = [f"--zone={name}={','.join(map(str, box))}" for name, box in ZONES.items()]


def ids_along(sprite, ids):
    return {int(ids[t, round(y), round(x)]) for t, (x, y) in enumerate(sprite.path)}


def test_each_arena_has_its_ids_and_nothing_else_has_one(batch):
    both = {"count": {"low": 1, "high": 1}, "zones": ZONES, **KEYWORDS}
    counts = "--count", "low=1", "--count", "high=1"
    batch(
        "segment",
        "clips/pair.mp4",
        "-o",
        "out",
        *OPTIONS,
        *TYPED,
        *counts,
        "--export",
        "tracks,swaps",
    )
    ids = motionmask.open("clips/pair.mp4", **both)["objects"]["id"]
    assert (ids_along(LOWER, ids), ids_along(UPPER, ids)) == ({1}, {2})
    assert len(pd.read_csv("out/tracks/pair.csv")) == 2 * LENGTH
    assert Path("out/swaps/pair.csv").read_text() == "first_frame,last_frame,object,other\n"
    batch("report", "clips/pair.mp4", *OPTIONS, *TYPED, *counts)
    batch("dataset", "clips/pair.mp4", "-o", "set", *OPTIONS, *TYPED, *counts)

    ids = motionmask.segment("clips/pair.mp4", **both | {"count": {"high": 1}})["objects"]
    assert (ids_along(LOWER, ids), ids_along(UPPER, ids)) == ({0}, {1})


def test_two_animals_in_one_blob_are_divided_and_listed(batch):
    result = motionmask.segment(
        "clips/a/=1+1 <b>#?.mp4", count=2, out="out", exports="swaps", **KEYWORDS
    )
    assert np.unique(result["objects"]).tolist() == [0, 1, 2]
    [table] = map(pd.read_csv, Path("out/swaps").glob("*.csv"))
    assert table.values.tolist() == [[0, LENGTH - 1, 1, 2]]


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        (["three"], "N or ZONE=N"),
        (["0"], "greater than or equal to 1"),
        (["nest=2"], "--zone nest="),
        (["2", "low=1"], "one for each zone"),
        (["low=1", "low=2"], "one for each zone"),
    ],
)
def test_wrong_counts_are_refused(batch, counts, words):
    typed = [f"--count={each}" for each in counts]
    outcome = batch("segment", "clips/pair.mp4", *TYPED, "--export", "zones", *typed, expect=2)
    assert words in " ".join(outcome.err.split())


def test_an_encounter_outlasts_a_short_pause():
    ratings = [(frame, Rating(1, 1, {}, [(1, 2)])) for frame in (4, 6, 12, 40)]
    assert likely_swaps(ratings, step=2) == [(4, 12, 1, 2), (40, 40, 1, 2)]
