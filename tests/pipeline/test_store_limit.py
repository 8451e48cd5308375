"""`--store-limit`."""

from dataclasses import replace
from math import inf
from pathlib import Path

import pytest
from clips import moving_square, write_video
from commands import chunks, contents
from tiny import HU, WINDOWS, clip, run_inline, stored_clip

from motionmask.store.store import Store
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.runs import videos
from motionmask.tasks.runs.request import Request
from motionmask.tasks.runs.space import _estimate, fit_into_store
from motionmask.tasks.runs.videos import plan_runs
from motionmask.tasks.scheduling import decode, stretches
from motionmask.tasks.scheduling.workers import Workers
from motionmask.tasks.stages import STAGES
from motionmask.tasks.units import Windows

NOTICE = "not its intermediate results"
QUICK = {"consensus.rounds": 1, "points.count": 100}


def size_of(store):
    return sum(map(len, contents(Path(store, "results")).values()))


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
    assert added == {"shots", "masks"}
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
    [run] = plan_runs(Request(["clip.mp4"], None, "hu2018", None, WINDOWS, store_limit="0"))

    fit_into_store([run])
    for phase in run.remaining_phases():
        run.run_phase(phase, Workers())

    images = {name for name in chunks("store") if "/image/" in name}
    assert run.tally.computed["frames"] == 2
    assert images == {name for name in earlier if "/image/" in name} != set()


def test_a_report_that_cannot_fit_is_refused(pipeline):
    assert "past its limit" in pipeline("report", clip(), "--store-limit=10kB", expect=2).err


@pytest.fixture
def short_subtraction(monkeypatch):
    """No setting shortens its window, which would hold most of these clips."""
    monkeypatch.setitem(STAGES, "subtraction", replace(STAGES["subtraction"], unit=Windows(24, 4)))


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


def assert_computed_once(run, decodings, length):
    """Frames are decoded for the cuts, the snapshots, the motion and the masks."""
    assert decodings <= 4
    assert run.tally.computed.pop("frames") <= 3 * length
    assert set(run.tally.computed.values()) == {length}
    assert chunks(run.request.store or "store").items() < chunks("full").items()
    assert len(contents(f"{run.request.out}/masks")) == length


@pytest.mark.slow
@pytest.mark.parametrize(("exports", "window"), [([], 64), (["tracks"], 16)])
def test_a_long_video_stays_within_the_limit(command, short_subtraction, exports, window):
    """A window of 64 frames has no room as a whole, and nor has that of the object ids."""
    length = 200
    settings = {"consensus.window": window, "objects.memory": 3, "objects.window": 4 * window // 3}
    settings |= QUICK
    run_inline(clip(length=length), load_settings(overrides=settings), store="full")
    limit = size_of("full") // 3
    request = Request(
        ["clip.mp4"], "out", settings=settings, exports=exports, store_limit=f"{limit}B"
    )

    run, sizes, decodings = run_watched(request, lambda run: run.store.size(inf)[0])

    assert max(sizes) <= limit
    assert_computed_once(run, decodings, length)


@pytest.mark.slow
def test_the_background_looks_far_ahead_without_keeping_the_frames(
    command, monkeypatch, short_subtraction
):
    """Its two windows span over 300 frames. With `ignore`, `inputs.area` reads the frames."""
    length = 416
    settings = {"background.horizon": 100, "frames.enlarge": 1, "frames.ignore": [[0, 0, 9, 9]]}
    settings |= {"consensus.window": 64, "objects.memory": 3, "objects.window": 32, **QUICK}
    frames = moving_square(26, 64, 48)[0]
    write_video("clip.mp4", (frames + frames[::-1]) * 8)
    full = run_inline("clip.mp4", load_settings(overrides=settings), store="full")
    assert full.stack("background.known", range(length)).all()
    monkeypatch.setattr(stretches, "STRETCH_PER_WORKER", 32)
    monkeypatch.setattr(stretches, "LOOK_AHEAD", 180)

    def frames_held(run):
        return sum(map(len, run.store.result(run.pipeline.ids["frames"]).done()))

    for name, value in {"drop_intermediates": True, "store_limit": "1MB"}.items():
        request = Request(
            ["clip.mp4"], f"out-{name}", settings=settings, store=name, **{name: value}
        )
        run, held, decodings = run_watched(request, frames_held)

        assert max(held) <= length // 2
        assert_computed_once(run, decodings, length)


def test_a_corrected_shot_that_has_no_room_is_refused_before_it_fills_the_store(command):
    frames = moving_square(26, 64, 48)[0]
    write_video("clip.mp4", (frames + frames[::-1]) * 5)
    point = {"kind": "point", "frame": 250, "x": 20, "y": 20}
    [run] = plan_runs(Request(["clip.mp4"], corrections=[point], store="store", store_limit="1MB"))
    fit_into_store([run])

    videos.run_inline(run)

    assert "a shot of 260 frames" in run.error_message
    assert size_of("store") < 10**6


def test_the_estimate_counts_only_the_frames_and_the_box_that_are_taken(command):
    def estimate(settings):
        [run] = plan_runs(Request(["clip.mp4"], settings=settings))
        return _estimate(run)

    clip(length=12)
    whole, part = estimate({}), estimate({"frames.step": 3, "frames.roi": [[0, 0, 48, 64]]})

    assert (whole.length, part.length) == (12, 4)
    assert part.frame_bytes["flow"] == pytest.approx(whole.frame_bytes["flow"] / 2)
