import ast
from pathlib import Path

import numpy as np
import pytest
from clips import moving_square
from tiny import SETTINGS, STAGES

from motionmask.media.sources import Source
from motionmask.store.schema import Array
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.scheduling import loop as loop_module
from motionmask.tasks.scheduling.decode import Decoder
from motionmask.tasks.scheduling.loop import Loop
from motionmask.tasks.scheduling.plan import Planner
from motionmask.tasks.scheduling.progress import Progress
from motionmask.tasks.stage_inputs import Reader, StageInputs
from motionmask.tasks.stages import STAGES as BUILT_IN
from motionmask.tasks.stages.best.keyframes import Keyframes
from motionmask.tasks.units import Blocks, Piece, Timeline, Windows, covers, union


@pytest.mark.parametrize("seed", range(50))
def test_windows_tile_each_shot_and_never_cross_a_cut(seed):
    random = np.random.default_rng(seed)
    length = int(random.integers(2, 900))
    cuts = sorted(set(random.integers(1, length, random.integers(4)).tolist()))
    windows = Windows(*random.integers((8, 1), (150, 60)).tolist(), anchored=seed % 2 == 1)

    pieces = windows.split(Timeline(length, cuts=cuts))

    assert [frame for piece in pieces for frame in piece.frames] == list(range(length))
    for piece in pieces:
        assert piece.frames
        assert set(piece.frames) <= set(piece.context)
        assert len(piece.context) <= windows.length
        assert not set(cuts) & set(piece.context[1:])


@pytest.mark.parametrize("length", range(300, 400, 7))
def test_more_frames_move_only_the_last_two_anchored_windows(length):
    windows = Windows(60, 10, anchored=True)
    shorter, longer = (windows.split(Timeline(each, cuts=[])) for each in (length, 1000))
    assert shorter[:-2] == longer[: len(shorter) - 2]
    assert min(len(piece.frames) for piece in shorter) >= 20


def test_windows_chain_outwards_from_a_given_mask_within_its_shot():
    pieces = Windows(20, 5, "from given").split(Timeline(80, cuts=[50], given=[20]))

    assert [piece.frames.start for piece in pieces] == [0, 15, 25, 35, 50, 65]
    carried = [range(15, 20), range(0), range(20, 25), range(30, 35), range(0), range(0)]
    assert [piece.carried for piece in pieces] == carried


def test_a_block_waits_until_its_reach_is_decoded():
    assert Blocks(reach=1).split(Timeline(16, complete=False)) == [Piece(range(8), range(9))]


def decoded(length):
    store, source = Store.in_memory(), Source.of_arrays(moving_square(length)[0])
    pipeline = make_pipeline(source, SETTINGS, store)
    Decoder.of(pipeline, store).scan()
    return pipeline, store


def missing(progress, stages):
    return Planner(progress).missing(progress.goals(stages))


def test_one_job_runs_all_the_stages_of_a_block_that_it_can():
    pipeline, store = decoded(24)
    Loop(pipeline, store).ingest()
    progress = Progress(pipeline, store)

    jobs = Planner(progress).plan(missing(progress, STAGES)).jobs

    middle = [[step.name for step, _ in job.pieces] for job in jobs if job.frames == range(8, 16)]
    assert middle == [
        ["flow", "superpixels", "edges", "features"],
        ["saliency", "links", "neighbours"],
        ["masks"],
        ["mask_quality"],
    ]


def test_stages_that_read_the_cuts_wait_until_those_are_known():
    pipeline, store = decoded(12)
    progress = Progress(pipeline, store)

    jobs = Planner(progress).plan(missing(progress, STAGES)).jobs

    planned = {step.name for job in jobs for step, _ in job.pieces}
    assert planned == {"flow", "superpixels", "edges", "features"}


def test_a_stage_cannot_read_what_its_key_does_not_cover():
    pipeline, store = decoded(12)
    timeline = Progress(pipeline, store).timeline
    clip = StageInputs(
        Reader(store), pipeline.steps["edges"].inputs, Piece(range(8), range(8)), timeline
    )

    with pytest.raises(LookupError, match="not among"):
        clip.read("flow.forward", 0)
    with pytest.raises(LookupError, match="reach"):
        clip.read("frames.image", 8)


@pytest.mark.parametrize("seed", range(20))
def test_a_union_of_ranges_holds_just_their_frames(seed):
    random = np.random.default_rng(seed)
    ranges = [range(start, start + random.integers(1, 9)) for start in random.integers(40, size=8)]
    frames, merged = set().union(*ranges), union(ranges)

    assert [frame for each in merged for frame in each] == sorted(frames)
    for start in range(45):
        assert covers(merged, range(start, start + 4)) == (frames >= {*range(start, start + 4)})


def test_markers_of_another_block_size_count_by_the_frames_that_they_cover():
    pipeline, store = decoded(20)
    Loop(pipeline, store).complete(["edges"])
    markers = f"done/{pipeline.ids['edges']}"
    store.objects.delete([f"{markers}/00000008-00000016", f"{markers}/00000016-00000020"])
    store.objects.put(f"{markers}/00000000-00000012", b"0.1")

    # Their lengths add up to 20, and yet frames are missing.
    progress = Progress(pipeline, store)
    assert not progress.finished("edges")
    assert missing(progress, ["edges"]) == [("edges", range(8, 16)), ("edges", range(16, 20))]

    store.objects.put(f"{markers}/00000012-00000020", b"0.1")
    assert Progress(pipeline, store).finished("edges")
    assert missing(Progress(pipeline, store), ["edges"]) == []
    assert store.result(pipeline.ids["edges"]).done_frames() == list(range(20))


def test_the_scheduler_names_no_stage():
    """`Stage.timeline` has the value "idle" too, and the stage that gives it an array so named."""
    files = Path(loop_module.__file__).parent.glob("*.py")
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    modules = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]

    assert texts & BUILT_IN.keys() == {"idle"}
    assert [module for module in modules if "stages" in module.split(".")] == []


@pytest.mark.parametrize("seed", range(12))
def test_keyframes_in_windows_are_those_of_whole_shots(seed):
    random = np.random.default_rng(seed)
    stage, settings = BUILT_IN["keyframes"], Keyframes(reach=int(random.choice([8, 50])))
    length = 700
    timeline = Timeline(length, cuts=[int(random.integers(1, 60))], idle=[range(240, 288)])
    store = Store.in_memory()
    arrays = {"score": Array(("y", "x"), "uint8", "A score", frames_per_chunk=length)}
    scores = [{"score": [[moves]]} for moves in random.random(length) < 0.01]
    store.result("video/scores-key").write(range(length), scores, arrays, length)
    ids = dict.fromkeys(("subtraction", "idle"), "video/scores-key")

    def chosen(unit):
        inputs = (
            StageInputs(Reader(store), ids, piece, timeline)
            for piece in unit.split_active(timeline)
        )
        return [entry for each in inputs for entry in stage.compute(each, settings)]

    assert len(stage.unit_for(settings).split_active(timeline)) > 4
    assert chosen(stage.unit_for(settings)) == chosen(Windows(10**9, 0))
