"""Settings of the stages that all methods share."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from .section import Section


class HalvingSection(Section):
    """The settings of a stage that measures large frames at half the working size."""

    halve_from: int = Field(default=320, ge=64, le=8192)
    """Frames whose shorter side has this many pixels at working size are measured at half of it."""


class Flow(HalvingSection):
    """Optical flow to the next and to the previous frame."""

    method: Literal["smoothed-dis", "dis", "deepflow"] = "smoothed-dis"
    """DIS with edge-aware smoothing, plain DIS, or DeepFlow, which is over ten times slower."""

    stride: int = Field(default=4, ge=2, le=7)
    """For DIS: pixels between the patches that it matches, which are 8 wide. More is faster."""

    refinements: int = Field(default=5, ge=0, le=20)
    """For DIS: variational steps at each scale. Fewer are faster, and leave the flow blockier."""

    smoothness: float = Field(default=6000, gt=0, le=1e6)
    """How far "smoothed-dis" evens out the flow within a region of one colour."""

    colour_sigma: float = Field(default=4, ge=0.5, le=100)
    """The step in colour, of 255, at which that smoothing begins to stop."""


class Superpixels(Section):
    """Small regions of one colour: the nodes of every graph."""

    method: Literal["slic", "turbopixels"] = "slic"
    """SLIC, or TurboPixels, which grow from the same grid of seeds until edges slow them."""

    size: float = Field(default=14, ge=4, le=100)
    """A superpixel's side in pixels. It shrinks a little with frames smaller than 854×480."""

    compactness: float = Field(default=12, ge=1, le=100)
    """For SLIC: higher gives squarer superpixels, lower ones that follow colour more closely."""

    iterations: int = Field(default=4, ge=1, le=50)
    """For SLIC: rounds of k-means."""


class Edges(Section):
    """The strength of the colour edge at each pixel."""

    blur: float = Field(default=1, ge=0.3, le=10)
    """Blur before the gradient, in pixels. More of it ignores finer texture."""


class Masks(Section):
    """The solver's scores as a score and a mask per pixel."""

    radius: int = Field(default=4, ge=0, le=32)
    """Pixels over which outlines are smoothed and drawn to the picture's edges. 0 leaves them."""

    ignore: tuple[tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt], ...] = ()
    """Rectangles that are never foreground, as [left, top, width, height] in source pixels."""


SECTIONS = {"flow": Flow, "superpixels": Superpixels, "edges": Edges, "masks": Masks}
