"""Settings of the stages of Zhang et al.'s method."""

from pydantic import Field

from .section import Section, WindowedSection


class Inside(Section):
    """How likely each superpixel is to lie inside a boundary of the motion."""

    least_change: float = Field(default=3, ge=0, le=255)
    """A frame is still unless its flow explains this many grey levels more than camera motion."""

    least_gradient: float = Field(default=0.06, ge=0.001, le=10)
    """The least change of flow per pixel that can count as steep. Lower finds slower objects."""

    direction_steepness: float = Field(default=1, ge=0, le=100)
    """How much a turn in the flow's direction supports a weak boundary: λθ. 0 ignores turns."""

    threshold: float = Field(default=0.35, gt=0, le=0.5)
    """The probability above which a pixel is a boundary. At 0.5, direction plays no part."""

    border: float = Field(default=0.05, ge=0, le=0.25)
    """The rim in which boundaries are ignored, as a share of the frame's mean side."""

    reach: float = Field(default=0.01, ge=0.001, le=1)
    """How far outside the boundary the score fades, as a share of the frame's mean side."""


class Appearance(Section):
    """Each superpixel's mean colour, and that of its look-alikes in earlier frames."""

    history: int = Field(default=5, ge=0, le=30)
    """Earlier frames searched: the paper's F. 0 switches the non-local update off."""


class Contacts(Section):
    """Which superpixels touch, and which of the next frame the flow carries each one into."""

    least_share: float = Field(default=0.1, ge=0.01, le=0.5)
    """The share of a superpixel's pixels that must land in another to link the two."""


class Graphcut(WindowedSection):
    """Labels the superpixels of a window by a minimum cut, in turns with fitting colour models."""

    own_colour: float = Field(default=0.7, ge=0, le=1)
    """The weight of a superpixel's own colour against its look-alikes': β."""

    persistence: float = Field(default=0.7, ge=0, le=1)
    """The share of a frame's location score that the flow passes on to the frames beside it."""

    location_threshold: float = Field(default=0.35, gt=0, lt=1)
    """The location score that favours neither label. Lower gives larger masks."""

    location_weight: float = Field(default=2, ge=0, le=100)
    """The weight of location against colour."""

    spatial: float = Field(default=4, ge=0, le=1000)
    """The cost of parting touching superpixels of one colour: γ₁."""

    temporal: float = Field(default=4, ge=0, le=1000)
    """The cost of a superpixel changing its label along the flow: γ₂."""

    colour_falloff: float = Field(default=10, ge=0, le=100)
    """How fast a difference in colour lowers those two costs: α."""

    components: int = Field(default=6, ge=1, le=32)
    """Gaussians in the colour model of the foreground, and in that of the background."""

    iterations: int = Field(default=3, ge=1, le=50)
    """Most rounds of fitting and cutting."""


SECTIONS = {"inside": Inside, "appearance": Appearance, "contacts": Contacts, "graphcut": Graphcut}
