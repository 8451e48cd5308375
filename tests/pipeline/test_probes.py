"""Under a fixed camera, the stages of motion run only where the masks need them."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import write_video
from commands import chunks
from scenes import Sprite, film, line, overlaps

from motionmask import Array, Stage
from motionmask.media.search import find_sources
from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.pickled_stages import save_stage
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.runs.explain import explain
from motionmask.tasks.scheduling.loop import Loop
from motionmask.tasks.stages import STAGES

SMALL = {"frames.enlarge": 1, "background.least_frames": 48}
MOTION = {"flow", "camera", "evidence", "superpixels", "looks", "consensus", "outline"}
LENGTH = 64
FRAMES, [TRUTH] = film(LENGTH, Sprite(line((14, 30), (146, 90), LENGTH), radii=(11, 12)))


def loop_on(source, store=None, *, preset="fast", overrides=(), stages=()):
    source = (
        find_sources([source])[0] if isinstance(source, Path) else Source.of_arrays(list(source))
    )
    store = Store.open(store) if store else Store.in_memory()
    settings = load_settings(preset, overrides=SMALL | dict(overrides), stages=stages)
    return Loop(make_pipeline(source, settings, store), store)


def finish(loop):
    loop.analyse(loop.pipeline.products)
    loop.complete(loop.pipeline.products)
    return loop


def read(loop, stage, array):
    return loop.store.result(loop.pipeline.ids[stage]).read(array, range(loop.tally.length))


def test_a_walker_needs_no_motion_and_has_one_id():
    loop = finish(loop_on(FRAMES))

    assert MOTION.isdisjoint(loop.tally.computed)
    assert overlaps(read(loop, "masks", "mask") > 0, TRUTH).mean() > 0.85
    assert np.unique(read(loop, "objects", "id")).tolist() == [0, 1]
    assert not any(each.missing for each in explain(loop.pipeline, loop.store))


def test_a_sitter_who_hides_the_scene_throughout_needs_it():
    path = [(80 + 5 * np.sin(time / 4), 80) for time in range(LENGTH)]
    frames, [truth] = film(LENGTH, Sprite(path, radii=(36, 45)))
    loop = finish(loop_on(frames))

    assert read(loop, "probes", "needs_motion").all()
    assert overlaps(read(loop, "masks", "mask") > 0, truth).mean() > 0.7


def test_each_shot_is_judged_by_itself_and_dropping_changes_nothing(tmp_path):
    panning, _ = film(20, Sprite(line((30, 30), (120, 60), 20)), photo="rocket", pan=(2, 0))
    clip = write_video(tmp_path / "clip.mp4", [*FRAMES[:61], *panning])
    kept = finish(loop_on(clip, tmp_path / "kept"))
    dropping = replace(loop_on(clip, tmp_path / "dropped"), drops=True)
    dropping.complete(dropping.pipeline.products)
    dropping.drop_intermediates()

    assert read(kept, "probes", "needs_motion").tolist() == [0] * 61 + [1] * 20
    assert chunks(tmp_path / "dropped").items() < chunks(tmp_path / "kept").items()


def test_a_stage_that_asks_for_the_flow_gets_it_and_changes_no_id():
    def speeds(inputs, settings):
        for frame in inputs.frames:
            yield {"top": inputs.read("flow.forward", frame)[0].max()}

    writes = {"top": Array((), "float32", "Speed")}
    stage = Stage(name="speed", reads=["flow"], writes=writes, compute=speeds)
    loop = finish(loop_on(FRAMES, stages=[save_stage(stage)]))

    assert np.median(read(loop, "speed", "top")) == pytest.approx(2.1, abs=0.7)
    assert np.array_equal(
        read(loop, "objects", "id"), read(finish(loop_on(FRAMES)), "objects", "id")
    )


def test_a_users_own_outline_is_never_spared():
    own = save_stage(replace(STAGES["outline"], version=99))
    assert "probes" not in loop_on(FRAMES, stages=[own]).pipeline.steps


def test_it_can_be_switched_off():
    loop = finish(loop_on(FRAMES, overrides={"probes.skip_motion": False}))
    assert loop.tally.computed["flow"] == LENGTH


def test_a_lost_chunk_of_the_probes_is_computed_again(tmp_path):
    loop = loop_on(FRAMES, tmp_path)
    loop.complete(["probes"])
    next(tmp_path.glob("results/*/probes-*/needs_motion/c.0")).unlink()

    masks = read(finish(loop_on(FRAMES, tmp_path)), "masks", "mask") > 0
    assert overlaps(masks, TRUTH).mean() > 0.85


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_the_working_size_grows_for_small_slow_animals(preset):
    frames = np.full((34, 720, 1280, 3), 205, np.uint8)
    for time, frame in enumerate(frames):
        cv2.ellipse(frame, ((640, 360), (1300, 800), 0), (130, 130, 130), 40, cv2.LINE_AA)
        for number, angle in enumerate([0, 50, 90, 160]):
            way = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
            centre = [250 + 240 * number, 200 + 90 * number] + 0.7 * time * way
            cv2.ellipse(frame, (centre.tolist(), (22, 6), angle), (70, 70, 70), -1, cv2.LINE_AA)
    loop = loop_on(frames, preset=preset, overrides={"background.least_frames": 24})

    assert loop.pipeline.working_size == (1280, 720)
    if preset == "fast":
        assert np.unique(read(finish(loop), "objects", "id")).tolist() == [0, 1, 2, 3, 4]


def test_it_does_not_grow_for_a_walker():
    frames = [cv2.resize(each, (1280, 960)) for each in FRAMES[:34]]
    assert loop_on(frames).pipeline.working_size == (296, 222)
