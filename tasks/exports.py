"""From a video's stored result to the files in the output folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..configs.exports import ExportOptions
from ..media import exports
from ..media.sources import Source
from ..store.store import Store
from ..urls import Location
from .stage_inputs import source_box


class StoredSegmentation:
    """A finished result as the exports read it: by the source's own frame numbers."""

    def __init__(self, store: Store, ids: Mapping[str, str]) -> None:
        self._results = {name: store.result(key) for name, key in ids.items()}
        attributes = self._results["frames"].attributes()
        source, step = attributes["source"], attributes["settings"].get("step", 1)
        self._given = self._results["given"].done_frames() if "given" in ids else []
        first, length = source["first_frame"], self._results["frames"].length() or 0
        self.frames = range(first, first + length * step, step)
        self.size: tuple[int, int] = tuple(source["size"])
        self.box = source_box(attributes)
        self.stamp = stamp_of(ids)

    def times(self) -> np.ndarray:
        return self._results["shots"].read("time", range(len(self.frames)))

    def score(self, index: int) -> np.ndarray:
        return self._read("masks", "score", index)

    def objects(self, index: int) -> np.ndarray:
        return self._read("objects", "id", index)

    def given(self, index: int) -> np.ndarray | None:
        is_given = self.frames.index(index) in self._given
        return self._read("given", "mask", index) > 0 if is_given else None

    def is_empty(self) -> bool:
        return not any(self._read("masks", "mask", index).any() for index in self.frames)

    def _read(self, stage: str, array: str, index: int) -> np.ndarray:
        return self._results[stage].read(array, [self.frames.index(index)])[0]


@dataclass(frozen=True)
class Exports:
    """The files that are asked for, of one video's result."""

    source: Source
    ids: Mapping[str, str]
    options: ExportOptions
    out: Location

    def check(self, inputs: Sequence[Path] = ()) -> None:
        """Refuse, before any work, to overwrite what is not ours, or these further inputs."""
        exports.check_destination(self.source, self.options, self.out, inputs=inputs)

    def is_current(self) -> bool:
        return exports.is_current(self.source, stamp_of(self.ids), self.options, self.out)

    @property
    def reads(self) -> list[Source | Path]:
        """What writing them needs, besides the store."""
        background = self.options.background
        return [
            *([self.source] if exports.reads_source(self.source, self.options) else []),
            *([background] if isinstance(background, Path) else []),
        ]

    def write(self, store: Store) -> None:
        exports.export(self.source, StoredSegmentation(store, self.ids), self.options, self.out)


def stamp_of(ids: Mapping[str, str]) -> str:
    """The id of the last result that exports read, which fixes all the others."""
    return ids.get("objects", ids["masks"])
