"""Tiny clips and settings for tests of the pipeline, with several blocks and windows each."""

from clips import moving_square, write_video

from motionmask.configs.load import load_settings
from motionmask.tasks.inline import run_inline

WINDOWS = {"diffusion.window": 16, "diffusion.margin": 3}
HU = ("--preset", "hu2018", *(f"--set={key}={value}" for key, value in WINDOWS.items()))
SETTINGS = load_settings("hu2018", overrides=WINDOWS)
STAGES = list(SETTINGS.sections)
SOLVING = {"diffusion", "masks", "objects"}


def clip(path="clip.mp4", length=20, seed=0):
    return write_video(path, moving_square(length, seed=seed)[0])


def stored_clip(path="clip.mp4", length=20, seed=0, store="store"):
    """A clip whose stages are stored already, so that commands start no server."""
    path = clip(path, length, seed)
    run_inline(path, SETTINGS, store=store)
    return path
