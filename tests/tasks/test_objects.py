"""The `objects` stage, on masks that are put into the store for it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from clips import texture
from commands import chunks
from figures import BLUE, GREEN, Figure, draw, ids_by_figure, walk

from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling.loop import Loop

LENGTH, CUT = 144, 120
EMPTY = range(72, CUT)
FIGURES = [
    Figure(walk((5, 10), (33, 2)) + [None] * 5 + walk((81, 10), (32, 2))),
    Figure([None] * 10 + walk((175, 18), (60, -2)), colour=BLUE),
    Figure([None] * 42 + walk((10, 55), (28, 3)), colour=GREEN),
    Figure([None] * CUT + walk((60, 10), (LENGTH - CUT, 2))),
]


def with_true_masks(figures, settings, cut):
    """A pipeline whose masks are stored, the store, and the true ids."""
    truth, images, _ = map(np.array, zip(*draw(figures), strict=True))
    grounds = [texture(200, 80, seed=seed) for seed in (0, 1)]
    frames = [
        np.where(own[..., None], image, grounds[index >= cut])
        for index, (own, image) in enumerate(zip(truth, images, strict=True))
    ]
    store = Store.open("store")
    pipeline = make_pipeline(Source.of_arrays(frames), settings, store)
    Loop(pipeline, store).complete(["flow"])
    step = pipeline.steps["masks"]
    store.result(step.id).describe(step.description)
    entries = ({"score": own > 0, "mask": own > 0} for own in truth)
    store.result(step.id).write(range(len(truth)), entries, step.writes, len(truth))
    return pipeline, store, truth


@pytest.fixture
def scene(command):
    settings = load_settings("hu2018", overrides={"objects.window": 32, "flow.method": "dis"})
    return with_true_masks(FIGURES, settings, CUT)


def test_ids_last_across_windows_and_count_on_after_a_pause_and_a_cut(scene):
    pipeline, store, truth = scene
    Loop(pipeline, store).complete(["objects"])

    assert store.result(pipeline.ids["shots"]).read("shot", [CUT - 1, CUT]).tolist() == [0, 1]
    objects = store.result(pipeline.ids["objects"])
    ids = objects.read("id", range(LENGTH))
    assert ids.dtype == np.uint32
    assert np.array_equal(ids > 0, truth > 0)
    assert ids_by_figure(ids, truth) == [{1}, {2}, {3}, {4}]
    counts = objects.read("last_id", range(LENGTH))
    assert np.array_equal(counts, np.maximum.accumulate(ids.max(axis=(1, 2))))


def test_a_resumed_run_has_the_same_bytes_and_reads_no_picture_of_an_empty_mask(scene):
    pipeline, store, _ = scene
    shutil.copytree("store", "fresh")
    Loop(pipeline, Store.open("fresh")).complete(["objects"])
    for stage, array in ("frames", "image"), ("flow", "forward"):
        for frame in EMPTY:
            Path("store/results", pipeline.ids[stage], array, f"c.{frame}.0.0.0").unlink()
    Loop(pipeline, store).complete(["objects"])
    objects = store.result(pipeline.ids["objects"])
    objects.drop(objects.done()[1::2])

    (resumed := Loop(pipeline, store)).complete(["objects"])

    assert set(resumed.tally.computed) == {"objects"}
    assert chunks("store").items() < chunks("fresh").items()
    assert len(chunks("fresh")) - len(chunks("store")) == 2 * len(EMPTY)


def test_an_id_outlasts_a_short_idle_stretch_and_the_count_a_long_one(command):
    behind_a_wall = [None] * 40 + walk((-20, 30), (44, 1)) + [None] * 60 + walk((84, 30), (58, 2))
    later = [None] * 340 + walk((-20, 30), (56, 4)) + [None] * 4
    settings = load_settings("fast", overrides={"frames.enlarge": 1, "objects.window": 320})
    pipeline, store, truth = with_true_masks([Figure(behind_a_wall), Figure(later)], settings, 400)

    Loop(pipeline, store).complete(["objects"])

    assert store.result(pipeline.ids["idle"]).read("idle", [70, 115, 270]).tolist() == [0, 1, 1]
    ids = store.result(pipeline.ids["objects"]).read("id", range(400))
    assert ids_by_figure(ids, truth) == [{1}, {2}]
