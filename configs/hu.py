"""Settings of the stages of Hu, Huang and Schwing's method."""

from pydantic import Field

from .section import Section, WindowedSection


class Saliency(Section):
    """How unlike the motion of the frame's border each superpixel's is."""

    clusters: int = Field(default=3, ge=1, le=6)
    """Kinds of motion told apart on the border: the paper's K."""

    least_motion: float = Field(default=0.5, ge=0.01, le=100)
    """Motion against the border, in pixels a frame, below which saliency fades to nothing."""


class Features(Section):
    """What each superpixel looks like: histograms of colour and of gradients, and its place."""

    bins: int = Field(default=8, ge=2, le=32)
    """Bins in the histogram of each of the six colour channels."""

    texture: float = Field(default=1, ge=0, le=4)
    """Weight of the histogram of oriented gradients."""

    position: float = Field(default=1.5, ge=0, le=8)
    """Weight of the place, measured in lengths of the frame's longer side."""


class Links(Section):
    """Links between touching superpixels, and between those that the flow joins."""

    flow_sigma: float = Field(default=16, ge=0.001, le=1000)
    """Disagreement of forward and backward flow, in square pixels, that weakens a link: σ₂."""

    edge_steepness: float = Field(default=20, ge=0, le=1000)
    """How abruptly edges damp spatial links: σ_w."""

    edge_threshold: float = Field(default=0.2, ge=0, le=1)
    """The edge strength at which they do: ε."""


class Neighbours(WindowedSection):
    """The superpixels that look most like each one."""

    count: int = Field(default=20, ge=1, le=200)
    """Neighbours of each superpixel: the paper's k."""

    range: int = Field(default=15, ge=0, le=100)
    """Frames searched to either side: the paper's r."""

    stride: int = Field(default=5, ge=1, le=100)
    """Search only every so many frames within that range."""

    unlimited: bool = False
    """Search a whole window instead, approximately. Only then do window and margin count."""


class Diffusion(WindowedSection):
    """Spreads saliency over the links, to give each superpixel a foreground score."""

    temporal: bool = True
    """Use the links along the flow, T."""

    spatial: bool = True
    """Use the links within a frame, E."""

    long_range: bool = True
    """Use the links between superpixels that look alike, V."""

    focus: bool = True
    """Diffuse a second time, around what the first diffusion found."""

    iterations: int = Field(default=4, ge=0, le=200)
    """Times that G = T·E·V is applied."""

    focus_iterations: int = Field(default=2, ge=0, le=200)
    """Times that the second diffusion applies it."""

    focus_padding: float = Field(default=0.2, ge=0, le=10)
    """Room around the object in the second diffusion, as a share of its width and height."""

    threshold: float = Field(default=0.42, gt=0, lt=1)
    """The share of a frame's highest diffused saliency at which the object begins."""

    temporal_sigma: float = Field(default=15, ge=0.1, le=1000)
    """The difference in colour, in CIELAB, that weakens a temporal link."""

    spatial_sigma: float = Field(default=8, ge=0.1, le=1000)
    """The difference in colour, in CIELAB, that weakens a spatial link."""

    sigma: float = Field(default=0.3, ge=0.001, le=1000)
    """The paper's σ for long-range links, as a share of the median squared distance."""

    motion_weight: float = Field(default=0.3, ge=0, le=1)
    """With given masks: the most that motion counts against following them."""


SECTIONS = {
    "saliency": Saliency,
    "features": Features,
    "links": Links,
    "neighbours": Neighbours,
    "diffusion": Diffusion,
}
