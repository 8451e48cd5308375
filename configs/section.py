"""The base of every stage's settings."""

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    """The settings of one stage. The docstring under a field is its meaning, as users read it."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        # So that a default typed as 1 and a user's 1.0 give the same key.
        validate_default=True,
    )


class WindowedSection(Section):
    """The settings of a stage that solves many frames at once."""

    window: int = Field(default=120, ge=8, le=1000)
    """Most frames solved together, margins included. Memory grows with it."""

    margin: int = Field(default=20, ge=1, le=250)
    """Frames read on either side of those solved. At most a quarter of the window is used."""
