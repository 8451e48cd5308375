"""Footage that is mostly idle, through the store and the commands."""

import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from clips import write_video
from commands import chunks, contents
from PIL import Image
from scenes import Sprite, film, line, overlaps

import motionmask
from motionmask.media.search import find_sources
from motionmask.review import runs
from motionmask.store.result import Result
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.runs.request import Request
from motionmask.tasks.scheduling import decode
from motionmask.tasks.scheduling.loop import Loop
from motionmask.tasks.scheduling.plan import Planner
from motionmask.tasks.scheduling.progress import Progress

SMALL = {"frames.enlarge": 1, "consensus.rounds": 1}
OPTIONS = ("--preset", "fast", *(f"--set={name}={value}" for name, value in SMALL.items()))
LENGTH, ACTIVE = 140, range(72, 96)
CUP = np.zeros((72, 96), bool)
CUP[4:24, 60:90] = True

BRIGHTNESS = """
from motionmask import Array, Stage

def compute(inputs, settings):
    for frame in inputs.frames:
        image, mask = inputs.read("frames.image", frame), inputs.read("masks.mask", frame)
        yield {"mean": image[mask == 0].mean()}

STAGE = Stage(
    name="brightness",
    reads=["frames", "masks"],
    writes={"mean": Array((), "float32", "Of the background")},
    compute=compute,
)
"""


def loop_on(clip, folder, *, overrides=(), stages=(), **options):
    settings = load_settings("fast", overrides=SMALL | dict(overrides), stages=stages)
    store = Store.open(folder)
    return Loop(make_pipeline(find_sources([clip])[0], settings, store, **options), store)


def solve(clip, folder, **options):
    loop = loop_on(clip, folder, **options)
    loop.complete(loop.pipeline.steps)
    return loop


def result_of(loop, stage):
    return loop.store.result(loop.pipeline.ids[stage])


def masks_of(loop):
    return result_of(loop, "masks").read("mask", range(loop.tally.length)) > 0


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    folder, away = tmp_path_factory.mktemp("idle"), [(-30, 36)]
    path = away * 75 + line((-12, 30), (108, 40), 18) + away * 47
    frames, [truth] = film(LENGTH, Sprite(path, radii=(13, 12)), size=(96, 72))
    clip = write_video(folder / "clip.mp4", frames)
    loop = solve(clip, folder / "store")
    return SimpleNamespace(clip=clip, truth=truth, loop=loop, store=folder / "store")


@pytest.fixture
def store(solved, command):
    return shutil.copytree(solved.store, "store")


def test_idle_frames_are_neither_analysed_nor_stored(solved):
    loop, masks = solved.loop, masks_of(solved.loop)

    assert overlaps(masks, solved.truth)[78:90].min() > 0.7
    assert not masks[~np.isin(range(LENGTH), ACTIVE)].any()
    for stage in ("frames", "looks", "consensus", "masks", "objects"):
        assert result_of(loop, stage).done_frames() == list(ACTIVE)
    for stage in ("flow", "superpixels"):
        assert result_of(loop, stage).done_frames() == list(range(64, 104))
    assert not result_of(loop, "flow").read("forward", range(96, 104)).any()
    assert result_of(loop, "subtraction").read("used", ACTIVE).all()


def test_a_speck_that_rests_through_its_active_stretch_stays_out_of_the_background(tmp_path):
    path = [(-9, 9)] * 100 + [(20, 12)] * 96 + [(-9, 9)] * 108
    frames, [truth] = film(len(path), Sprite(path, radii=(2, 2)), photo="rocket", size=(96, 72))
    loop = loop_on(write_video(tmp_path / "clip.mp4", frames), tmp_path / "store")
    loop.complete(["background"])

    [scene] = result_of(loop, "background").read("colour", [128]).astype(int)
    empty, speck = (np.abs(scene - frames[at])[truth[128]].mean() for at in (0, 128))
    assert empty < speck / 3


def test_the_video_is_decoded_once(solved, tmp_path, monkeypatch):
    calls, original = [], decode.decode_analysed
    monkeypatch.setattr(
        decode, "decode_analysed", lambda *a, **k: calls.append(1) or original(*a, **k)
    )
    loop = loop_on(solved.clip, tmp_path)
    progress = loop.ingest()
    planner = Planner(progress)
    plan = planner.plan(planner.missing(progress.goals(loop.pipeline.products)))

    assert (len(calls), plan.undecoded, plan.fed) == (1, [], [])


