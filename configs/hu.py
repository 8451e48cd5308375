"""Settings of the stages of Hu, Huang and Schwing's method."""

from pydantic import Field

from .section import Section, WindowedSection


class Saliency(Section):
    """How unlike the motion of the frame's border each superpixel's is."""

    clusters: int = Field(default=3, ge=1, le=6)
    """Kinds of motion told apart on the border: the paper's K."""


class Features(Section):
    """What each superpixel looks like: histograms of colour and of gradients, and its place."""

    bins: int = Field(default=8, ge=2, le=32)
    """Bins in the histogram of each of the six colour channels."""

    texture: float = Field(default=1, ge=0, le=4)
    """Weight of the histogram of oriented gradients."""

    position: float = Field(default=1, ge=0, le=8)
    """Weight of the place, measured in lengths of the frame's longer side."""


class Links(Section):
    """Links between touching superpixels, and between those that the flow joins."""

    flow_sigma: float = Field(default=1, ge=0.001, le=1000)
    """Disagreement of forward and backward flow, in square pixels, that weakens a link: σ₂."""

    edge_steepness: float = Field(default=50, ge=0, le=1000)
    """How abruptly edges damp spatial links: σ_w."""

    edge_threshold: float = Field(default=0.05, ge=0, le=1)
    """The edge strength at which they do: ε."""


class Neighbours(WindowedSection):
    """The superpixels that look most like each one."""

    count: int = Field(default=40, ge=1, le=200)
    """Neighbours of each superpixel: the paper's k."""

    range: int = Field(default=15, ge=0, le=100)
    """Frames searched to either side: the paper's r."""

    stride: int = Field(default=3, ge=1, le=100)
    """Search only every so many frames within that range."""

    unlimited: bool = False
    """Search all frames of a window instead, approximately. Only then do window and margin count."""


class Diffusion(WindowedSection):
    """Spreads saliency over the links, to give each superpixel a foreground score."""

    iterations: int = Field(default=3, ge=0, le=200)
    """Times that G = T·E·V is applied."""


SECTIONS = {
    "saliency": Saliency,
    "features": Features,
    "links": Links,
    "neighbours": Neighbours,
    "diffusion": Diffusion,
}
