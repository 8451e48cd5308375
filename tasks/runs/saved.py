"""The corrections that are saved in an output folder. They apply to every run into it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

from ...configs.corrections import Correction, Mask, as_entry, beside, parse_corrections
from ...errors import UsageError
from ...exports import open_output
from ...exports.destination.manifest import UNREADABLE, name_hash
from ...media.sources import RECORDS
from ...urls import Location
from ..pipeline.corrections import places_of
from .request import Request


def saved_path(name: str) -> PurePosixPath:
    """Of a video's corrections, relative to the output folder."""
    return PurePosixPath("corrections", f"{name}.json")


def review_path(name: str) -> PurePosixPath:
    """Of its review's record, which says what video the corrections were made for."""
    return PurePosixPath(RECORDS, "reviews", f"{name_hash(name)}.json")


@dataclass(frozen=True)
class Saved:
    file: Location
    corrections: Sequence[Correction]
    """Those in the frames taken that the request lacks."""
    elsewhere: int
    """How many more lie in other frames."""
    video: str | None
    """The key of the video that they were made for, if a review recorded it."""

    @classmethod
    def find(cls, name: str, out: Location, request: Request, frames: range) -> Self | None:
        output, path = open_output(out), saved_path(name)
        if not output.stat([path]):
            return None
        file, video = output.locate(path), None
        try:
            listed = parse_corrections(output.read(path), str(file))
        except OSError as error:
            raise UsageError(f"{file}: cannot read these corrections: {error.strerror}.") from None
        if isinstance(file, Path):
            listed = beside(file, listed)
        elif any(isinstance(each, Mask) for each in listed):
            raise UsageError(f"{file} names a mask, which must lie on a disk. Give it with --mask.")
        given = set(request.read_corrections())
        others = [each for each in listed if each not in given]
        taken = [e for e in others if all(place.frame in frames for place in places_of([e]))]
        with suppress(*UNREADABLE):
            video = json.loads(output.read(review_path(name)))["video"]
        return cls(file, taken, len(others) - len(taken), video) if others else None

    def added_to(self, request: Request) -> Request:
        """They come first, so that the request's own overrule them."""
        entries = map(as_entry, self.corrections)
        return replace(request, corrections=[*entries, *(request.corrections or ())])

    def refusal(self) -> UsageError:
        return UsageError(
            f"{self.file} was saved for other footage of that name. Move or delete it, choose "
            "another output folder with -o, or name it with --corrections to apply it anyway."
        )

    def __str__(self) -> str:
        count = len(self.corrections)
        applied = f"takes {count} correction{'s' * (count != 1)} saved in {self.file}."
        others = f" Outside the frames taken, it has {self.elsewhere} more."
        return applied + others * bool(self.elsewhere)
