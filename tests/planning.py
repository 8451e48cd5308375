"""A source as a pipeline reads it, once it has been surveyed."""

import numpy as np

from motionmask.media.search import find_sources
from motionmask.media.sources import Source, decode
from motionmask.store.keys import key_of
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings


def plan(path, store=None, settings=None, **options):
    [source] = [path] if isinstance(path, Source) else find_sources([path])
    return make_pipeline(
        source, load_settings(overrides=settings), store or Store.in_memory(), **options
    )


def images(path, settings=None, **options):
    return np.array(
        [frame.image for frame in decode(plan(path, settings=settings).source, **options)]
    )


def has_its_old_key(path):
    """That of release 0.1.0, which read every source as it was tagged."""
    pipeline = plan(path)
    old = key_of(pipeline.video_key, "frames", 1, {"pixels": 409920, "enlarge": 2.0}, (0, None))
    return pipeline.ids["frames"].endswith(old)


def times(path, settings=None):
    return [frame.time for frame in decode(plan(path, settings=settings).source)]
