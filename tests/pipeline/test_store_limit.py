"""`--store-limit`."""

import shlex
from dataclasses import replace
from math import inf
from pathlib import Path

import pytest
from clips import moving_square, write_video
from commands import chunks, contents
from services import free_ports
from tiny import HU, WINDOWS, clip, run_inline, stored_clip

import motionmask
from motionmask.store.result import Result
from motionmask.store.store import Store
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.runs import space, videos
from motionmask.tasks.runs.request import Request
from motionmask.tasks.runs.space import _estimate, fit_into_store
from motionmask.tasks.runs.videos import plan_runs
from motionmask.tasks.scheduling import decode, loop
from motionmask.tasks.scheduling.workers import Workers
from motionmask.tasks.stages import STAGES
from motionmask.tasks.units import Windows

NOTICE = "not its intermediate results"
QUICK = {"consensus.rounds": 1}


def size_of(store):
    return sum(map(len, contents(Path(store, "results")).values()))


def stages_in(store):
    return {name.split("/")[1].partition("-")[0] for name in chunks(store)}


def test_only_the_default_store_has_a_limit_unless_one_is_given(command, monkeypatch):
    named = Store.open()
    monkeypatch.delenv("MOTIONMASK_STORE")
    default = Store.open(create=False)

    assert (Request([]).limit_of(default), Request([]).limit_of(named)) == (20e9, inf)
    assert Request([], store_limit="none").limit_of(default) == inf
    assert Request([], store_limit="500MB").limit_of(named) == 5e8
    assert "like 500MB" in command("segment", clip(length=2), "--store-limit=20", expect=2).err


@pytest.mark.slow
def test_a_run_that_would_pass_it_drops_only_its_own_intermediates_and_says_so_once(pipeline):
    stored_clip("videos/old.mp4", 10)
    clip("videos/new.mp4", 10, seed=1)
    earlier, segment = chunks("store"), ("segment", "videos", "--set=flow.stride=5", "--json", *HU)

    outcome = pipeline(*segment, "-o", "out", "--store-limit", f"{size_of('store') + 10**5}B")

    assert outcome.err.count(NOTICE) == 1
    assert earlier.items() <= chunks("store").items()
    added = {name.split("/")[1].partition("-")[0] for name in chunks("store").keys() - earlier}
    assert added == {"shots", "masks", "objects", "mask_quality"}
    roomy = pipeline(*segment, "-o", "full", "--store", "other", "--store-limit", "20MB")
    assert NOTICE not in roomy.err
    assert contents("out") == contents("full")


def test_frames_that_an_earlier_run_stored_outlast_a_run_that_drops_its_own(command):
    stored_clip(length=10)
    for marker in Path("store/done").glob("*/*/00000008-*"):
        marker.unlink()
    for chunk in Path("store/results").glob("*/frames-*/image/c.[89].*"):
        chunk.unlink()
    earlier = chunks("store")
    [run] = plan_runs(Request(["clip.mp4"], preset="hu2018", settings=WINDOWS, store_limit="0"))

    fit_into_store([run])
    for phase in run.remaining_phases():
        run.run_phase(phase, Workers())

    images = {name for name in chunks("store") if "/image/" in name}
    assert run.tally.computed["frames"] == 2
    assert images == {name for name in earlier if "/image/" in name} != set()


def in_process(**options):
    [run] = plan_runs(Request(["clip.mp4"], **options))
    fit_into_store([run])
    videos.run_inline(run)
    assert run.error is None
    return run


def test_in_a_full_store_a_repeat_has_nothing_to_do_and_python_has_the_ids(command, monkeypatch):
    clip(length=10)
    in_process(preset="hu2018", settings=WINDOWS, store_limit="0")
    monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{free_ports(1)[0]}/api")
    segment = "segment", "clip.mp4", "--store-limit=0", "--json", *HU

    assert command(*segment).computed == {}
    forecast = command(*segment, "--dry-run").json["videos"][0]["stages"]
    assert {stage["missing"] for stage in forecast.values()} == {0}
    assert motionmask.segment("clip.mp4", "hu2018", settings=WINDOWS, store_limit="0").objects.any()