def test_the_view_names_the_idle_frames_and_opens_every_stage(solved):
    tree = motionmask.open(solved.clip, "fast", settings=SMALL, store=solved.store).load()

    assert set(tree.children) == set(solved.loop.pipeline.steps)
    assert np.flatnonzero(tree["idle"]["idle"] == 0).tolist() == list(ACTIVE)
    assert np.array_equal(tree["masks"]["mask"], masks_of(solved.loop))
    assert tree["masks"].attrs["complete"]
    assert tree["frames"].frame.values.tolist() == list(ACTIVE)


def test_the_commands_find_nothing_missing(solved, store, command):
    outcome = command("segment", solved.clip, "--json", *OPTIONS)
    assert outcome.computed == {}
    assert outcome.json["videos"][0]["stages"]["masks"]["cached"] == len(ACTIVE)
    assert len(list(Path().glob("*/masks/clip/*.png"))) == LENGTH
    assert "unfinished" not in command("segment", solved.clip, "--dry-run", *OPTIONS).out
    command("cache", "verify")
    command("report", solved.clip, "-o", "out", *OPTIONS)
    assert Path("out/report/clip.html").is_file()
    assert chunks(store) == chunks(solved.store)


@pytest.mark.parametrize(
    "lost", ["idle-*/idle/c.0", "masks-*/mask/c.80.0.0", "snapshots-*/image/c.32.0.0.0"]
)
def test_a_lost_chunk_is_not_taken_for_an_idle_one(solved, store, command, lost):
    next(Path(store).glob(f"results/*/{lost}")).unlink()

    command("cache", "verify", expect=1)
    solve(solved.clip, store)

    assert chunks(store) == chunks(solved.store)


def test_a_run_that_dies_while_decoding_resumes(solved, tmp_path, monkeypatch):
    write = Result.write

    def dying(result, frames, *arguments, **options):
        if frames.start == 88:
            raise KeyboardInterrupt
        return write(result, frames, *arguments, **options)

    monkeypatch.setattr(Result, "write", dying)
    with pytest.raises(KeyboardInterrupt):
        solve(solved.clip, tmp_path)
    monkeypatch.undo()
    solve(solved.clip, tmp_path)

    assert chunks(tmp_path) == chunks(solved.store)


def test_dropping_intermediates_gives_the_same_bytes(solved, tmp_path):
    loop = replace(loop_on(solved.clip, tmp_path), drops=True)
    loop.complete(loop.pipeline.products)
    loop.drop_intermediates()

    assert chunks(tmp_path).items() < chunks(solved.store).items()
    assert np.array_equal(masks_of(loop), masks_of(solved.loop))
    assert loop.tally.computed["frames"] < LENGTH / 2


def corrected(clip, store, *corrections, **options):
    """A finished run, as the review makes it."""
    options = {"preset": "fast", "settings": SMALL, "store": str(store)} | options
    run = runs.plan(Request([str(clip)], corrections=list(corrections), **options))
    runs.carry_out(run)
    return run


@pytest.mark.parametrize(
    "mark",
    [
        {"kind": "point", "x": 51, "y": 35},
        {"kind": "box", "x": 38, "y": 23, "width": 27, "height": 25},
        {"kind": "paint", "path": [[51, 35]], "radius": 8},
        {"kind": "mask", "file": "mover.png"},
    ],
    ids=lambda mark: mark["kind"],
)
def test_picking_a_mover_leaves_idle_frames_idle(solved, store, mark):
    Image.fromarray(solved.truth[84]).save("mover.png")
    run = corrected(solved.clip, store, {"frame": 84, **mark})

    assert set(+run.tally.computed) == {
        "selection",
        "redrawing",
        "masks",
        "objects",
        "mask_quality",
    }
    assert set((+run.tally.computed).values()) == {len(ACTIVE)}
    assert overlaps(masks_of(run), solved.truth)[79:89].min() > 0.6


