from dataclasses import replace

import pytest
from clips import moving_square
from tiny import SETTINGS

from motionmask.media.sources import Source
from motionmask.store.result import CorruptChunk
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.scheduling.decode import Decoder
from motionmask.tasks.scheduling.jobs import Job, Target, next_batch, run_batch
from motionmask.tasks.scheduling.loop import Loop
from motionmask.tasks.units import Piece, Timeline

TIMELINE = Timeline(72)


@pytest.fixture
def loop():
    store = Store.in_memory()
    source = Source.of_arrays(moving_square(TIMELINE.length)[0])
    return Loop(make_pipeline(source, SETTINGS, store), store)


def job_of(step, piece):
    return Job(((step, piece),), TIMELINE, {step.name: Target.of(step)})


def jobs_of(step):
    return [job_of(step, piece) for piece in step.split(TIMELINE)]


def batch_sizes(ready, workers):
    batch = next_batch(ready, workers)
    assert batch == ready[: len(batch)]
    return [len(batch), *(batch_sizes(ready[len(batch) :], workers) if batch != ready else [])]


@pytest.mark.parametrize(("workers", "sizes"), [(1, [4, 4, 1]), (2, [4, 3, 1, 1]), (9, [1] * 9)])
def test_batches_leave_work_for_every_worker(loop, workers, sizes):
    assert batch_sizes(jobs_of(loop.pipeline.steps["edges"]), workers) == sizes


def test_a_window_and_a_job_for_a_gpu_go_alone(loop):
    step = loop.pipeline.steps["edges"]
    light, for_gpu = jobs_of(step), jobs_of(replace(step, gpu=True))
    window = job_of(step, Piece(range(30), range(30)))

    assert batch_sizes([*light[:2], window, *for_gpu[:2], *light[2:4]], 1) == [2, 1, 1, 1, 2]


def test_damage_stops_only_the_job_that_meets_it(loop):
    pipeline, ids = loop.pipeline, loop.pipeline.ids
    Decoder.of(pipeline, loop.store).scan()
    loop.store.objects.put(f"results/{ids['frames']}/image/c.9.0.0.0", b"damaged")

    first, second, third = run_batch(jobs_of(loop.pipeline.steps["edges"])[:3], loop.store)

    assert isinstance(second, CorruptChunk)
    assert second.frames == [9]
    assert [work.frames for work in (*first, *third)] == [8, 8]
    assert loop.store.result(ids["edges"]).done() == [range(8), range(16, 24)]
