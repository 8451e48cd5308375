"""Seeded sequences of runs, corrections, limits, kills and pruning on one store."""

import random
import shutil
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np
import pytest
from clips import write_video
from commands import chunks
from scenes import Sprite, film, line

from motionmask.store.result import Result
from motionmask.store.store import Store
from motionmask.store.upkeep import choose_for_pruning, inventory, prune, verify
from motionmask.tasks.runs.request import Request
from motionmask.tasks.runs.space import fit_into_store
from motionmask.tasks.runs.videos import plan_runs, run_inline
from motionmask.tasks.scheduling import loop

SMALL = {"frames.enlarge": 1, "consensus.rounds": 1, "objects.window": 16}
SHOT, SIZE = 11, (64, 48)
PATH = line((14, 20), (50, 26), SHOT)
LENGTH = 3 * SHOT + 32
"""The last shot ends with an idle stretch."""
MARKS = [
    {"kind": "not", "frame": 4, "x": PATH[4][0], "y": PATH[4][1]},
    {"kind": "box", "frame": SHOT + 3, "x": 40, "y": 2, "width": 20, "height": 12},
    {"kind": "point", "frame": 2 * SHOT + 5, "x": PATH[5][0], "y": PATH[5][1]},
]
PRODUCTS = {"idle", "shots", "masks", "objects", "mask_quality"}


class Killed(BaseException):
    pass


def segment(request):
    [run] = plan_runs(request)
    run.remaining_phases()
    fit_into_store([run])
    run_inline(run)
    assert run.error is None
    return run


def products_of(run):
    results = {name: run.store.result(run.pipeline.ids[name]) for name in ("masks", "objects")}
    video = range(LENGTH)
    return np.stack([results["masks"].read("score", video), results["objects"].read("id", video)])


@pytest.fixture(scope="module")
def automatic(tmp_path_factory):
    """A request without corrections, whose store has all of its stages."""
    folder, away = tmp_path_factory.mktemp("sequences"), [(-30, 20)]
    paths = {"rocket": PATH, "chelsea": PATH, "coffee": away * 2 + PATH[2:] + away * 32}
    shots = [
        film(len(path), Sprite(path, radii=(9, 8)), photo=photo, size=SIZE)[0]
        for photo, path in paths.items()
    ]
    clip = write_video(folder / "clip.mp4", np.concatenate(shots))
    request = Request([str(clip)], preset="fast", settings=SMALL, store=str(folder / "store"))
    run = segment(request)
    timeline = run.tally.look(run.pipeline, run.store).timeline
    assert timeline.cuts == [SHOT, 2 * SHOT]
    assert timeline.idle
    return request


@pytest.fixture(scope="module")
def expected(automatic, tmp_path_factory):
    """By the marks taken, the products of a run that keys no shot by itself."""

    @cache
    def products(marks):
        store = shutil.copytree(automatic.store, tmp_path_factory.mktemp("whole") / "store")
        request = replace(automatic, corrections=[MARKS[i] for i in marks], store=str(store))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("motionmask.tasks.scheduling.progress.homes_of", lambda *_: {})
            return products_of(segment(request))

    return products


def kill_at_write(number, patch):
    writes, write = count(), Result.write

    def dying(*arguments, **options):
        if next(writes) == number:
            raise Killed
        return write(*arguments, **options)

    patch.setattr(Result, "write", dying)


def intermediates(store):
    return {name for name in chunks(store) if name.split("/")[1].split("-")[0] not in PRODUCTS}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))]
)
def test_no_sequence_of_runs_and_pruning_changes_or_loses_a_product(
    automatic, expected, tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(loop, "AHEAD_WHEN_DROPPING", 8)
    chance, folder, finished = random.Random(seed), tmp_path / "store", {}
    store = Store.open(folder)
    for _ in range(5):
        marks = tuple(sorted(chance.sample(range(len(MARKS)), chance.randrange(3))))
        request = replace(
            automatic,
            corrections=[MARKS[i] for i in marks],
            store=str(folder),
            store_limit=chance.choice(["0", "0", "none"]),
        )
        before, kept = chunks(folder), intermediates(folder)
        if chance.random() < 0.6:
            with pytest.MonkeyPatch.context() as patch, suppress(Killed):
                kill_at_write(chance.randrange(40), patch)
                segment(request)

        finished[marks] = run = segment(request)

        assert np.array_equal(products_of(run), expected(marks))
        assert not plan_runs(request)[0].remaining_phases()
        if request.store_limit == "0":
            assert before.items() <= chunks(folder).items()
            assert intermediates(folder) == kept
        if chance.random() < 0.5:
            stages = chance.sample(["frames", "idle", "flow", "subtraction", "selection"], 2)
            half = store.size()[0] // 2
            conditions = chance.choice([{"stages": stages}, {"max_size": half}])
            gone = {entry.id for entry in prune(store, choose_for_pruning(store, **conditions))}
            for each, earlier in list(finished.items()):
                if gone & {earlier.pipeline.ids[name] for name in ("masks", "objects")}:
                    del finished[each]
        for each, earlier in finished.items():
            assert np.array_equal(products_of(earlier), expected(each))
    assert not any(verify(store, entry) for entry in inventory(store))
