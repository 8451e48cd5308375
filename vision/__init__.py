"""The algorithms: arrays in, arrays out.

After `from motionmask import vision`, `vision.flow` imports that module on first use. So planning
loads no algorithm, and a worker loads only those of the stages that it runs.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import (  # noqa: F401
        appearance,
        backdrop,
        barrier,
        blobs,
        camera,
        consensus,
        diffusion,
        edges,
        energy,
        evidence,
        features,
        flow,
        following,
        forest,
        graph,
        inside,
        links,
        matting,
        mincut,
        motion,
        neighbours,
        opencv,
        outline,
        painting,
        persistence,
        prompting,
        regions,
        saliency,
        sam,
        shots,
        slic,
        smoothing,
        spacetime,
        stillness,
        tracking,
        turbopixels,
        views,
    )
else:

    def __getattr__(name: str) -> object:
        if not find_spec(f"{__name__}.{name}"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"{__name__}.{name}")
