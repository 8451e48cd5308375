"""`--store-limit`."""

from math import inf
from pathlib import Path

import pytest
from commands import chunks, contents
from tiny import HU, WINDOWS, clip, run_inline, stored_clip

from motionmask.store.store import Store
from motionmask.tasks import ingest
from motionmask.tasks.request import Request
from motionmask.tasks.settings import load_settings
from motionmask.tasks.space import fit_into_store
from motionmask.tasks.videos import plan_runs
from motionmask.tasks.workers import Workers

NOTICE = "a stretch at a time"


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


@pytest.mark.slow
@pytest.mark.parametrize(("exports", "window"), [([], 64), (["tracks"], 16)])
def test_a_long_video_stays_within_the_limit(command, monkeypatch, exports, window):
    """A window of 64 frames has no room as a whole, and nor has that of the object ids."""
    length, sizes, decodings = 200, [], []
    settings = {"consensus.window": window, "objects.memory": 3, "objects.window": 4 * window // 3}
    run_inline(clip(length=length), load_settings(overrides=settings), store="full")
    limit = size_of("full") // 3

    class Watching(Workers):
        def submit(self, *job, **options):
            done = super().submit(*job, **options)
            sizes.append(Store.open("store").size(inf)[0])
            return done

    decode = ingest.decode_analysed
    monkeypatch.setattr(ingest, "decode_analysed", lambda *args, **step: decodings.append(1) or decode(*args, **step))
    options = {"settings": settings, "exports": exports, "store_limit": f"{limit}B"}
    [run] = plan_runs(Request(["clip.mp4"], "out", **options))
    fit_into_store([run])
    for phase in run.remaining_phases():
        run.run_phase(phase, Watching())

    assert max(sizes) <= limit
    assert len(decodings) <= 3
    assert run.tally.computed.pop("frames") <= 2 * length
    assert set(run.tally.computed.values()) == {length}
    assert chunks("store").items() < chunks("full").items()
    assert len(contents("out/masks")) == length
