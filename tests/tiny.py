"""Tiny clips and settings for tests of the pipeline, with several blocks and windows each."""

from clips import moving_square, write_video

from motionmask.media.search import find_sources
from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling.loop import Loop
from motionmask.tasks.scheduling.progress import read_whole

WINDOWS = {"diffusion.window": 16, "diffusion.margin": 3, "focus.window": 16, "focus.margin": 3}
HU = ("--preset", "hu2018", *(f"--set={key}={value}" for key, value in WINDOWS.items()))
SETTINGS = load_settings("hu2018", overrides=WINDOWS)
STAGES = list(SETTINGS.sections)
SOLVING = {"diffusion", "focus", "masks", "objects", "mask_quality"}


def run_inline(source, settings, *, store=None, **options):
    """Compute what is missing in this process, by default in memory. The result reads it all."""
    store = Store.open(store) if store else Store.in_memory()
    if not isinstance(source, Source):
        [source] = find_sources([source])
    pipeline = make_pipeline(source, settings, store, **options)
    Loop(pipeline, store).complete(pipeline.steps)
    return read_whole(pipeline, store)


def clip(path="clip.mp4", length=20, seed=0):
    return write_video(path, moving_square(length, seed=seed)[0])


def stored_clip(path="clip.mp4", length=20, seed=0, store="store"):
    """A clip whose stages are stored already, so that commands start no server."""
    path = clip(path, length, seed)
    run_inline(path, SETTINGS, store=store)
    return path
