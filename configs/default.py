"""Settings of the stages of the default preset."""

from pydantic import Field

from .section import Section, WindowedSection
from .shared import HalvingSection


class Motion(HalvingSection):
    """What moves differently from the camera, and where each superpixel goes."""

    smoothness: float = Field(default=6000, gt=0, le=1e6)
    """How far evidence of motion spreads within a region of one colour."""

    colour_sigma: float = Field(default=4, ge=0.5, le=100)
    """The step in colour, of 255, at which that spreading begins to stop."""


class Looks(HalvingSection):
    """The colour and texture of each superpixel, and which others it touches."""


class Consensus(WindowedSection):
    """Labels on which motion, looks and neighbours agree."""

    least_motion: float = Field(default=0.25, ge=0, le=1)
    """Evidence below which a frame counts as still. Lower finds fainter motion, and more noise."""

    bias: float = Field(default=0, ge=-5, le=5)
    """Added to the log-odds of being an object. Higher gives fuller masks, lower tighter ones."""

    rounds: int = Field(default=4, ge=1, le=10)
    """Times that the object's looks are learned from the labels, and the labels cut anew."""

    smoothness: float = Field(default=0.4, ge=0, le=10)
    """The cost of parting superpixels of like colour that touch in space or time."""

    pause: int = Field(default=30, ge=0, le=250)
    """Frames that an object is kept after it stops and before it starts. Raise `margin` too."""


class Outline(Section):
    """The outline, redrawn pixel by pixel."""

    band: int = Field(default=8, ge=1, le=64)
    """Pixels by which it may move in an 854×480 frame, and fewer in a smaller one."""

    colour_sigma: float = Field(default=4, ge=0.5, le=100)
    """The difference in Lab colour up to which two pixels count as alike."""


SECTIONS = {"motion": Motion, "looks": Looks, "consensus": Consensus, "outline": Outline}
