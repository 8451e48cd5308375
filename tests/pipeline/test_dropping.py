"""`--drop-intermediates`."""

from pathlib import Path

import pytest
from commands import chunks, contents
from tiny import HU, SETTINGS, clip, run_inline, stored_clip

import motionmask
from motionmask.media.search import find_sources
from motionmask.store.leases import lease
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling import decode, loop
from motionmask.tasks.scheduling.workers import Workers


def stages_in(store):
    return {name.split("/")[1].partition("-")[0] for name in chunks(store)}


def test_only_products_stay_and_a_rerun_skips_them(pipeline):
    exports = ("--export", "tracks,masks:zarr", *HU)
    pipeline("segment", stored_clip(store="full"), "-o", "wanted", "--store", "full", *exports)

    pipeline("segment", "clip.mp4", "-o", "out", "--drop-intermediates", *exports)

    assert contents("out") == contents("wanted")
    assert stages_in("store") == {"shots", "masks", "objects", "mask_quality"}
    assert pipeline("segment", "clip.mp4", "--drop-intermediates", "--json", *HU).computed == {}
    assert pipeline("segment", "clip.mp4", "--json", *HU).computed == {}
    tree = motionmask.open("clip.mp4", "hu2018", settings=SETTINGS.as_dict())
    assert set(tree.children) == {"shots", "masks", "objects", "mask_quality"}
    assert tree["masks"].time[5] == 0.2


@pytest.mark.slow
def test_a_long_video_passes_through_a_bounded_store_and_is_computed_once(command, monkeypatch):
    length, most_stored, decodings = 176, [], []
    monkeypatch.setattr(loop, "AHEAD_WHEN_DROPPING", 16)
    overrides = SETTINGS.as_dict() | {"objects.memory": 3, "objects.window": 16}
    settings = load_settings("hu2018", overrides=overrides)
    run_inline(clip(length=length), settings, store="full")

    class Watching(Workers):
        def submit(self, *job, **options):
            most_stored.append(len(list(Path("store").glob("results/*/frames-*/image/c*"))))
            return super().submit(*job, **options)

    original = decode.decode_analysed
    monkeypatch.setattr(
        decode, "decode_analysed", lambda *a, **k: decodings.append(1) or original(*a, **k)
    )
    store = Store.open("store")
    pipeline = make_pipeline(find_sources(["clip.mp4"])[0], settings, store)
    lean = loop.Loop(pipeline, store, Watching(), drops=True)
    lean.complete(pipeline.products)
    lean.drop_intermediates()

    assert max(most_stored) <= 96
    assert len(decodings) == 2
    assert set(lean.tally.computed.values()) == {length}
    assert chunks("store").items() < chunks("full").items()


def test_nothing_is_dropped_from_under_another_command(command):
    stored_clip()
    store, before = Store.open("store"), chunks("store")
    with lease(store, store.video_keys()):
        command("segment", "clip.mp4", "--drop-intermediates", *HU)
    assert chunks("store") == before
