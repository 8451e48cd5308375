"""Hu, Huang and Schwing (2018): motion saliency, diffused over a graph of superpixels."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import (  # noqa: F401
        barrier,
        diffusion,
        edges,
        features,
        focus,
        graph,
        links,
        neighbours,
        saliency,
    )
else:
    __getattr__ = import_on_use(__name__)