@pytest.mark.parametrize("limit_after", ["0", "none"])
def test_the_intermediates_of_a_killed_run_go_when_it_is_resumed(command, limit_after):
    clip(length=10)
    options, write = {"preset": "hu2018", "settings": WINDOWS}, Result.write

    def dying(result, *arguments, **named):
        if "/masks-" in result.id:
            raise KeyboardInterrupt
        return write(result, *arguments, **named)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Result, "write", dying)
        with pytest.raises(KeyboardInterrupt):
            in_process(store_limit="0", **options)
    assert {"frames", "flow", "focus"} <= stages_in("store")

    resumed = in_process(store_limit=limit_after, **options)

    assert resumed.tally.computed.keys() == {"masks", "objects", "mask_quality"}
    assert stages_in("store") == {"shots", "masks", "objects", "mask_quality"}


def test_the_command_that_it_suggests_makes_room_and_leaves_the_masks(command, monkeypatch):
    said = []
    monkeypatch.setattr(space, "_say", said.append)
    stored_clip(length=4, store="my store")
    clip(length=4, seed=1)
    in_process(preset="hu2018", settings=WINDOWS, store="my store", store_limit="0")

    program, *arguments = shlex.split(said[0].splitlines()[-1])
    command(*arguments)

    assert program == "motionmask"
    assert stages_in("my store") == {"shots", "masks", "objects", "mask_quality"}


def test_a_report_in_a_full_store_shows_every_stage_and_keeps_only_the_products(pipeline):
    pipeline("report", clip(length=4), "-o", "out", "--store-limit=0", *HU)

    assert "saliency.score" in Path("out/report/clip.html").read_text()
    assert stages_in("store") == {"shots", "masks", "objects", "mask_quality"}


@pytest.fixture
def short_windows(monkeypatch):
    """No setting shortens these windows, which would hold most of these clips."""
    for name in ("probes", "subtraction"):
        monkeypatch.setitem(STAGES, name, replace(STAGES[name], unit=Windows(24, 4)))


def run_watched(request, measure):
    """The run, what `measure` made of it after each job, and how often it began to decode."""
    measures, decodings, original = [], [], decode.decode_analysed

    class Watching(Workers):
        def submit(self, *job, **options):
            done = super().submit(*job, **options)
            measures.append(measure(run))
            return done

    def counting(*arguments, **options):
        decodings.append(1)
        return original(*arguments, **options)

    [run] = plan_runs(request)
    fit_into_store([run])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decode, "decode_analysed", counting)
        for phase in run.remaining_phases():
            run.run_phase(phase, Watching())
    return run, measures, len(decodings)


@pytest.mark.slow
def test_a_full_store_holds_a_fixed_number_of_frames_and_each_is_computed_once(
    command, monkeypatch, short_windows
):
    """The background's windows span over 300 frames. With `ignore`, `inputs.area` reads frames."""
    length = 416
    settings = {"background.horizon": 100, "frames.enlarge": 1, "frames.ignore": [[0, 0, 9, 9]]}
    settings |= {"consensus.window": 64, "objects.memory": 3, "objects.window": 32, **QUICK}
    settings |= {"probes.skip_motion": False}
    frames = moving_square(26, 64, 48)[0]
    write_video("clip.mp4", (frames + frames[::-1]) * 8)
    full = run_inline("clip.mp4", load_settings(overrides=settings), store="full")
    assert full.stack("background.known", range(length)).all()
    monkeypatch.setattr(loop, "AHEAD_WHEN_DROPPING", 32)
    listings, markers = [], Result.markers

    def frames_held(run):
        results = (run.store.result(run.pipeline.ids[name]) for name in ("frames", "flow"))
        return max(sum(map(len, markers(result).pieces)) for result in results)

    monkeypatch.setattr(Result, "markers", lambda self: listings.append(self.id) or markers(self))
    request = Request(["clip.mp4"], settings=settings, store_limit="0")
    run, held, decodings = run_watched(request, frames_held)

    assert max(held) <= length // 2
    assert decodings <= 3  # For the scan, the snapshots and the frames.
    assert set(run.tally.computed.values()) == {length}
    assert chunks("store").items() < chunks("full").items()
    # A few times for each phase, and not for each of its 13 plans.
    assert listings.count(run.pipeline.ids["masks"]) <= 10


def test_the_estimate_counts_only_the_frames_and_the_box_that_are_taken(command):
    def estimate(settings):
        [run] = plan_runs(Request(["clip.mp4"], settings=settings))
        return _estimate(run)

    clip(length=12)
    whole, part = estimate({}), estimate({"frames.step": 3, "frames.roi": [[0, 0, 48, 64]]})

    assert (whole.length, part.length) == (12, 4)
    assert part.frame_bytes["flow"] == pytest.approx(whole.frame_bytes["flow"] / 2)
