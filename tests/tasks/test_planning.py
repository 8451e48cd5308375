import numpy as np
import pytest
from clips import moving_square
from tiny import SETTINGS, STAGES

from motionmask.store.store import Store
from motionmask.tasks.clip import Reader, StoredClip
from motionmask.tasks.footage import ArrayFootage
from motionmask.tasks.ingest import Ingest
from motionmask.tasks.inline import complete_inline
from motionmask.tasks.plan import Progress
from motionmask.tasks.recipe import make_recipe
from motionmask.tasks.units import Blocks, Piece, Timeline, Windows


@pytest.mark.parametrize("seed", range(50))
def test_windows_tile_each_shot_and_never_cross_a_cut(seed):
    random = np.random.default_rng(seed)
    length = int(random.integers(2, 900))
    cuts = sorted(set(random.integers(1, length, random.integers(4)).tolist()))
    windows = Windows(int(random.integers(8, 150)), int(random.integers(1, 60)))

    pieces = windows.split(Timeline(length, cuts=cuts))

    assert [frame for piece in pieces for frame in piece.frames] == list(range(length))
    for piece in pieces:
        assert piece.frames
        assert set(piece.frames) <= set(piece.context)
        assert len(piece.context) <= windows.length
        assert not set(cuts) & set(piece.context[1:])


def test_windows_chain_outwards_from_a_given_mask_within_its_shot():
    pieces = Windows(20, 5, "from given").split(Timeline(80, cuts=[50], given=[20]))

    assert [piece.frames.start for piece in pieces] == [0, 15, 25, 35, 50, 65]
    carried = [range(15, 20), range(0), range(20, 25), range(30, 35), range(0), range(0)]
    assert [piece.carried for piece in pieces] == carried


def test_a_block_waits_until_its_reach_is_decoded():
    assert Blocks(reach=1).split(Timeline(16, complete=False)) == [Piece(range(8), range(9))]


def test_one_job_runs_all_the_stages_of_a_block_that_it_can():
    recipe, store = make_recipe(ArrayFootage(moving_square(24)[0]), SETTINGS), Store.in_memory()
    Ingest.of(recipe).scan(store, recipe.steps["shots"])
    Ingest.of(recipe).decode(store)
    progress = Progress(recipe, store)

    jobs = progress.plan(progress.missing(STAGES)).jobs

    middle = [[step.name for step, _ in job.pieces] for job in jobs if job.frames == range(8, 16)]
    assert middle == [
        ["flow", "superpixels", "edges", "features"],
        ["saliency", "links", "neighbours"],
        ["masks"],
    ]


def test_stages_that_read_the_cuts_wait_until_those_are_known():
    recipe, store = make_recipe(ArrayFootage(moving_square(12)[0]), SETTINGS), Store.in_memory()
    Ingest.of(recipe).decode(store)
    progress = Progress(recipe, store)

    jobs = progress.plan(progress.missing(STAGES)).jobs

    planned = {step.name for job in jobs for step, _ in job.pieces}
    assert planned == {"shots", "flow", "superpixels", "edges", "features"}


def test_a_stage_cannot_read_what_its_key_does_not_cover():
    recipe, store = make_recipe(ArrayFootage(moving_square(12)[0]), SETTINGS), Store.in_memory()
    timeline = complete_inline(recipe, store)
    clip = StoredClip(
        Reader(store), recipe.steps["edges"].inputs, Piece(range(8), range(8)), timeline
    )

    with pytest.raises(LookupError, match="not among"):
        clip.read("flow.forward", 0)
    with pytest.raises(LookupError, match="reach"):
        clip.read("frames.image", 8)
