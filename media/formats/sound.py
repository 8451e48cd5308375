"""A source's sound tracks, and what each format of video can keep of them."""

from typing import NamedTuple

_USUAL_LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}


class SoundTrack(NamedTuple):
    codec: str
    """Empty if there is no decoder for it."""
    channels: int = 0
    is_surround: bool = False
    """Whether it has a channel for the bass, unlike the channels of separate microphones."""

    def is_copied(self, container: str) -> bool:
        return self.codec == "aac" and container != "webm"

    @property
    def layout(self) -> str | None:
        """The one that every encoder takes for it, if there is one."""
        return _USUAL_LAYOUTS.get(self.channels) if self.is_surround or self.channels <= 2 else None

    def is_mixed(self, container: str) -> bool:
        """Whether that format gets it as stereo. Only MOV holds any number of plain channels."""
        return bool(self.codec) and not (
            self.is_copied(container) or self.layout or container == "mov"
        )
