"""Hu, Huang and Schwing (2018): motion saliency, diffused over a graph of superpixels."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import barrier, diffusion, edges, features, graph, links, neighbours, saliency  # noqa: F401
else:
    __getattr__ = import_on_use(__name__)