@pytest.mark.parametrize("frame", [20, 76], ids=["idle", "active"])
def test_a_still_object_is_followed_through_idle_frames(solved, store, command, frame):
    Image.fromarray(CUP).save("cup.png")
    run = corrected(solved.clip, store, masks={frame: "cup.png"}, out="out")

    assert overlaps(masks_of(run)[[16, 24, 64, 76]], CUP[None]).min() > 0.6
    assert run.tally.computed["flow"] == LENGTH - 40
    assert run.tally.computed["masks"] == LENGTH + len(ACTIVE) * (frame in ACTIVE)
    assert np.asarray(Image.open("out/masks/clip/00024.png")).any()
    again = command("segment", solved.clip, f"--mask={frame}=cup.png", "--json", *OPTIONS)
    assert again.computed == {}
    tree = motionmask.open(solved.clip, "fast", settings=SMALL, masks={frame: CUP}, store=store)
    assert np.array_equal(tree["masks"]["mask"], masks_of(run))


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["none", "0"])
def test_a_cluster_corrects_idle_footage_as_one_process_does(solved, pipeline, limit):
    """The mask is of something still, so the run goes on to analyse the idle frames too."""
    Image.fromarray(CUP).save("cup.png")
    alone = shutil.copytree(solved.store, "alone")
    corrected(solved.clip, alone, masks={76: "cup.png"}, out="wanted")

    options = "--mask=76=cup.png", f"--store-limit={limit}", *OPTIONS
    pipeline("segment", solved.clip, "-o", "out", *options)

    assert contents("out") == contents("wanted")
    assert np.asarray(Image.open("out/masks/clip/00024.png")).any()
    assert chunks("store").items() <= chunks(alone).items()
    assert any("/flow-" in name for name in chunks("store")) == (limit == "none")


def test_a_still_object_in_frames_that_are_all_idle_but_for_the_first_block():
    frames, _ = film(32, size=(96, 72))
    masks = motionmask.segment_frames(frames, "fast", settings=SMALL, masks={2: CUP})

    assert overlaps(masks, CUP[None]).min() > 0.6


def test_a_still_object_is_followed_in_a_full_store_too(solved, store):
    Image.fromarray(CUP).save("cup.png")
    run = corrected(solved.clip, store, masks={76: "cup.png"}, store_limit="0")

    assert overlaps(masks_of(run)[[16, 24, 64, 76]], CUP[None]).min() > 0.6
    assert chunks(solved.store).items() <= chunks(store).items()
    added = chunks(store).keys() - chunks(solved.store)
    assert {name.split("/")[1].split("-")[0] for name in added} == {
        "given",
        "masks",
        "objects",
        "mask_quality",
    }


def test_a_pick_is_found_again_after_a_short_idle_stretch(tmp_path):
    path = [(-30, 36)] * 24 + line((-12, 36), (204, 36), 109) + [(-30, 36)] * 4
    frames, [truth] = film(len(path), Sprite(path, radii=(13, 12)), size=(192, 72))
    frames[:, :, 32:164] = frames[0, :, 32:164]  # It passes behind this.
    clip = write_video(tmp_path / "clip.mp4", frames)
    marks = {"kind": "point", "x": 16, "y": 36}, {"kind": "not", "x": 9, "y": 9}
    run = corrected(clip, tmp_path / "store", marks[0] | {"frame": 38}, marks[1] | {"frame": 80})

    assert result_of(run, "masks").skips(80)
    assert overlaps(masks_of(run), truth)[[37, 119]].min() > 0.6


def test_a_stage_of_the_users_gets_true_frames(solved, store):
    Path("brightness.py").write_text(BRIGHTNESS)
    loop = solve(solved.clip, store, stages=["brightness:STAGE"])

    assert np.ptp(result_of(loop, "brightness").read("mean", range(40))) < 1
    assert result_of(loop, "brightness").read("mean", range(LENGTH)).min() > 50
    assert set(+loop.tally.computed) == {"frames", "brightness"}


def test_a_solver_that_does_not_skip_idle_frames_is_heeded_in_them(solved):
    settings = solved.loop.pipeline.settings
    own = replace(settings.stages["consensus"], skips_idle=False)
    settings = replace(settings, stages={**settings.stages, "consensus": own})
    pipeline = make_pipeline(solved.loop.pipeline.source, settings, Store.in_memory())

    skipping = {name for name, step in pipeline.steps.items() if step.skips_idle}
    assert skipping == {"background", "probes", "camera", "evidence"}


def test_the_model_of_best_sees_no_idle_frame():
    stages = load_settings("best").stages
    after_solver = list(stages)[list(stages).index("consensus") :]

    assert all(stages[name].skips_idle for name in after_solver)


def test_what_is_ignored_keeps_no_frame_active(solved, tmp_path):
    loop = loop_on(solved.clip, tmp_path, overrides={"frames.ignore": [[0, 12, 96, 46]]})
    loop.ingest()

    assert Progress(loop.pipeline, loop.store).timeline.idle == [range(8, LENGTH)]
