"""Settings of the stages that the best preset adds to the default."""

from typing import Literal

from pydantic import Field

from .section import Section, WindowedSection


class Views(WindowedSection):
    """The part of each frame that the model looks at."""

    surround: float = Field(default=0.12, ge=0, le=100)
    """Room on each side of what moves, as a share of its size. 100 shows the whole frame."""

    reach: int = Field(default=8, ge=0, le=250)
    """Frames before and after any motion in which its object is looked for. Raise `margin` too."""


class Embeddings(Section):
    """What SAM 2.1 sees in each view. The later stages use the same model."""

    model: str = Field(default="facebook/sam2.1-hiera-tiny", min_length=1)
    """A name on the Hugging Face hub, perhaps with @revision, or a folder that has its files."""

    size: int = Field(default=448, ge=128, le=1024, multiple_of=32)
    """The side of the model's input, a multiple of 32. The cost grows with its square or faster."""

    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """With "auto", bfloat16 if this machine's GPU or processor has it."""


class Tracks(WindowedSection):
    """The objects in keyframes, as the model tracks them from prompts that motion gives."""

    starts: int = Field(default=3, ge=1, le=16)
    """Keyframes from which the main object is tracked. The tracks then vote."""

    objects: int = Field(default=6, ge=1, le=64)
    """Most objects tried in a window. Any others keep the default preset's outline."""

    agreement: float = Field(default=0.4, ge=0, le=1)
    """The intersection over union with the motion from which a track counts as agreeing."""


class Infill(Section):
    """The objects in the frames between keyframes, and all outlines at working size."""

    radius: int = Field(default=4, ge=0, le=32)
    """Pixels over which the model's outlines are drawn to the picture's edges. 0 leaves them."""


SECTIONS = {"views": Views, "embeddings": Embeddings, "tracks": Tracks, "infill": Infill}
