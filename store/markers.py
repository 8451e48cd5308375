"""The small files under `done/<id>`, which say what one result holds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

State = Literal["", "temporary-", "damaged-"]
"""The start of a piece's marker."""

NAME = re.compile(
    r"(?P<state>|temporary-|damaged-|borrowed/)(?P<start>\d+)-(?P<stop>\d+)(\.(?P<result>\w+-\w+))?"
    r"|length-(?P<length>\d+)|used"
)


@dataclass
class Markers:
    pieces: list[range] = field(default_factory=list)
    """Those that the result itself stores whole. They may overlap."""
    temporary: list[range] = field(default_factory=list)
    """The pieces that only a run which keeps no intermediates has stored."""
    damaged: list[range] = field(default_factory=list)
    """Pieces that were once found damaged. They may have been stored again since."""
    index: list[tuple[range, str]] = field(default_factory=list)
    """Frames to read from other results of the video, each with that result's id."""
    length: int | None = None
    """The video's number of frames, once all are decoded."""

    @classmethod
    def parse(cls, names: Iterable[str], video_key: str) -> Self:
        markers, by_state = cls(), {"": set(), "temporary-": set(), "damaged-": set()}
        for match in filter(None, map(NAME.fullmatch, names)):
            if match["length"]:
                markers.length = int(match["length"])
            elif match["start"]:
                frames = range(int(match["start"]), int(match["stop"]))
                if match["result"]:
                    markers.index.append((frames, f"{video_key}/{match['result']}"))
                elif match["state"] in by_state:
                    by_state[match["state"]].add(frames)
        markers.pieces = in_order(by_state[""] | by_state["temporary-"])
        markers.temporary = in_order(by_state["temporary-"] - by_state[""])
        markers.damaged = in_order(by_state["damaged-"])
        return markers


def piece_name(frames: range, state: State = "") -> str:
    return f"{state}{frames.start:08d}-{frames.stop:08d}"


def index_name(frames: range, result_id: str) -> str:
    return f"borrowed/{frames.start}-{frames.stop}.{result_id.partition('/')[2]}"


def in_order(pieces: Iterable[range]) -> list[range]:
    return sorted(pieces, key=lambda piece: (piece.start, piece.stop))


def within(pieces: Iterable[range], frames: range) -> list[range]:
    """The parts of these pieces that lie in some frames."""
    parts = (range(max(each.start, frames.start), min(each.stop, frames.stop)) for each in pieces)
    return [part for part in parts if part]
