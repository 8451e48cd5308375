"""Under a moving camera, the analysis begins while the video is still being decoded."""

import threading
from concurrent.futures import ThreadPoolExecutor

from clips import write_video
from scenes import film

from motionmask.media.search import find_sources
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling import decode
from motionmask.tasks.scheduling.loop import Loop
from motionmask.tasks.scheduling.workers import Workers

BLOCK_STAGES = ("flow", "superpixels", "looks", "snapshots")


def test_every_block_stage_starts_before_the_last_frame_is_decoded(tmp_path, monkeypatch):
    panning = write_video(tmp_path / "clip.mp4", film(33, pan=(1, 0), size=(96, 72))[0])
    store, [source] = Store.in_memory(), find_sources([panning])
    pipeline = make_pipeline(source, load_settings(overrides={"frames.enlarge": 1}), store)
    analysed, in_time, original = threading.Event(), [], decode.decode_analysed

    def stalling(*arguments, **options):
        *frames, last = original(*arguments, **options)
        yield from frames
        in_time.append(analysed.wait(60))
        yield last

    class DecodingAside(Workers):
        def submit(self, name, job, **options):
            if name == "decode":
                return thread.submit(job)
            done = super().submit(name, job, **options)
            if all(store.result(pipeline.ids[stage]).done() for stage in BLOCK_STAGES):
                analysed.set()
            return done

    monkeypatch.setattr(decode, "decode_analysed", stalling)
    with ThreadPoolExecutor(1) as thread:
        Loop(pipeline, store, DecodingAside()).ingest()

    assert in_time == [True]
